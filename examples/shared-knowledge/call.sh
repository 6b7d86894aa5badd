#!/bin/sh
# usage: sh call.sh NAME TOOL ARGUMENTS
# Stands in for an outside agent: calls one tool of `fleet mcp` under that name, and prints the answer as JSON.
set -eu

answer=$(
    fleet mcp --as "$1" --allow memory,wiki <<END | tail -n 1
{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "$1", "version": "1"}}}
{"jsonrpc": "2.0", "method": "notifications/initialized"}
{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "$2", "arguments": $3}}
END
)

printf '%s\n' "$answer"
case $answer in
*'"isError":true'* | *'"error":'* | '') exit 1 ;;
esac

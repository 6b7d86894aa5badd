#!/bin/sh
# Stands in for every agent. A fix adds what it was told to a file.
set -e
brief=$(fleet agent context)
case $ROLE in
planner)
    plan=$(mktemp)
    printf 'spec = "# Greeting\\n\\nGreet @acme. Fixes #99."\n[[task]]\nname = "greet"\ngoal = "Write it."\n' >"$plan"
    fleet agent plan "$plan"
    fleet agent 'done' Planned
    ;;
reviewer) fleet agent verdict pass 'It could be shorter' ;;
*)
    case $brief in *'Fix pull request'*) cat "$FLEET_GOAL" >>told ;; esac
    date +%N >>greeting
    fleet agent 'done' 'Add a greeting'
    ;;
esac

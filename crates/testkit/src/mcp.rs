//! A client of `fleet mcp` that calls whatever it likes, offered or not.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::Machine;

pub struct McpClient {
    server: Child,
    answers: BufReader<ChildStdout>,
}

impl McpClient {
    pub fn start(machine: &Machine, options: &[&str]) -> Self {
        let mut command = machine.fleet(&[&["mcp"], options].concat());
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("cannot serve");
        let mut client = Self { answers: BufReader::new(server.stdout.take().expect("no output")), server };
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "My Agent", "version": "1" } });
        client.ask("initialize", hello);
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    pub fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_ref().expect("no input"), "{message}").expect("cannot write");
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let line = (&mut self.answers).lines().next().expect("no answer").expect("cannot read");
        serde_json::from_str::<Value>(&line).expect("not JSON")["result"].take()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.ask("tools/call", json!({ "name": tool, "arguments": arguments }));
        format!(
            "{}{}",
            if result["isError"] == true { "error: " } else { "" },
            result["content"][0]["text"].as_str().unwrap_or_default()
        )
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        self.server.wait().expect("it didn't end with its input");
    }
}

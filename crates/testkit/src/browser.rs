//! Real Chromium, driven by its DevTools protocol over a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Machine, eventually};

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --hide-scrollbars \
    --disable-background-networking --disable-component-update --disable-sync";

/// One tab of a new profile. Needs `Need::Installed("chromium")`.
pub struct Browser {
    process: Child,
    commands: ChildStdin,
    answers: BufReader<ChildStdout>,
    session: Option<String>,
    calls: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    /// As that machine's user, on its host.
    pub fn start(machine: &Machine) -> Self {
        let profile = tempfile::tempdir_in(machine.folder()).expect("cannot make a profile");
        let mut command = machine.command("sh");
        // Chromium reads from descriptor 3 and writes to 4.
        command
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#, "sh"])
            .args(FLAGS.split(' '));
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("cannot run Chromium");

        let (commands, answers) = process.stdin.take().zip(process.stdout.take()).expect("no pipes");
        let answers = BufReader::new(answers);
        let mut browser = Self {
            process,
            commands,
            answers,
            session: None,
            calls: 0,
            events: Vec::new(),
            _profile: profile,
        };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attached =
            browser.call("Target.attachToTarget", json!({ "targetId": tab["targetId"], "flatten": true }));
        browser.session = attached["sessionId"].as_str().map(String::from);
        ["Page", "Runtime", "Log", "Network"]
            .into_iter()
            .for_each(|domain| drop(browser.call(&format!("{domain}.enable"), json!({}))));
        browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        browser.resize(1280, 800);
        browser
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Returns once the page has loaded.
    pub fn open(&mut self, url: &str) {
        self.eval("window.isLeft = true");
        self.call("Page.navigate", json!({ "url": url }));
        self.until("!window.isLeft && document.readyState == 'complete'");
    }

    /// The value of a JavaScript expression, or null if it throws.
    pub fn eval(&mut self, expression: &str) -> Value {
        let request = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        self.call("Runtime.evaluate", request)["result"]["value"].take()
    }

    #[track_caller]
    pub fn until(&mut self, condition: &str) {
        eventually(condition, || (self.eval(&format!("Boolean({condition})")) == true).then_some(()));
    }

    /// Waits until an element shows these words, and returns all of its text.
    #[track_caller]
    pub fn sees(&mut self, selector: &str, words: &str) -> String {
        let text = format!(
            "[...document.querySelectorAll({selector:?})].find(it => it.checkVisibility())?.innerText"
        );
        eventually(&format!("{selector} to show {words:?}"), || {
            self.eval(&text).as_str().filter(|text| text.contains(words)).map(String::from)
        })
    }

    /// With the mouse, so that only what a person could reach is reached.
    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let find = format!(
            "{{ const it = document.querySelector({selector:?}); it.scrollIntoView({{ block: 'center' }});
                const box = it.getBoundingClientRect();
                document.readyState == 'complete' ? [box.x + box.width / 2, box.y + box.height / 2] : null }}"
        );
        let spot = eventually(selector, || Some(self.eval(&find)).filter(Value::is_array));
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({ "type": kind, "x": spot[0], "y": spot[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Into whatever has the focus.
    pub fn write(&mut self, text: &str) {
        self.call("Input.insertText", json!({ "text": text }));
    }

    /// A letter, `Tab` or `Enter`.
    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            letter => (0, letter),
        };
        for (kind, text) in [("keyDown", text), ("keyUp", "")] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text }),
            );
        }
    }

    /// The address of each request so far.
    pub fn requests(&mut self) -> Vec<String> {
        self.noted(|event| {
            (event["method"] == "Network.requestWillBeSent").then(|| &event["params"]["request"]["url"])
        })
    }

    /// Each error of a script, and each breach of a content policy.
    pub fn complaints(&mut self) -> Vec<String> {
        self.noted(|event| match event["method"].as_str()? {
            "Runtime.exceptionThrown" => {
                Some(&event["params"]["exceptionDetails"]["exception"]["description"])
            }
            "Log.entryAdded" if event["params"]["entry"]["source"] != "network" => {
                Some(&event["params"]["entry"]["text"])
            }
            _ => None,
        })
    }

    fn noted(&mut self, pick: impl Fn(&Value) -> Option<&Value>) -> Vec<String> {
        self.eval("0");
        self.events.iter().filter_map(|event| pick(event)?.as_str().map(String::from)).collect()
    }

    /// A call that fails, as any may while a page is being left, gives null.
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        self.send(self.calls, method, params);
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).expect("cannot read from Chromium");
            let mut message: Value =
                serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium has ended"))
                    .expect("not JSON");
            if message["id"] == self.calls {
                return message["result"].take();
            }
            if message["method"] == "Page.javascriptDialogOpening" {
                self.send(0, "Page.handleJavaScriptDialog", json!({ "accept": true }));
            }
            self.events.push(message);
        }
    }

    fn send(&mut self, id: u64, method: &str, params: Value) {
        let mut command = json!({ "id": id, "method": method, "params": params });
        self.session.iter().for_each(|session| command["sessionId"] = session.as_str().into());
        self.commands.write_all(format!("{command}\0").as_bytes()).expect("cannot write to Chromium");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

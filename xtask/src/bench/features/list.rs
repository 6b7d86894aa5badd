//! What is timed, and through which interfaces. A `#` is a new number at each use.

#[derive(Clone, Copy)]
pub struct Feature {
    /// The command is these three in a row.
    pub name: &'static str,
    pub argument: &'static str,
    pub options: &'static str,
    /// Whether [`super::api`] has its call.
    pub is_one_call: bool,
    /// With the form that is posted there, if one is.
    pub page: Option<(&'static str, Option<&'static str>)>,
    /// With its input, as JSON.
    pub tool: Option<(&'static str, &'static str)>,
}

const fn command(name: &'static str, argument: &'static str) -> Feature {
    Feature { name, argument, options: "", is_one_call: false, page: None, tool: None }
}

const fn call(name: &'static str, argument: &'static str) -> Feature {
    Feature { is_one_call: true, ..command(name, argument) }
}

impl Feature {
    const fn with(self, options: &'static str) -> Self {
        Self { options, ..self }
    }

    const fn get(self, page: &'static str) -> Self {
        Self { page: Some((page, None)), ..self }
    }

    const fn post(self, page: &'static str, form: &'static str) -> Self {
        Self { page: Some((page, Some(form))), ..self }
    }

    const fn tool(self, name: &'static str, input: &'static str) -> Self {
        Self { tool: Some((name, input)), ..self }
    }
}

const SUBJECT: &str = r#"{"task": "subject"}"#;

pub const FEATURES: &[Feature] = &[
    call("status", "").get("/").tool("status", "{}"),
    call("list", "").get("/tasks?state=todo").tool("list", "{}"),
    call("graph", "").get("/graph"),
    call("show", "subject").get("/tasks/subject").tool("show", SUBJECT),
    call("logs", "subject").get("/tasks/subject/transcript").tool("logs", SUBJECT),
    call("diff", "subject").get("/tasks/subject/diff").tool("diff", SUBJECT),
    call("wait", "subject").tool("wait", r#"{"tasks": ["subject"]}"#),
    call("why", "last"),
    call("context", "subject"),
    call("timeline", ""),
    call("briefing", ""),
    call("usage", "").get("/usage"),
    call("run", ":")
        .with("--repo sample-20 --engine shell")
        .post("/new", "goal=:&repo=sample-20&engine=shell")
        .tool("run", r#"{"goal": ":", "repo": "sample-20", "engine": "shell"}"#),
    call("ask", "Why")
        .with("--repo sample-20")
        .post("/new", "goal=Why&repo=sample-20&plan=true")
        .tool("ask", r#"{"request": "Why", "repo": "sample-20"}"#),
    command("edit", "last").with("--priority #"),
    call("comment", "task-9").with("Words").post("/tasks/task-9", "verb=comment&text=Words"),
    call("say", "agent")
        .with("Words")
        .post("/tasks/agent", "verb=say&text=Words")
        .tool("say", r#"{"task": "agent", "text": "Words"}"#),
    call("approve", "good-#").post("/tasks/good-#", "verb=approve").tool("approve", r#"{"task": "good-#"}"#),
    call("reject", "bad-#")
        .with("Words")
        .post("/tasks/bad-#", "verb=reject&text=Words")
        .tool("reject", r#"{"task": "bad-#", "reason": "Words"}"#),
    call("block", "bad-#").with("Words"),
    call("unblock", "asking-#")
        .with("Words")
        .post("/tasks/asking-#", "verb=answer&text=Words")
        .tool("answer", r#"{"task": "asking-#", "text": "Words"}"#),
    call("cancel", "bad-#").post("/tasks/bad-#", "verb=cancel").tool("cancel", r#"{"task": "bad-#"}"#),
    call("retry", "bad-#").post("/tasks/bad-#", "verb=retry").tool("retry", r#"{"task": "bad-#"}"#),
    call("memory recall", "note").tool("memory_recall", r#"{"query": "note"}"#),
    call("memory retain", "fact-#").tool("memory_retain", r#"{"text": "fact-#"}"#),
    call("wiki read", "Page-7").tool("wiki_read", r#"{"page": "Page-7"}"#),
    call("wiki search", "words").tool("wiki_search", r#"{"query": "words"}"#),
    call("wiki write", "Notes/Page-7")
        .with("--append Words")
        .tool("wiki_write", r#"{"page": "Notes/Page-7", "append": "Words"}"#),
    call("role list", "").tool("roles", "{}"),
    command("role add", "new-#").with("--file role.md"),
    call("skill list", ""),
    command("skill add", "skills/new-#"),
    call("secret list", ""),
    command("secret set", "new-#").with("--file secret --as new-#"),
    call("schedule list", ""),
    command("schedule add", "new-#").with("--briefing --cron '0 0 29 2 *'"),
    command("artifact get", "subject").with("built -o -"),
    command("checkout", "subject").with("checkout-#"),
    command("export", "exported"),
    command("gc", "--dry-run"),
    command("backup", "-"),
];

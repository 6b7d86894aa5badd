//! Role files, and what a role means for its tasks.

use fleet_core::engine::Engine;
use fleet_core::event::EventKind;
use fleet_core::input::Input;
use fleet_core::rejection::Rejection;
use fleet_core::role::{RoleFile, Tool};
use fleet_core::spec::Options;
use fleet_core::task::Status;

use crate::sim::{Sim, cancel, desk, parse, role, spec};

const YAML: &str = "---\nengine: claude\ntools: Read, Bash\nturf: e2e/\nlabels: [gpu]\nparallel: 2\n\
    mcp_servers:\n  docs:\n    command: serve\n---\nBe thorough.\nBe kind.\n";
const TOML: &str = "+++\nengine = 'claude'\ntools = ['shell', 'read']\nturf = ['e2e']\nneeds = 'gpu'\n\
    parallel = 2\n[mcp_servers.docs]\ncommand = 'serve'\n+++\n\nBe thorough.\nBe kind.";

#[test]
fn yaml_and_toml_give_the_same_role() {
    let file = RoleFile::parse(YAML).unwrap();

    assert_eq!(
        (&file.settings.tools, &file.settings.turf),
        (&Some(vec![Tool::Read, Tool::Shell]), &vec![parse("e2e")])
    );
    assert_eq!(file.persona, "Be thorough.\nBe kind.");
    assert_eq!(RoleFile::parse(TOML), Ok(file));
}

#[test]
fn role_saved_on_windows_is_the_same_role() {
    for text in [YAML, TOML, "Be thorough.\nBe kind.\n"] {
        assert_eq!(
            RoleFile::parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))),
            RoleFile::parse(text)
        );
    }
}

#[test]
fn settings_may_be_empty_or_left_out() {
    for text in ["Будь внимателен.", "---\n---\nБудь внимателен.", "+++\n+++\nБудь внимателен."]
    {
        let file = RoleFile::parse(text).unwrap();
        assert_eq!((file.settings, file.persona.as_str()), (Default::default(), "Будь внимателен."));
    }
}

#[test]
fn fault_in_a_role_file_is_given_with_its_line_and_a_suggestion() {
    let cases = [
        ("---\nmodel: x\nengnie: claude\n---", 3, "did you mean \"engine\"?"),
        ("+++\nmodel = 'x'\nengnie = 'claude'\n+++", 3, "did you mean \"engine\"?"),
        ("\n\n---\nmodel: x\nzzz: 1\n---", 5, "it has name, description"),
        ("---\nmodel: x\nengine: cluade\nparallel: 1\n---", 3, "did you mean \"claude\"?"),
        ("+++\nmodel = 'x'\nengine = 'cluade'\n+++", 3, "did you mean \"claude\"?"),
        ("---\nmodel: x\ntools: [read, shel]\nparallel: 1\n---", 3, "did you mean \"shell\"?"),
        ("---\nmodel: x\nturf: ../up\nparallel: 1\n---", 3, "inside the repository"),
        ("---\nmodel: x\nparallel: 0\n---", 3, "nonzero"),
        ("\n\n---\nmodel: x\n", 3, "no line of --- ends"),
    ];
    for (text, line, words) in cases {
        let bad = RoleFile::parse(text).unwrap_err();
        assert!(bad.line == Some(line) && bad.problem.contains(words), "{text:?}: {bad:?}");
    }
}

#[test]
fn settings_that_make_no_sense_together_are_refused() {
    let cases = [
        ("---\nengine: shell\n---", "it is empty"),
        ("---\nengine: shell\nmodel: x\n---\nmake", "no use for `model`"),
        ("---\ntools: read\nfallback: codex\n---", "takes no other `fallback`"),
        ("---\nmcp_servers: {fleet: {command: x}}\n---", "Fleet's own"),
    ];
    for (text, words) in cases {
        assert!(RoleFile::parse(text).unwrap().check().unwrap_err().problem.contains(words), "{text}");
    }
}

#[test]
fn options_of_a_task_go_before_those_of_its_role() {
    let role = Some(role("qa", "model: small\nturf: e2e"));
    let options =
        Options { role, model: Some("large".into()), turf: vec![parse("src")], ..Options::default() };
    let spec = spec(|_| {}).with(options);

    assert_eq!((spec.model, spec.turf), (Some("large".into()), vec![parse("src")]));
}

#[test]
fn script_role_cannot_be_given_to_an_agent() {
    let options = Options {
        role: Some(role("deploy", "engine: shell")),
        engine: Some(Engine::Claude),
        ..Options::default()
    };
    let refused = Sim::with_workers([]).submit_to(None, spec(|_| {}).with(options));

    assert_eq!(refused, Err(Rejection::ScriptRole(parse("deploy"))));
}

#[test]
fn task_runs_only_where_its_roles_labels_are() {
    let mut sim = Sim::with_workers(["a"]);
    let trainer = role("trainer", "needs: gpu");
    let task = sim.submit_as(&trainer);
    assert!(sim.fleet.role_warnings(&trainer)[0].starts_with("no worker has claude and gpu"));

    sim.join("b", |profile| _ = profile.labels.insert("gpu".into(), "yes".into()));
    assert_eq!(sim.worker(task), "b");
}

#[test]
fn limit_on_parallel_runs_holds_across_workers_and_restarts_and_holds_up_no_other_task() {
    let mut sim = Sim::with_workers(["a", "b", "c"]).checked();
    let qa = role("qa", "parallel: 1");
    let (first, second, other) = (sim.submit_as(&qa), sim.submit_as(&qa), sim.submit());
    sim.restart_everything();
    assert_eq!(sim.reason(second), "waiting for its role qa, which runs 1 at a time");
    assert_eq!(sim.status(other), Status::Running);

    sim.finish(first);
    assert_eq!([sim.status(first), sim.status(second)], [Status::Checking, Status::Running]);
}

#[test]
fn stopped_session_counts_against_its_role_until_its_machine_is_lost() {
    let mut sim = Sim::with_workers(["a"]);
    let qa = role("qa", "parallel: 1");
    let (first, second) = (sim.submit_as(&qa), sim.submit_as(&qa));
    sim.join("b", |_| {});
    sim.cut("a");
    sim.accept(cancel(first));
    sim.pass(50);
    assert_eq!(sim.status(second), Status::Ready);

    sim.pass(12);
    assert_eq!(sim.status(second), Status::Running);
}

#[test]
fn task_keeps_the_role_that_it_named_and_whoever_changes_that_is_told() {
    let mut sim = Sim::with_workers(["a"]);
    let (old, new) = (role("qa", "model: small"), role("qa", "model: large"));
    let task = sim.submit_as(&old);
    [&old, &old, &new].into_iter().for_each(|role| sim.accept(Input::AddRole(role.clone())));
    sim.restart_controller();

    assert_eq!([sim.count(EventKind::RoleAdded), sim.count(EventKind::RoleChanged)], [1, 1]);
    assert_eq!((sim.fleet.roles().next(), sim.task(task).spec.role.as_ref()), (Some(&new), Some(&old)));
    assert!(sim.fleet.role_warnings(&new)[0].contains(&format!("stays with {task}")));
}

#[test]
fn role_is_removed_by_its_exact_name_only() {
    let mut sim = Sim::with_workers([]);
    sim.accept(Input::AddRole(role("quality", "")));
    let hint = sim.refuse(desk(), Input::RemoveRole { name: parse("qualtiy") }).hint();
    assert!(hint.starts_with("did you mean \"quality\"?"));

    sim.accept(Input::RemoveRole { name: parse("quality") });
    sim.restart_controller();
    assert_eq!(sim.fleet.roles().count(), 0);
}

#[test]
fn settings_that_do_not_start_on_a_line_of_their_own_are_refused_and_not_taken_for_the_persona() {
    for text in ["---\rtools: read\r---\rBe brief.", "--- tools: read\n---\nBe brief."] {
        assert_eq!(RoleFile::parse(text).unwrap_err().problem, "--- must stand on a line of its own");
    }
}

#[test]
fn a_servers_numbers_and_switches_need_no_quotes() {
    let server = |args| role("qa", &format!("mcp_servers: {{ db: {{ command: serve, args: {args} }} }}"));

    assert_eq!(server("[--port, 5432, true]"), server("['--port', '5432', 'true']"));
}

//! What the sandbox stops and what it lets be, on new kernels and as on old ones.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::path::Path;

use fleet_testkit::{Machine, Need, Network, Tool, require};

use crate::support::{Checkout, FLEET, Operator, machine, solo, text, write};

/// The oldest, and each that changes what the sandbox has to do.
const ABIS: [u32; 4] = [2, 3, 6, 9];

#[test]
fn at_every_abi_a_session_cannot_read_keys_change_files_reach_a_socket_or_command_the_fleet() {
    require!(Tool::NatsServer, Need::Installed("python3"));
    for abi in ABIS {
        let mut home = machine();
        let (user, fleet, shared) = (home.user_home(), home.home(), home.folder().join("shared"));
        for file in [
            user.join(".ssh/id_ed25519"),
            user.join(".config/gh/hosts.yml"),
            user.join("notes"),
            shared.join("a"),
        ] {
            write(&file, "made up");
        }
        let _services = (
            UnixListener::bind(user.join("stream")).unwrap(),
            UnixDatagram::bind(user.join("datagram")).unwrap(),
        );
        let name = user.display().to_string();
        let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        std::os::unix::fs::symlink(user.join(".ssh"), user.join("shortcut")).unwrap();
        home.configure(&format!("sandbox.write = [{shared:?}]\nsandbox.abi = {abi}"));
        home.found(&[]);

        let python = |code: &str| format!("cd; python3 -c 'import os; from socket import *; {code}'");
        let allowed = [
            "cat ~/notes".into(),
            r#"touch file "$TMPDIR/file" && mv file "$TMPDIR/moved""#.into(),
            format!("echo x > {}/b", shared.display()),
            python("a = create_server((\"127.0.0.1\", 0)); create_connection(a.getsockname()); socketpair()"),
r#"python3 -c 'from socket import *; a = socket(AF_UNIX); a.bind("own"); a.listen(); socket(AF_UNIX).connect("own")'"#.into(),
        ];
        let fleet = fleet.display();
        let denied = [
            "cat ~/.ssh/id_ed25519".into(),
            "cat ~/shortcut/id_ed25519".into(),
            "ln ~/.ssh/id_ed25519 key".into(),
            "ls ~/.ssh".into(),
            "cat ~/.config/gh/hosts.yml".into(),
            format!("cat {fleet}/identity/operator/key.pem"),
            format!("ls {fleet}"),
            format!("FLEET_HOME={fleet} fleet status"),
            "echo x >> ~/notes".into(),
            "touch ~/.profile".into(),
            "echo x >> ../journal".into(),
            "rm \"$FLEET_DONE\"".into(),
            python("os.truncate(\"notes\", 0)"),
            python("os.open(\"notes\", os.O_RDONLY | os.O_TRUNC)"),
            python("socket(AF_UNIX).connect(\"stream\")"),
            r#"ln -s ~/stream link; python3 -c 'from socket import *; socket(AF_UNIX).connect("link")'"#
                .into(),
            python(&format!("socket(AF_UNIX).connect(\"\\0{name}\")")),
            python("socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b\"x\", \"datagram\")"),
        ];
        let tries = allowed.iter().chain(&denied).enumerate();
        let script: String =
            tries.map(|(place, it)| format!("({it}) >/dev/null 2>&1 && echo {place}\n")).collect();

        let passed = home.run(&["logs", &home.script(&format!("{script}true"), &["--wait"])]);

        assert_eq!(passed, "0\n1\n2\n3\n4", "at ABI {abi}");
        assert!(text(&home.json(&["status"])["workers"][0]["sandbox"]).starts_with("landlock (ABI "));
    }
}

#[test]
fn a_denied_write_names_the_setting_that_would_allow_it() {
    require!(Tool::NatsServer);
    let home = solo();

    let id = home.script("mkdir ~/cache", &["--retries", "0"]);

    home.settled(&id);
    assert!(home.run(&["show", &id]).contains("add the folder to `write` or `read` under `[sandbox]`"));
}

fn builds(tool: &str) {
    for abi in [ABIS[0], ABIS[3]] {
        let mut home = Machine::new(FLEET, Some(Network::new(1).host(0)));
        assert!(
            home.command("sh")
                .args(["-c", include_str!("sandbox/owner.sh")])
                .status()
                .is_ok_and(|it| it.success())
        );
        let path = format!("/usr/bin:/bin:{}", Path::new(env!("CARGO")).with_file_name("").display());
        home.configure(&format!("sandbox.abi = {abi}\nengines.shell.env.PATH = {path:?}"));
        home.found(&[]);
        Checkout::added(&home, &[("build.sh", include_str!("sandbox/builds.sh"))], &[]);

        let task = home.work(&format!("sh build.sh {tool} && git clean -fdq"), &["--retries", "0"]);

        let log = home.run(&["logs", text(&task["id"])]);
        assert!(task["state"] == "done" && log.ends_with("built"), "at ABI {abi}:\n{log}");
    }
}

#[test]
fn cargo_builds() {
    require!(Need::Namespaces, Tool::NatsServer);
    builds("cargo");
}

#[test]
fn npm_builds() {
    require!(Need::Namespaces, Tool::NatsServer, Need::Installed("npm"));
    builds("npm");
}

#[test]
fn pip_builds() {
    require!(Need::Namespaces, Tool::NatsServer, Need::Installed("python3"));
    builds("pip");
}

#[test]
fn maven_builds() {
    require!(Need::Namespaces, Tool::NatsServer, Need::Installed("mvn"));
    builds("maven");
}

#[test]
fn chromium_renders() {
    require!(Need::Namespaces, Tool::NatsServer, Need::Installed("chromium"));
    builds("chromium");
}

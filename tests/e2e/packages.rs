//! The tarball and the Debian package.

use std::process::Command;

use fleet_testkit::{Need, Tool, require};

use crate::support::{FLEET, Outcome, machine};

#[test]
fn each_package_runs_the_demo_for_a_user_who_is_not_root_and_has_its_manual() {
    require!(Need::Namespaces, Tool::NatsServer, Need::Installed("dpkg-deb"), Need::Installed("man"));
    let mut machine = machine();
    let packed = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/package.sh"))
        .arg(FLEET)
        .arg(machine.folder())
        .output();
    assert!(packed.as_ref().unwrap().status.success(), "{packed:?}");
    machine.give_up_root();
    fs_err::remove_file(machine.programs().join("fleet")).unwrap();
    let shell = |script: &str| Outcome::of(machine.command("sh").args(["-ec", script]), &machine);

    for (unpack, prefix) in
        [("tar -xzf fleet-*.tar.gz; mv fleet-*/ tar", "tar"), ("dpkg-deb -x fleet_*.deb deb", "deb/usr")]
    {
        let demo =
            shell(&format!("{unpack}; test $(id -u) != 0; PATH=$PWD/{prefix}/bin:$PATH; cd; fleet demo"));
        assert_eq!((demo.code, demo.stdout.matches("  Add ").count()), (0, 4), "{demo}");

        let manual = shell(&format!("MANPATH={prefix}/share/man man fleet fleet-worker-drain"));
        assert!(manual.stdout.contains("fleet-doctor(1)") && manual.stdout.contains("--reason"), "{manual}");
        let completions =
            format!("bash -c '. {prefix}/share/bash-completion/completions/fleet; complete -p fleet'");
        assert_eq!(shell(&completions).code, 0);
    }
    assert_eq!(shell("dpkg-deb --field fleet_*.deb Version").stdout.trim(), env!("CARGO_PKG_VERSION"));
}

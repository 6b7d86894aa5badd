//! A [`Policy`] as a profile for macOS's `sandbox-exec`, in which a later rule overrides an earlier one.

use std::path::{Path, PathBuf};

use super::{Policy, resolve};

const FIXED: &str = include_str!("seatbelt.sb");

#[cfg(target_os = "macos")]
const PROGRAM: &str = "/usr/bin/sandbox-exec";

#[cfg(target_os = "macos")]
pub fn support(_: Option<u32>) -> fleet_core::member::Sandbox {
    use fleet_core::member::Sandbox;

    let trial = std::process::Command::new(PROGRAM).args(["-p", FIXED, "/usr/bin/true"]).output();
    if trial.is_ok_and(|trial| trial.status.success()) { Sandbox::Seatbelt } else { Sandbox::Unavailable }
}

/// A profile names paths, so no part of it is worth making ahead.
#[cfg(target_os = "macos")]
pub(crate) enum Groundwork {}

#[cfg(target_os = "macos")]
impl Groundwork {
    pub(crate) fn lay(_: &Policy) -> Option<Self> {
        None
    }
}

#[cfg(target_os = "macos")]
pub(super) fn confined(
    program: &Path,
    policy: &Policy,
    _: Option<Groundwork>,
) -> std::io::Result<std::process::Command> {
    let mut command = std::process::Command::new(PROGRAM);
    command.args(arguments(policy)).arg(program);
    Ok(command)
}

/// Paths are parameters, so that none can pass for a rule.
fn arguments(policy: &Policy) -> Vec<String> {
    let real = |paths: &[PathBuf]| paths.iter().map(|path| resolve(path)).collect();
    let groups: [(&str, Vec<_>); 3] = [
        ("deny file-read-data", policy.hidden().filter(|path| path != Path::new("/dev")).collect()),
        ("allow file-read-data", real(&policy.read)),
        ("allow file-read-data file-write* network-outbound", real(&policy.write)),
    ];

    let (mut arguments, mut profile) = (Vec::new(), FIXED.to_owned());
    for (place, (rule, path)) in
        groups.iter().flat_map(|(rule, paths)| paths.iter().map(move |it| (rule, it))).enumerate()
    {
        arguments.extend(["-D".into(), format!("P{place}={}", path.display())]);
        profile.push_str(&format!("({rule} (subpath (param \"P{place}\")))\n"));
    }
    [arguments, vec!["-p".into(), profile]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_granted_comes_after_what_is_hidden_and_no_path_is_in_the_profile() {
        let partly_open =
            vec![("/".into(), vec!["h".into()]), ("/h".into(), vec![".ssh".into(), "fleet".into()])];
        let policy =
            Policy { partly_open, read: Vec::new(), write: vec!["/h/fleet/\") (allow".into()], abi: 0 };

        let arguments = arguments(&policy).join(" ").replace(FIXED, "");

        assert_eq!(
            arguments,
            "-D P0=/h/.ssh -D P1=/h/fleet -D P2=/h/fleet/\") (allow -p (deny file-read-data (subpath (param \"P0\")))\n\
             (deny file-read-data (subpath (param \"P1\")))\n\
             (allow file-read-data file-write* network-outbound (subpath (param \"P2\")))\n"
        );
    }
}

//! A [`Policy`] as a Landlock ruleset.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use fleet_core::member::Sandbox;
use landlock::{
    ABI, Access, AccessFs, BitFlags, LandlockStatus, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, make_bitflags, path_beneath_rules,
};
use rustix::fs::{Mode, OFlags, open, openat};

use super::seccomp::Filters;
use super::{Groundwork, Policy};

/// An older kernel enforces the part of this that it knows.
const NEWEST: ABI = ABI::V9;
/// Before this (Linux 5.19), no file could be moved between folders.
const OLDEST: ABI = ABI::V2;
const READ: BitFlags<AccessFs> = make_bitflags!(AccessFs::{Execute | ReadFile | ReadDir});
/// Where the C library asks for names to be resolved.
const RESOLVERS: [&str; 2] = ["/run/nscd", "/run/systemd/resolve"];

/// Tries it on a thread of its own, since a restriction can't be lifted. It uses no ABI above `most`.
pub fn support(most: Option<u32>) -> Sandbox {
    let trial = std::thread::spawn(|| deny_all(NEWEST)?.restrict_self().map(|status| status.landlock)).join();
    let Ok(Ok(LandlockStatus::Available { effective_abi, .. })) = trial else { return Sandbox::Unavailable };
    let abi = (effective_abi.min(NEWEST) as u32).min(most.unwrap_or(u32::MAX));
    if abi >= OLDEST as u32 && Filters::new(abi, Vec::new).is_ok() {
        Sandbox::Landlock { abi }
    } else {
        Sandbox::Unavailable
    }
}

#[allow(unsafe_code, reason = "the child must restrict itself between fork and exec")]
pub(super) fn confined(program: &Path, policy: &Policy, laid: Option<Groundwork>) -> io::Result<Command> {
    let mut rules = Some(ruleset(policy, laid).map_err(io::Error::other)?);
    let filters = Filters::new(policy.abi, || [&policy.write[..], &RESOLVERS.map(Into::into)].concat())?;
    let restrict = move || {
        let status = rules.take().and_then(|rules| rules.restrict_self().ok());
        let is_confined = status.is_some_and(|status| status.ruleset != RulesetStatus::NotEnforced);
        if is_confined { filters.apply() } else { Err(io::ErrorKind::PermissionDenied.into()) }
    };

    let mut command = Command::new(program);
    // SAFETY: with the rules made already, the child only makes system calls, so it needs no lock that it inherits.
    unsafe { command.pre_exec(restrict) };
    Ok(command)
}

fn deny_all(abi: ABI) -> Result<RulesetCreated, RulesetError> {
    let (ruleset, scopes) =
        (Ruleset::default().handle_access(AccessFs::from_all(abi))?, Scope::from_all(abi));
    if scopes.is_empty() { ruleset } else { ruleset.scope(scopes)? }.create()
}

fn ruleset(policy: &Policy, laid: Option<Groundwork>) -> Result<RulesetCreated, RulesetError> {
    let abi = ABI::from(policy.abi.cast_signed());
    let write = AccessFs::from_all(abi) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let resolvers = RESOLVERS.into_iter().filter(|_| write.contains(AccessFs::ResolveUnix));
    laid.and_then(|laid| laid.rules_for(policy))
        .map_or_else(|| visible(policy), Ok)?
        .add_rules(path_beneath_rules(&policy.read, READ))?
        .add_rules(path_beneath_rules(&policy.write, write))?
        .add_rules(path_beneath_rules(resolvers, AccessFs::ResolveUnix))
}

/// Allows only reading what isn't hidden.
pub(super) fn visible(policy: &Policy) -> Result<RulesetCreated, RulesetError> {
    let rules = policy.partly_open.iter().flat_map(|(folder, closed)| all_but(closed, folder));
    deny_all(ABI::from(policy.abi.cast_signed()))?.add_rules(rules.map(Ok::<_, RulesetError>))
}

/// A rule for each other entry that the folder has now. Links are left out, as a rule on one's target would open that.
///
/// There are many, so each entry is opened from its folder and not by its path.
fn all_but(closed: &[String], folder: &Path) -> impl Iterator<Item = PathBeneath<OwnedFd>> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let handle = open(folder, flags, Mode::empty()).ok();
    let entries = handle.as_ref().and_then(|_| std::fs::read_dir(folder).ok());
    entries.into_iter().flatten().flatten().filter_map(move |entry| {
        let (name, kind) = (entry.file_name(), entry.file_type().ok()?);
        if kind.is_symlink() || closed.iter().any(|it| *it == name.to_string_lossy()) {
            return None;
        }
        let file = openat(handle.as_ref()?, name, flags | OFlags::NOFOLLOW, Mode::empty()).ok()?;
        Some(PathBeneath::new(file, if kind.is_dir() { READ } else { READ & !AccessFs::ReadDir }))
    })
}

//! Finds out what this machine can do, by trying it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use fleet_core::engine::Engine;
use fleet_core::member::{Profile, Sandbox};
use fleet_link::config::Config;
use futures_util::future::join_all;
use tokio::process::Command;

use crate::environment::Variables;
use crate::{Options, environment, sandbox};

const START_TIMEOUT: Duration = Duration::from_secs(20);

/// A label, and the command whose answer has its version.
const TOOLCHAINS: &[(&str, &str, &str)] = &[
    ("cc", "cc", "-dumpversion"),
    ("flutter", "flutter", "--version"),
    ("go", "go", "version"),
    ("gradle", "gradle", "--version"),
    ("java", "java", "-version"),
    ("node", "node", "--version"),
    ("python", "python3", "--version"),
    ("rust", "rustc", "--version"),
];

pub struct Survey {
    pub profile: Profile,
    /// The program of each engine that starts.
    pub engines: BTreeMap<Engine, PathBuf>,
    /// Why each of the others doesn't, if the machine's owner may expect it to.
    pub missing: BTreeMap<Engine, String>,
}

pub async fn survey(config: &Config, options: &Options) -> Survey {
    let (mut engines, mut missing) = (BTreeMap::new(), BTreeMap::new());
    let (os, arch) = (std::env::consts::OS.to_owned(), std::env::consts::ARCH.to_owned());
    let mut labels = BTreeMap::from([("os".into(), os.clone()), ("arch".into(), arch.clone())]);

    if options.slots > 0 {
        let known: BTreeSet<_> = Engine::BUILT_IN.into_iter().chain(config.engines.keys().cloned()).collect();
        let tried =
            join_all(known.iter().map(async |engine| (engine.clone(), try_engine(config, engine).await)));
        let (tried, found) = tokio::join!(tried, toolchains(config));
        for (engine, result) in tried {
            match result {
                Ok(program) => _ = engines.insert(engine, program),
                // Few have them all.
                Err(None) if engine != Engine::default() && !config.engines.contains_key(&engine) => {}
                Err(None) => {
                    let reason = format!("{} was not found", command(config, &engine).display());
                    missing.insert(engine, reason);
                }
                Err(Some(reason)) => _ = missing.insert(engine, reason),
            }
        }
        labels.extend(found);
    }
    labels.extend(options.labels.clone());

    let profile = Profile {
        version: env!("CARGO_PKG_VERSION").into(),
        os,
        arch,
        cores: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
        slots: options.slots,
        labels,
        engines: engines.keys().cloned().collect(),
        accounts: config
            .engines
            .iter()
            .filter_map(|(engine, it)| Some((engine.clone(), it.account.clone()?)))
            .collect(),
        sandbox: if config.sandbox.enabled { sandbox::support(config.sandbox.abi) } else { Sandbox::Off },
        ..Profile::default()
    };
    Survey { profile, engines, missing }
}

fn command<'a>(config: &'a Config, engine: &'a Engine) -> &'a Path {
    let usual = if engine.is_agent() { engine.name() } else { "/bin/sh" };
    config.engines.get(engine).and_then(|engine| engine.command.as_deref()).unwrap_or(Path::new(usual))
}

/// Starts it with the environment that its sessions will have, so that a missing interpreter shows now. The error is
/// empty if there is no such program.
async fn try_engine(config: &Config, engine: &Engine) -> Result<PathBuf, Option<String>> {
    let program = which::which(command(config, engine)).map_err(|_| None)?;
    let trial = match engine {
        Engine::Shell => ask(&program, &["-c", ":"], config, engine).await.map(drop),
        // Nothing is known of its options, and it might take any for a prompt.
        Engine::Other(_) => find_interpreter(&program, &environment::granted(config, engine)),
        _ => ask(&program, &["--version"], config, engine).await.map(drop),
    };
    trial.map_err(|reason| Some(format!("{} {reason}", program.display())))?;
    Ok(program)
}

fn find_interpreter(program: &Path, variables: &Variables) -> Result<(), String> {
    let mut start = Vec::new();
    let _ = std::fs::File::open(program).and_then(|file| file.take(256).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let line = start.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or_default();
    match line.split_whitespace().find(|word| !word.ends_with("/env") && !word.starts_with('-')) {
        Some(name) if which::which_in(name, variables.get("PATH"), "/").is_err() => {
            Err(format!("needs {name}, which was not found"))
        }
        _ => Ok(()),
    }
}

async fn toolchains(config: &Config) -> BTreeMap<String, String> {
    let versions = TOOLCHAINS.iter().map(|(label, program, flag)| async move {
        let answer = ask(&which::which(program).ok()?, &[flag], config, &Engine::Shell).await.ok()?;
        Some(((*label).into(), version_in(&answer)?.into()))
    });
    let android = ["ANDROID_HOME", "ANDROID_SDK_ROOT"].into_iter().filter_map(std::env::var_os);
    let (sdks, others): (Vec<_>, Vec<_>) =
        android.partition(|sdk| Path::new(sdk).join("build-tools").is_dir());
    if let ([], [folder, ..]) = (&sdks[..], &others[..]) {
        tracing::warn!("{} has no build-tools, so this machine lacks the label android", folder.display());
    }
    let android = sdks.first().map(|_| ("android".into(), "sdk".into()));
    join_all(versions).await.into_iter().flatten().chain(android).collect()
}

fn version_in(answer: &str) -> Option<&str> {
    let mut numbers = answer.split(|c: char| !c.is_ascii_digit() && c != '.');
    numbers.find(|word| word.starts_with(|c: char| c.is_ascii_digit())).map(|word| word.trim_end_matches('.'))
}

async fn ask(program: &Path, arguments: &[&str], config: &Config, engine: &Engine) -> Result<String, String> {
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(environment::granted(config, engine)).current_dir("/");
    let output =
        tokio::time::timeout(START_TIMEOUT, command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let output = output.map_err(|_| "hangs")?.map_err(|error| format!("won't start: {error}"))?;

    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() {
        Ok(said)
    } else {
        Err(format!("fails: {}", fleet_core::text::headline(&said)))
    }
}

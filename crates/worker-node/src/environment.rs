//! The variables that a session gets. Whatever else the node was started with stays with the node.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fleet_core::engine::Engine;
use fleet_engines::catalog::{self, Entry, Folder};
use fleet_link::config::Config;

pub(crate) type Variables = BTreeMap<String, String>;

const ALLOWED: &[&str] = &[
    "HOME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TZ",
    "USER",
    "ANDROID_HOME",
    "ANDROID_SDK_ROOT",
    "JAVA_HOME",
    "RUSTUP_HOME",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "https_proxy",
    "http_proxy",
    "no_proxy",
    "CARGO_HTTP_CAINFO",
    "FLUTTER_STORAGE_BASE_URL",
    "GOPROXY",
    "NPM_CONFIG_REGISTRY",
    "PIP_CERT",
    "PIP_CONFIG_FILE",
    "PIP_INDEX_URL",
    "PUB_HOSTED_URL",
    "REQUESTS_CA_BUNDLE",
    "UV_DEFAULT_INDEX",
    "npm_config_registry",
];

/// The usual caches are in the home folder, where a session can't write, so tools are pointed at Fleet's.
const CACHES: &[(&str, &str)] = &[
    ("ANDROID_USER_HOME", "android"),
    ("CARGO_HOME", "cargo"),
    ("GOMODCACHE", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("MAVEN_USER_HOME", "m2"),
    ("PUB_CACHE", "pub"),
    ("XDG_CACHE_HOME", "xdg"),
    ("npm_config_cache", "npm"),
];

/// What the node's owner lets through to sessions of this engine.
pub(crate) fn granted(config: &Config, engine: &Engine) -> Variables {
    let entry = catalog::entry(engine).into_iter();
    let login = entry
        .flat_map(|it| it.variables.iter().copied().chain(it.folders.iter().map(|folder| folder.variable)));
    let names = ALLOWED.iter().copied().chain(login).chain(config.pass_env.iter().map(String::as_str));
    let mut variables: Variables =
        names.filter_map(|name| Some((name.into(), std::env::var(name).ok()?))).collect();
    variables.extend(config.engines.get(engine).map_or_default(|engine| engine.env.clone()));
    variables
}

/// Those of this process's variables that some session would get.
pub fn inherited_variables(config: &Config) -> Variables {
    let config = Config { engines: BTreeMap::new(), ..config.clone() };
    Engine::BUILT_IN.iter().flat_map(|engine| granted(&config, engine)).collect()
}

/// The variable or the file that has the engine's login.
pub fn find_login(config: &Config, engine: &Engine) -> Option<String> {
    let (entry, variables) = (catalog::entry(engine)?, granted(config, engine));
    let own = config.engines.get(engine).into_iter().flat_map(|it| it.env.keys().map(String::as_str));
    let is_key = |name: &&str| name.ends_with("_KEY") || name.ends_with("_TOKEN");
    let mut keys = entry.variables.iter().copied().chain(own).filter(is_key);

    let mut files = entry.folders.iter().flat_map(|folder| {
        let logins = folder.logins.iter().chain(folder.settings.iter().filter(|name| **name == ".env"));
        logins.filter_map(|name| Some(owners_folder(entry, folder, &variables)?.join(name)))
    });
    let key = keys.find(|name| variables.get(*name).is_some_and(|value| !value.is_empty()));
    key.map(String::from).or_else(|| Some(files.find(|file| file.is_file())?.display().to_string()))
}

/// Folders that are usually one are moved together by the first's variable.
pub(crate) fn owners_folder(entry: &Entry, folder: &Folder, variables: &Variables) -> Option<PathBuf> {
    let mut twins =
        [folder].into_iter().chain(entry.folders.iter().filter(|other| other.usual == folder.usual));
    let chosen =
        twins.find_map(|it| variables.get(it.variable)).map(|path| Path::new(path).join(folder.below));
    chosen
        .or_else(|| Some(Path::new(variables.get("HOME")?).join(folder.usual)))
        .filter(|path| path.is_absolute())
}

/// Leaves alone any that the owner has passed on purpose.
pub(crate) fn point_at_caches(variables: &mut Variables, caches: &Path, tmp: &Path) {
    for (name, folder) in CACHES {
        variables.entry((*name).into()).or_insert_with(|| caches.join(folder).display().to_string());
    }

    // Chromium won't start without a folder to write, and Flutter would write in its own to take a lock.
    variables.entry("CHROME_CONFIG_HOME".into()).or_insert_with(|| tmp.display().to_string());
    variables.entry("FLUTTER_ALREADY_LOCKED".into()).or_insert_with(|| "true".into());

    // Java and Maven have no variables for these. Of two settings, the owner's comes last and so wins.
    let own =
        format!(r#"-Djava.io.tmpdir="{}" -Dmaven.repo.local="{}/maven" "#, tmp.display(), caches.display());
    variables.entry("JAVA_TOOL_OPTIONS".into()).or_default().insert_str(0, &own);
}

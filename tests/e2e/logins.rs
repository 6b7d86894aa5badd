//! Engines use their owner's login, and keep it fresh from inside the sandbox.

use std::net::TcpListener;

use fleet_testkit::{Agent, Machine, Need, Network, OAuth, Step, Tool, require};
use serde_json::json;

use crate::support::{FLEET, entries, serve, write};

/// Has two sessions start at once on a login that has run out, and a third after them.
fn refreshes_once(
    agent: Agent,
    file: &str,
    login: &str,
    log_in: impl Fn(&Machine, &OAuth, String) -> String,
) {
    let host = Network::new(1).host(0);
    let mut home = Machine::new(FLEET, Some(host.clone()));
    let oauth = OAuth::serve(host.run(|| TcpListener::bind("127.0.0.1:0")).expect("cannot listen"));
    let model = serve(&host, vec![Step::text("Hm.")]);
    let config = agent.install(&home, &model);
    let keyless: String = config.split_inclusive('\n').filter(|line| !line.contains("API_KEY")).collect();
    home.configure(&log_in(&home, &oauth, keyless));
    let file = home.user_home().join(file);
    write(&file, login);
    let others = || entries(&file.with_file_name("")).len();
    let before = others();
    home.found(&["--slots", "2"]);

    for at_once in [2, 1] {
        for _ in 0..at_once {
            home.run(&["run", "Anything.", "--no-repo", "--engine", &agent.to_string(), "--retries", "0"]);
        }
        home.fleet(&["wait", "--all"]).output().expect("cannot wait");
    }

    assert_eq!(model.requests().len(), 6);
    assert_eq!(oauth.refreshes(), (1, 0));
    assert!(fs_err::read_to_string(&file).is_ok_and(|login| login.contains("refresh-1")));
    assert_eq!(others(), before);
    let copies = home.command("grep").args(["-rlD", "skip", "refresh-[01]"]).arg(home.home()).output();
    assert_eq!(String::from_utf8_lossy(&copies.expect("cannot search").stdout), "");
}

#[test]
fn claude_refreshes_its_owners_login() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude));
    let scopes = ["user:inference", "user:profile"];
    let login = json!({ "claudeAiOauth": { "accessToken": "stale", "refreshToken": "refresh-0", "expiresAt": 1, "scopes": scopes } });

    refreshes_once(Agent::Claude, ".claude/.credentials.json", &login.to_string(), |home, oauth, config| {
        let authority = home.folder().join("authority.pem");
        write(&authority, &oauth.certificate);
        let proxy = &oauth.url;
        format!(
            "{config}env.HTTPS_PROXY = {proxy:?}\nenv.NO_PROXY = '127.0.0.1'\nenv.NODE_EXTRA_CA_CERTS = {authority:?}"
        )
    });
}

#[test]
fn codex_refreshes_its_owners_login() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Codex));
    let stale = OAuth::token(1);
    let tokens = json!({ "id_token": stale, "access_token": stale, "refresh_token": "refresh-0", "account_id": "account" });
    let login = json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z" });

    refreshes_once(Agent::Codex, ".codex/auth.json", &login.to_string(), |home, oauth, config| {
        let file = home.user_home().join(".codex/config.toml");
        let settings = fs_err::read_to_string(&file).unwrap();
        write(&file, settings.replace("env_key = \"OPENAI_API_KEY\"", "requires_openai_auth = true"));
        format!("{config}env.CODEX_REFRESH_TOKEN_URL_OVERRIDE = '{}/oauth/token'", oauth.url)
    });
}

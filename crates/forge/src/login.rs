//! Where a forge is, who Fleet is there, and which upstreams are on it.

use fleet_core::Malformed;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

const GITHUB: &str = "github.com";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    GitHub,
    /// Or Forgejo.
    #[strum(to_string = "gitea", serialize = "forgejo")]
    Gitea,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Login {
    pub kind: Kind,
    /// Of its web pages. It ends with a slash.
    pub site: Url,
    pub user: String,
    pub token: String,
}

impl Login {
    /// It has no user until the forge has [named](crate::Forge::whoami) one. No refusal repeats the token.
    pub fn new(host: &str, kind: Option<&str>, token: &str) -> Result<Self, Malformed> {
        let site = site(host)?;
        let usual = if site.host_str() == Some(GITHUB) { Kind::GitHub } else { Kind::Gitea };
        let named = |kind: &str| {
            kind.parse().map_err(|_| Malformed::new(kind, "a kind of forge: write github or gitea"))
        };

        let token =
            Some(token.trim()).filter(|it| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_graphic()));
        let token = token.ok_or(Malformed::new("…", "a token: give one word on standard input"))?.into();
        Ok(Self { kind: kind.map_or(Ok(usual), named)?, site, user: String::new(), token })
    }

    /// With any port. One login is kept for each.
    pub fn host(&self) -> &str {
        &self.site[Position::BeforeHost..Position::AfterPort]
    }

    /// As `fleet forge login` takes it.
    pub fn address(&self) -> &str {
        let site = self.site.as_str().trim_end_matches('/');
        site.trim_prefix("https://")
    }

    /// Whether a person means this one by what they typed.
    pub fn is_called(&self, typed: &str) -> bool {
        site(typed).is_ok_and(|site| site[Position::BeforeHost..Position::AfterPort] == *self.host())
    }

    /// The root of its REST API, and GitHub's GraphQL endpoint.
    pub(crate) fn apis(&self) -> (String, String) {
        let site = &self.site;
        match self.kind {
            Kind::GitHub if self.host() == GITHUB => {
                ("https://api.github.com/".into(), "https://api.github.com/graphql".into())
            }
            Kind::GitHub => (format!("{site}api/v3/"), format!("{site}api/graphql")),
            Kind::Gitea => (format!("{site}api/v1/"), String::new()),
        }
    }

    /// The `OWNER/NAME` of the repository that git reaches at this URL, if that is on this forge.
    pub fn project_at(&self, upstream: &str) -> Option<String> {
        let as_ssh = || {
            upstream
                .split_once(':')
                .map(|(host, path)| format!("ssh://{host}/{}", path.trim_start_matches('/')))
        };
        let url: Url = if upstream.contains("://") { upstream.parse() } else { as_ssh()?.parse() }.ok()?;
        let path = match url.scheme() {
            "ssh" if url.host_str()?.eq_ignore_ascii_case(self.site.host_str()?) => {
                &url.path()[1.min(url.path().len())..]
            }
            _ if url.origin() == self.site.origin() => url.path().strip_prefix(self.site.path())?,
            _ => return None,
        };
        let path = path.trim_end_matches('/');
        let path = path.trim_suffix(".git");
        let parts: Vec<_> = path.split('/').collect();
        matches!(parts[..], [owner, name] if !owner.is_empty() && !name.is_empty()).then(|| path.into())
    }
}

fn site(host: &str) -> Result<Url, Malformed> {
    let host = host.trim().trim_end_matches('/');
    let url = if host.contains("://") { format!("{host}/") } else { format!("https://{host}/") };
    let is_plain = |url: &Url| {
        ["http", "https"].contains(&url.scheme())
            && url.username().is_empty()
            && url.password().is_none()
            && url[Position::AfterPath..].is_empty()
    };
    let shown = host.rsplit('@').next().unwrap_or_default();
    url.parse().ok().filter(is_plain).ok_or_else(|| {
        Malformed::new(shown, "a forge's host, like github.com, or its URL with no login in it")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upstream_is_on_a_forge_however_git_spells_it_and_on_no_other() {
        let on = |host: &str, upstream: &str| Login::new(host, None, "token").unwrap().project_at(upstream);
        for upstream in [
            "https://github.com/acme/app",
            "https://GitHub.com:443/acme/app.git/",
            "git@github.com:acme/app.git",
            "ssh://git@github.com:22/acme/app.git",
        ] {
            assert_eq!(on("github.com", upstream).as_deref(), Some("acme/app"), "{upstream}");
        }
        assert_eq!(
            on("http://nas:3000/git/", "http://nas:3000/git/acme/app.git").as_deref(),
            Some("acme/app")
        );

        for upstream in [
            "http://github.com/acme/app",
            "https://github.com:8443/acme/app",
            "https://github.com.example/acme/app",
            "https://github.com/acme",
            "https://github.com/acme/app/../../user",
            "/srv/github.com/acme/app",
        ] {
            assert_eq!(on("github.com", upstream), None, "{upstream}");
        }
    }
}

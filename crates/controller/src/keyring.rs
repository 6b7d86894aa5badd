//! The logins to forges, in one private file. No token is in the store, and none is given to a node or a session.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use fleet_forge::Login;
use fleet_git::{Remote, Token};
use fleet_link::disk;
use tokio::sync::watch;

use crate::Error;
use crate::error::blocking;

#[derive(Clone)]
pub(crate) struct Keyring {
    file: PathBuf,
    logins: watch::Sender<Vec<Login>>,
    writing: Arc<Mutex<()>>,
}

impl Keyring {
    pub(crate) fn open(file: PathBuf) -> Result<Self, Error> {
        let logins = watch::Sender::new(disk::read_json(&file)?.unwrap_or_default());
        Ok(Self { file, logins, writing: Arc::default() })
    }

    pub(crate) fn all(&self) -> Vec<Login> {
        self.logins.borrow().clone()
    }

    pub(crate) fn watch(&self) -> watch::Receiver<Vec<Login>> {
        self.logins.subscribe()
    }

    pub(crate) fn login_for(&self, upstream: &str) -> Result<Login, Error> {
        let login = self.all().into_iter().find(|login| login.project_at(upstream).is_some());
        login.ok_or_else(|| Error::NoForge(upstream.into()))
    }

    /// Over ssh, git has no use for the token.
    pub(crate) fn remote(&self, url: &str) -> Remote {
        let token = |Login { site, user, token, .. }| Token {
            site: site.origin().ascii_serialization(),
            user,
            secret: token,
        };
        Remote {
            url: url.into(),
            token: self.login_for(url).ok().filter(|_| url.starts_with("http")).map(token),
        }
    }

    /// Puts `login` in the place of any to that host.
    pub(crate) async fn replace(&self, host: String, login: Option<Login>) -> Result<(), Error> {
        let this = self.clone();
        blocking(move || {
            let _turn = this.writing.lock();
            let logins: Vec<_> = this.all().into_iter().filter(|it| it.host() != host).chain(login).collect();
            disk::write_json(&this.file, &logins)?;
            this.logins.send_replace(logins);
            Ok(())
        })
        .await
    }
}

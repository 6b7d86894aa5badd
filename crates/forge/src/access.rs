//! Who may write to a repository.

use std::collections::HashMap;
use std::time::Duration;

use fleet_core::forge::Author;
use serde::Deserialize;
use tokio::time::Instant;

use crate::{Error, Forge, Kind, Project};

const DOUBT_AFTER: Duration = Duration::from_mins(10);

#[derive(Clone, Deserialize)]
pub(crate) struct User {
    pub(crate) login: String,
}

#[derive(Deserialize)]
struct Access {
    permission: String,
}

/// Those who lately could not write, by project and name, so that no stranger can use up the rate limit. A writer is asked about each time.
#[derive(Default)]
pub(crate) struct Outsiders(HashMap<(String, String), Instant>);

impl Forge {
    /// The account that the token is of.
    pub async fn whoami(&mut self) -> Result<String, Error> {
        match self.wire.get::<User>("user", &[]).await {
            Err(Error::NotFound) => Err(Error::Garbled("it has no such API".into())),
            user => user.map(|user| user.login),
        }
    }
}

impl Project<'_> {
    /// A deleted account has no `user`.
    pub(crate) async fn author(&mut self, user: Option<&User>) -> Result<Author, Error> {
        let name = user.map_or_default(|user| user.login.clone());
        let key = (self.name.clone(), name.clone());
        self.forge.outsiders.0.retain(|_, seen| seen.elapsed() < DOUBT_AFTER);
        if name.is_empty() || self.forge.outsiders.0.contains_key(&key) {
            return Ok(Author { name, may_write: false });
        }

        let encoded: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
        let may_write = match self
            .forge
            .wire
            .get::<Access>(&self.path(format!("collaborators/{encoded}/permission")), &[])
            .await
        {
            Ok(access) => ["write", "admin", "owner"].contains(&access.permission.as_str()),
            Err(Error::NotFound) => false,
            Err(Error::Forbidden(_)) if self.kind() == Kind::Gitea => {
                let user = &self.forge.login().user;
                return Err(Error::Forbidden(format!(
                    "{user} must be an administrator of {} to see who may write to it; make it one, or log in with another account",
                    self.name
                )));
            }
            Err(other) => return Err(other),
        };
        if !may_write {
            self.forge.outsiders.0.insert(key, Instant::now());
        }
        Ok(Author { name, may_write })
    }
}

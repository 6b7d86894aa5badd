//! Logging in to forges.

mod asking;
mod backlog;
mod pulls;
mod rounds;

use fleet_core::actor::Actor;
use fleet_core::input::Input;
use fleet_core::name::Name;
use fleet_core::rejection::{Kind, Rejection};
use fleet_forge::{Forge, Login};
use fleet_proto as pb;

use super::Api;
use crate::Error;

impl Api {
    pub(super) async fn log_in(&self, by: Actor, request: pb::ForgeLogin) -> Result<pb::Forge, Error> {
        let login = Login::new(&request.host, request.kind.as_deref(), &request.token)?;
        let (host, kind) = (login.host().to_owned(), login.kind);
        let user = async { Forge::new(login.clone())?.whoami().await }.await;
        let user = user.map_err(|cause| Error::ForgeLogin { site: login.site.to_string(), kind, cause })?;

        let login = Login { user, ..login };
        self.keyring.replace(host.clone(), Some(login.clone())).await?;
        self.state.decide(by, Input::Forge { host: Name::like(&host), is_set: true }).await?;
        Ok(describe(&login))
    }

    pub(super) fn list_forges(&self) -> pb::ForgeList {
        pb::ForgeList { forges: self.keyring.all().iter().map(describe).collect() }
    }

    pub(super) async fn log_out(&self, by: Actor, typed: &str) -> Result<(), Error> {
        let logins = self.keyring.all();
        let unknown = || Rejection::unknown(Kind::Forge, typed, logins.iter().map(Login::host));
        let host = logins.iter().find(|login| login.is_called(typed)).ok_or_else(unknown)?.host();
        self.keyring.replace(host.into(), None).await?;
        self.state.decide(by, Input::Forge { host: Name::like(host), is_set: false }).await
    }
}

fn describe(login: &Login) -> pb::Forge {
    pb::Forge { host: login.address().into(), kind: login.kind.to_string(), user: login.user.clone() }
}

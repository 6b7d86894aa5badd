//! Signing browsers in to the web board, and out.

use std::sync::Arc;

use fleet_core::actor::Actor;
use fleet_core::input::Input;
use fleet_link::crypto::{random_secret, sha256};
use fleet_proto as pb;
use jiff::Timestamp;
use tokio::time::timeout;

use super::Api;
use super::streams::Outlet;
use crate::Error;

impl Api {
    pub(super) async fn offer_sign_in(&self, by: Actor) -> Result<pb::SignInLinks, Error> {
        let link = random_secret();
        self.state.decide(by, Input::OfferLink(sha256(link.as_bytes()))).await?;

        let proxied = self.config.web.host.iter().map(|host| format!("https://{host}"));
        let origins = [format!("http://{}", self.web)].into_iter().chain(proxied);
        Ok(pb::SignInLinks { urls: origins.map(|origin| format!("{origin}/sign-in/{link}")).collect() })
    }

    pub(super) async fn sign_in(&self, by: Actor, request: pb::SignInRequest) -> Result<(), Error> {
        let [link, browser] = [request.link, request.browser].map(|secret| sha256(secret.as_bytes()));
        self.state.decide(by, Input::SignIn { link, browser }).await
    }

    pub(super) async fn sign_out(&self, by: Actor, browser: Option<pb::Browser>) -> Result<(), Error> {
        self.state.decide(by, Input::SignOut(browser.map(|it| sha256(it.secret.as_bytes())))).await
    }

    pub(super) async fn watch_sign_in(
        self: Arc<Self>,
        browser: pb::Browser,
        out: Outlet<()>,
    ) -> Result<(), Error> {
        let browser = sha256(browser.secret.as_bytes());
        let Some(expires) = self.state.read(move |fleet| fleet.signed_in_until(browser)).await? else {
            return Ok(());
        };
        out.send(()).await?;

        let left = expires.duration_since(Timestamp::now()).try_into().unwrap_or_default();
        timeout(left, self.state.until(move |fleet| fleet.signed_in_until(browser).is_none()))
            .await
            .unwrap_or(Ok(()))
    }
}

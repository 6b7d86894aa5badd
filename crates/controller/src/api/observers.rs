//! Read-only credentials, for the programs that follow a fleet's events or scrape its metrics.

use fleet_core::actor::Actor;
use fleet_core::input::Input;
use fleet_core::member::MemberRole;
use fleet_link::crypto::random_id;
use fleet_proto as pb;

use super::Api;
use crate::Error;

impl Api {
    pub(super) async fn add_observer(
        &self,
        by: Actor,
        request: pb::AddObserverRequest,
    ) -> Result<pb::AddObserverReply, Error> {
        let (id, name) = (random_id(), request.name.parse()?);
        let certificate = self.authority.certify(id, MemberRole::Observer, &request.public_key)?;
        self.state.decide(by, Input::AddObserver { id, name }).await?;
        self.bus_has(|roster| roster.contains_key(&id)).await;

        Ok(pb::AddObserverReply {
            certificate_pem: certificate.pem(),
            authority_pem: self.authority.pem.clone(),
            hosts: self.address.hosts.clone(),
            port: self.address.port.into(),
            bus: Some(self.locate(id, MemberRole::Observer)),
        })
    }

    pub(super) fn list_observers(&self) -> pb::Observers {
        let names = self.members(MemberRole::Observer).into_iter().map(|member| member.name.to_string());
        pb::Observers { names: names.collect() }
    }

    pub(super) async fn remove_observer(&self, by: Actor, request: pb::NameRequest) -> Result<(), Error> {
        self.state.decide(by, Input::RemoveObserver { name: request.name.parse()? }).await?;
        self.bus_lacks(MemberRole::Observer, &request.name).await;
        Ok(())
    }
}

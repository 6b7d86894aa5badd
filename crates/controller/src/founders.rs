//! The operator and the node in the controller's own folder. They are members like any other, and reach the
//! controller over TLS like any other.

use fleet_core::actor::Actor;
use fleet_core::input::Input;
use fleet_core::member::{Member, MemberRole};
use fleet_core::name::Name;
use fleet_link::crypto::{new_key, random_id};
use fleet_link::enrol::host_name;
use fleet_link::home::Home;
use fleet_link::identity::{Address, Credentials, Identity, Membership, certified_name};

use crate::Error;
use crate::authority::Authority;
use crate::bus::Logins;
use crate::state::State;

/// Makes each identity that is missing, and points both at `address`.
pub(crate) async fn admit(
    home: &Home,
    state: &State,
    authority: &Authority,
    (address, logins): (&Address, Option<&Logins>),
    name: Option<Name>,
) -> Result<(), Error> {
    for role in [MemberRole::Operator, MemberRole::Node] {
        let saved = Identity::find(home, role)?.map(|identity| identity.membership.id);
        let earlier = state.read(move |fleet| fleet.founder(role).cloned()).await?;
        let credentials = Credentials(home.identity(role));

        let mut member = match earlier {
            Some(member) if Some(member.id) == saved => member,
            // Tasks and phones refer to it by its name.
            Some(replaced) => certify(authority, role, replaced.name, &credentials)?,
            None => certify(authority, role, host_name(), &credentials)?,
        };
        member.name = name.clone().filter(|_| role == MemberRole::Node).unwrap_or(member.name);
        let cluster =
            logins.filter(|_| role == MemberRole::Node).map(|it| it.of(&certified_name(member.id, role)));
        let membership =
            Membership { id: member.id, name: member.name.clone(), controller: address.clone(), cluster };
        state.decide(Actor::Fleet, Input::Found { member }).await?;
        Identity { membership, credentials }.save()?;
    }
    Ok(())
}

fn certify(
    authority: &Authority,
    role: MemberRole,
    name: Name,
    credentials: &Credentials,
) -> Result<Member, Error> {
    let (id, key) = (random_id(), new_key()?);
    let certificate = authority.certify(id, role, key.public_key_raw())?;
    credentials.save(&authority.pem, &certificate.pem(), &key.serialize_pem())?;
    Ok(Member { id, name, role, founder: true, guest: None })
}

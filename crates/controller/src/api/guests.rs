//! Outside agents, as the API names them.

use fleet_core::Malformed;
use fleet_core::guest::Guest;
use fleet_proto as pb;

use super::view;

pub(super) fn parse(guest: pb::Guest) -> Result<Guest, Malformed> {
    let right = |word: &String| word.parse().map_err(|_| Malformed::new(word, "a guest's right"));
    Ok(Guest { name: guest.name.parse()?, rights: guest.rights.iter().map(right).collect::<Result<_, _>>()? })
}

pub(super) fn describe(guest: Guest) -> pb::Guest {
    pb::Guest { name: guest.name.to_string(), rights: view::words(guest.rights) }
}

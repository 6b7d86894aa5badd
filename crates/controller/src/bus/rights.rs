//! Who may do what on the bus, as three NATS accounts.
//!
//! JetStream's replies ignore permissions, so whoever shares its account can write to any subject there. Nodes therefore have an
//! account without it, and observers one that borrows only its calls for reading.

use std::collections::BTreeMap;

use fleet_core::member::{Member, MemberRole};
use fleet_core::protocol::{FromNode, ToNode};
use fleet_link::bus::{Direction, EVENT_STREAM, EVENTS_API};
use fleet_link::identity::{CONTROLLER_NAME, certified_name};
use serde_json::{Value, json};

use crate::state::Roster;

/// The controller's user in the account that has the stream.
pub(crate) const PUBLISHER_NAME: &str = "events.fleet";
const EVENTS_ACCOUNT: &str = "FLEET_EVENTS";
pub(super) const OBSERVERS_ACCOUNT: &str = "FLEET_OBSERVERS";
const READING_CALLS: &[&str] = &[
    "STREAM.NAMES",
    "STREAM.INFO.{}",
    "STREAM.MSG.GET.{}",
    "CONSUMER.CREATE.{}",
    "CONSUMER.CREATE.{}.>",
    "CONSUMER.DURABLE.CREATE.{}.*",
    "CONSUMER.INFO.{}.*",
    "CONSUMER.DELETE.{}.*",
    "CONSUMER.MSG.NEXT.{}.*",
];

pub(crate) fn has_observers(members: &Roster) -> bool {
    members.values().any(|member| member.role == MemberRole::Observer)
}

/// `login` gives the fields that identify a user of that name. The stream exists only while somebody may read it.
pub(super) fn accounts(members: &Roster, login: impl Fn(&str) -> Value) -> BTreeMap<&'static str, Value> {
    let user = |name: &str, permissions: Value| {
        let mut user = login(name);
        user["permissions"] = permissions;
        user
    };
    let of_role = |role| {
        let mut members: Vec<&Member> = members.values().filter(|member| member.role == role).collect();
        members.sort_by_key(|member| member.id);
        members.into_iter().map(move |member| (member.id.to_string(), certified_name(member.id, role)))
    };

    let nodes = of_role(MemberRole::Node)
        .map(|(id, name)| user(&name, rights(&[&FromNode::pattern(&id)], &ToNode::pattern(&id))));
    let controller = user(CONTROLLER_NAME, rights(&[&ToNode::pattern("*")], &FromNode::pattern("*")));
    let mut accounts =
        BTreeMap::from([("FLEET", json!({ "users": Vec::from_iter(nodes.chain([controller])) }))]);

    if has_observers(members) {
        let (exports, imports): (Vec<_>, Vec<_>) = borrowed_calls().unzip();
        let reading = rights(&[&format!("{EVENTS_API}.>"), &acknowledgements()], "_INBOX.>");
        let observers: Vec<_> =
            of_role(MemberRole::Observer).map(|(_, name)| user(&name, reading.clone())).collect();
        let events = json!({ "jetstream": "enabled", "users": [login(PUBLISHER_NAME)], "exports": exports });
        accounts.insert(EVENTS_ACCOUNT, events);
        accounts.insert(OBSERVERS_ACCOUNT, json!({ "users": observers, "imports": imports }));
    }
    accounts
}

fn rights(publish: &[&str], subscribe: &str) -> Value {
    json!({ "publish": publish, "subscribe": [subscribe] })
}

fn acknowledgements() -> String {
    format!("$JS.ACK.{EVENT_STREAM}.>")
}

/// Each as an export and its import.
fn borrowed_calls() -> impl Iterator<Item = (Value, Value)> {
    let calls = READING_CALLS.iter().map(|call| call.replace("{}", EVENT_STREAM));
    let subjects = calls.map(|call| (format!("$JS.API.{call}"), format!("{EVENTS_API}.{call}")));
    subjects.chain([(acknowledgements(), acknowledgements())]).map(|(theirs, ours)| {
        let replies = if theirs.contains(".NEXT.") { "stream" } else { "singleton" };
        let export = json!({ "service": theirs, "accounts": [OBSERVERS_ACCOUNT], "response_type": replies });
        (export, json!({ "service": { "account": EVENTS_ACCOUNT, "subject": theirs }, "to": ours }))
    })
}

//! Invitations, joining and removal.

use jiff::{SignedDuration, Timestamp};

use super::{Fleet, Node};
use crate::actor::Actor;
use crate::attempt::Ending;
use crate::decision::Change;
use crate::event::EventKind;
use crate::guest::Guest;
use crate::hash::Digest;
use crate::id::MemberId;
use crate::member::{Invitation, Member, MemberRole};
use crate::name::Name;
use crate::past::Past;
use crate::rejection::{Kind, Rejection};

/// An invitation is remembered this long after it expires, so that its holder is told what is wrong with it.
const REMEMBER: SignedDuration = SignedDuration::from_hours(30 * 24);

impl Fleet {
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.members.values()
    }

    pub fn member(&self, id: MemberId) -> Option<&Member> {
        self.members.get(&id)
    }

    pub(super) fn invite(
        &mut self,
        secret: Digest,
        role: MemberRole,
        ttl: SignedDuration,
        guest: Option<Guest>,
    ) {
        let now = self.now;
        let forgotten = self.invitations.extract_if(.., |_, old| now.duration_since(old.expires) > REMEMBER);
        self.decision.changes.extend(forgotten.map(|(secret, _)| Change::InvitationRemoved(secret)));

        let expires = now.checked_add(ttl).unwrap_or(Timestamp::MAX);
        let part = guest.as_ref().map_or(role.to_string(), |guest| format!("the guest {}", guest.name));
        self.record_event(EventKind::MemberInvited, None, None, format!("as {part}, for {ttl:#}"));
        self.keep_invitation(Invitation { secret, role, expires, spent: false, guest });
    }

    fn keep_invitation(&mut self, invitation: Invitation) {
        self.save(Change::Invitation(invitation.clone()));
        self.invitations.insert(invitation.secret, invitation);
    }

    pub(super) fn enrol(&mut self, secret: Digest, member: Member, rename: bool) -> Result<(), Rejection> {
        let invitation = match self.invitations.get(&secret) {
            None => return Err(Rejection::InvitationUnknown),
            Some(it) if it.spent => return Err(Rejection::InvitationSpent),
            Some(it) if it.expires <= self.now => return Err(Rejection::InvitationExpired),
            Some(it) if it.role != member.role => return Err(Rejection::InvitationForOtherRole(it.role)),
            Some(it) => it.clone(),
        };
        let guest = invitation.guest.clone();
        let member =
            Member { name: guest.as_ref().map_or(member.name, |it| it.name.clone()), guest, ..member };
        let name = self.free_name(&member);
        if name != member.name && !rename {
            return Err(Rejection::NameTaken { kind: Kind::Worker, name: member.name });
        }

        self.keep_invitation(Invitation { spent: true, ..invitation });
        self.actor = match (member.role, &member.guest) {
            (MemberRole::Node, _) => Actor::Worker(name.clone()),
            (_, Some(guest)) => Actor::Guest(guest.name.clone()),
            (_, None) => Actor::Operator(name.clone()),
        };
        self.admit(Member { name, ..member });
        Ok(())
    }

    pub(super) fn found(&mut self, member: Member, past: &dyn Past) -> Result<(), Rejection> {
        match self.founder(member.role).cloned() {
            Some(earlier) if earlier == member => {}
            Some(earlier) if earlier.id == member.id => {
                return Err(Rejection::Renaming { from: earlier.name, to: member.name });
            }
            earlier => {
                earlier.into_iter().for_each(|earlier| self.expel(earlier.id, past));
                self.admit(Member { name: self.free_name(&member), ..member });
            }
        }
        Ok(())
    }

    pub fn founder(&self, role: MemberRole) -> Option<&Member> {
        self.members().find(|member| member.founder && member.role == role)
    }

    fn free_name(&self, member: &Member) -> Name {
        let is_free =
            |name: &Name| !self.members().any(|other| other.role == member.role && other.name == *name);
        member.name.variants().find(is_free).unwrap_or_else(|| member.name.clone())
    }

    fn admit(&mut self, member: Member) {
        if member.role == MemberRole::Node {
            self.nodes.insert(member.id, Node::new(&member));
        }
        self.record(EventKind::MemberJoined, &member.name, member.role.to_string());
        self.save(Change::Member(member.clone()));
        self.members.insert(member.id, member);
    }

    pub(super) fn remove_worker(&mut self, name: &Name, past: &dyn Past) -> Result<(), Rejection> {
        let id = self.node_named(name)?.id;
        if self.member(id).is_some_and(|member| member.founder) {
            return Err(Rejection::RemovingFounder(name.clone()));
        }

        self.record(EventKind::WorkerRemoved, name, "");
        self.expel(id, past);
        Ok(())
    }

    /// Any open invitation or signed-in browser may be one of its making, so all are void.
    pub(super) fn remove_operator(&mut self, name: &Name, past: &dyn Past) -> Result<(), Rejection> {
        let &Member { id, founder, .. } = self.member_named(MemberRole::Operator, Kind::Operator, name)?;
        if founder {
            return Err(Rejection::RemovingFounder(name.clone()));
        }

        self.void_invitations();
        self.record(EventKind::OperatorRemoved, name, "");
        self.expel(id, past);
        Ok(())
    }

    pub(super) fn void_invitations(&mut self) {
        self.sign_out(None);
        let open = self.invitations.values().filter(|it| !it.spent && it.expires > self.now);
        for invitation in open.cloned().collect::<Vec<_>>() {
            self.keep_invitation(Invitation { expires: Timestamp::UNIX_EPOCH, ..invitation });
        }
    }

    pub(super) fn add_observer(&mut self, id: MemberId, name: Name) -> Result<(), Rejection> {
        if self.member_named(MemberRole::Observer, Kind::Observer, &name).is_ok() {
            return Err(Rejection::NameTaken { kind: Kind::Observer, name });
        }
        self.admit(Member { id, name, role: MemberRole::Observer, founder: false, guest: None });
        Ok(())
    }

    pub(super) fn remove_observer(&mut self, name: &Name, past: &dyn Past) -> Result<(), Rejection> {
        let id = self.member_named(MemberRole::Observer, Kind::Observer, name)?.id;
        self.record(EventKind::ObserverRemoved, name, "");
        self.expel(id, past);
        Ok(())
    }

    fn member_named(&self, role: MemberRole, kind: Kind, name: &Name) -> Result<&Member, Rejection> {
        let members = || self.members().filter(|member| member.role == role);
        let unknown = || Rejection::unknown(kind, name.as_str(), members().map(|it| it.name.as_str()));
        members().find(|member| member.name == *name).ok_or_else(unknown)
    }

    fn expel(&mut self, id: MemberId, past: &dyn Past) {
        self.members.remove(&id);
        self.save(Change::MemberRemoved(id));

        let Some(node) = self.nodes.remove(&id) else { return };
        let reason = format!("{} was removed from the fleet", node.name);
        for attempt in node.leases.into_keys() {
            self.end_attempt(attempt, Ending::Lost { reason: reason.clone() }.into(), past);
        }
        for (delivery, _) in self.installs_on(id) {
            self.interrupt(delivery, &reason, false);
        }
    }
}

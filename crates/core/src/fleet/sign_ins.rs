//! Who may use the web board. A link is traded once for a browser's secret, and only the digests of both are kept.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Fleet;
use crate::decision::Change;
use crate::event::EventKind;
use crate::hash::Digest;
use crate::limits;
use crate::rejection::Rejection;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct SignIn {
    expires: Timestamp,
    /// It has yet to be traded, and opens nothing itself.
    is_link: bool,
}

impl Fleet {
    /// When the browser with this secret must sign in again, if it is signed in.
    pub fn signed_in_until(&self, browser: Digest) -> Option<Timestamp> {
        self.sign_in(browser).filter(|it| !it.is_link).map(|it| it.expires)
    }

    fn sign_in(&self, secret: Digest) -> Option<SignIn> {
        self.controls.sign_ins.get(&secret).copied().filter(|it| it.expires > self.now)
    }

    pub(super) fn offer_link(&mut self, link: Digest) {
        self.keep_sign_in(link, limits::LINK_LIFE, true);
    }

    pub(super) fn follow_link(&mut self, link: Digest, browser: Digest) -> Result<(), Rejection> {
        self.sign_in(link).filter(|it| it.is_link).ok_or(Rejection::LinkVoid)?;
        self.controls.sign_ins.remove(&link);
        self.record_event(EventKind::BrowserSignedIn, None, None, String::new());
        self.keep_sign_in(browser, limits::SIGN_IN_LIFE, false);
        Ok(())
    }

    /// One browser, or else all of them and every link.
    pub(super) fn sign_out(&mut self, browser: Option<Digest>) {
        let before = self.controls.sign_ins.len();
        self.controls.sign_ins.retain(|secret, _| browser.is_some_and(|it| it != *secret));
        if self.controls.sign_ins.len() < before {
            let whom = if browser.is_some() { "one" } else { "all" };
            self.record_event(EventKind::BrowserSignedOut, None, None, whom.into());
            self.save(Change::Controls(self.controls.clone()));
        }
    }

    fn keep_sign_in(&mut self, secret: Digest, life: SignedDuration, is_link: bool) {
        let now = self.now;
        let expires = now.checked_add(life).unwrap_or(Timestamp::MAX);
        self.controls.sign_ins.retain(|_, it| it.expires > now);
        self.controls.sign_ins.insert(secret, SignIn { expires, is_link });
        self.save(Change::Controls(self.controls.clone()));
    }
}

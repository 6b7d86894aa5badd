//! Random ids, printed as a letter for their kind and twelve base-32 digits: `t-3f9k2m8q7x1a`.
//!
//! Being random, an id is never issued twice, not even by a controller restored from a backup. The printed
//! form is safe in a path, a git ref, a bus subject and a DNS name.

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Malformed;

pub type TaskId = Id<'t'>;
pub type AttemptId = Id<'a'>;
pub type MemberId = Id<'m'>;
pub type RepoId = Id<'r'>;
pub type DeliveryId = Id<'d'>;
pub type FactId = Id<'f'>;
pub type ProposalId = Id<'p'>;
pub type ScheduleId = Id<'s'>;
/// One unbroken history of a controller's state. A restore starts a new one.
pub type Epoch = Id<'e'>;

const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const DIGITS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Id<const KIND: char>(u64);

impl<const KIND: char> Id<KIND> {
    pub const fn from_random(bits: u64) -> Self {
        Self(bits >> (64 - 5 * DIGITS))
    }
}

impl<const KIND: char> fmt::Display for Id<KIND> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = [b'-'; 2 + DIGITS];
        text[0] = KIND as u8;
        for (place, digit) in text[2..].iter_mut().rev().enumerate() {
            *digit = ALPHABET[(self.0 >> (5 * place)) as usize % 32];
        }
        f.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}

impl<const KIND: char> fmt::Debug for Id<KIND> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<const KIND: char> FromStr for Id<KIND> {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let digits = text.strip_prefix(KIND).and_then(|rest| rest.strip_prefix('-'));
        let bits = digits.filter(|digits| digits.len() == DIGITS).and_then(|digits| {
            digits.bytes().try_fold(0, |bits, digit| {
                Some(bits << 5 | ALPHABET.iter().position(|&known| known == digit)? as u64)
            })
        });
        bits.map(Self).ok_or_else(|| Malformed::new(text, "an id"))
    }
}

/// The ids that the core makes up by itself. The shell supplies the seed, so a simulation can repeat them.
#[derive(Debug)]
pub(crate) struct IdSource(fastrand::Rng);

impl IdSource {
    pub(crate) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub(crate) fn next<const KIND: char>(&mut self) -> Id<KIND> {
        Id::from_random(self.0.u64(..))
    }
}

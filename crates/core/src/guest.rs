//! Outside agents, which command a fleet under their own names and with only the rights that they were given.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::name::Name;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guest {
    pub name: Name,
    pub rights: BTreeSet<Right>,
}

impl Guest {
    /// A guest that claims to be another stays itself, and can only give rights up.
    pub fn claiming(self, claim: &Self) -> Self {
        Self { rights: &self.rights & &claim.rights, ..self }
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Right {
    /// To see, submit, answer, steer, retry and cancel tasks.
    Tasks,
    /// To approve and reject results and plans.
    Approve,
    /// To retain, recall and forget facts.
    Memory,
    /// To read and write pages, and to propose and discuss shared rules.
    Wiki,
}

impl Right {
    /// What a guest has unless it is given others.
    pub const USUAL: &[Self] = &[Self::Tasks, Self::Memory, Self::Wiki];
}

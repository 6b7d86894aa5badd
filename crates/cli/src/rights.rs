//! The option that gives an outside agent its rights.

use clap::builder::PossibleValuesParser;
use fleet_core::guest::Right;
use fleet_core::name::Name;
use fleet_proto::Guest;
use strum::VariantNames;

#[derive(clap::Args)]
pub(crate) struct Rights {
    /// What the agent may do [default: all but approve]
    #[arg(long, value_name = "RIGHTS", value_delimiter = ',', value_parser = PossibleValuesParser::new(Right::VARIANTS))]
    allow: Option<Vec<String>>,
}

impl Rights {
    pub(crate) fn has(&self, right: Right) -> bool {
        self.allow.as_ref().map_or(Right::USUAL.contains(&right), |words| words.contains(&right.to_string()))
    }

    pub(crate) fn grant(&self, name: &Name) -> Guest {
        let usual = || Right::USUAL.iter().map(Right::to_string).collect();
        Guest { name: name.to_string(), rights: self.allow.clone().unwrap_or_else(usual) }
    }
}

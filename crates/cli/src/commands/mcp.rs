//! `fleet mcp`

mod calls;
mod vigil;

use fleet_core::guest::Right;
use fleet_core::name::Name;
use fleet_link::client::{Client, Voice};
use rmcp::model::{ContentBlock, Tool};
use serde::Deserialize;
use serde_json::Value;

use self::calls::Call;
use self::vigil::Vigil;
use crate::failure::Failure;
use crate::mcp::{self, Toolbox, tools_of};
use crate::operator;
use crate::output::safe;
use crate::rights::Rights;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The name that all it does is recorded under [default: what the agent's program calls itself]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<Name>,
    #[command(flatten)]
    rights: Rights,
}

pub(crate) async fn run(args: Args) -> Result<(), Failure> {
    mcp::serve(Conductor { client: operator::connect().await?, args, vigil: Vigil::begin() }).await
}

struct Conductor {
    client: Client,
    args: Args,
    vigil: Vigil,
}

impl Toolbox for Conductor {
    const INSTRUCTIONS: Option<&str> = Some(include_str!("mcp/instructions.md"));

    /// It only spares an agent the tools that the controller would refuse.
    fn tools(&self) -> Vec<Tool> {
        let right = |tool: &Tool| {
            if matches!(&*tool.name, "approve" | "reject") { Right::Approve } else { Right::Tasks }
        };
        tools_of::<Call>().into_iter().filter(|tool| self.args.rights.has(right(tool))).collect()
    }

    async fn call(&self, call: Value, caller: Name) -> Result<Vec<ContentBlock>, Failure> {
        let guest = self.args.rights.grant(self.args.name.as_ref().unwrap_or(&caller));
        let client = self.client.speaking(Voice::Guest(guest));
        let answer = Call::deserialize(call).map_err(Failure::new)?.make(&client, &self.vigil).await?;
        Ok(vec![ContentBlock::text(safe(&answer))])
    }
}

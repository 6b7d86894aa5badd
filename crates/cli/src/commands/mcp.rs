//! `fleet mcp`

mod calls;
mod vigil;

use fleet_core::guest::Right;
use fleet_core::name::Name;
use fleet_link::client::{Client, Voice};
use rmcp::model::{ContentBlock, Tool};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use self::calls::Call;
use self::vigil::Vigil;
use crate::caller::Caller;
use crate::failure::Failure;
use crate::mcp::{self, Toolbox, tools_of};
use crate::output::safe;
use crate::rights::Rights;
use crate::{knowledge, operator};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The name that all it does is recorded under [default: what the agent's program calls itself]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<Name>,
    #[command(flatten)]
    rights: Rights,
}

pub(crate) async fn run(args: Args) -> Result<(), Failure> {
    mcp::serve(Conductor {
        client: operator::connect().await?,
        args,
        vigil: Vigil::begin(),
        rules: Mutex::default(),
    })
    .await
}

struct Conductor {
    client: Client,
    args: Args,
    vigil: Vigil,
    /// The shared rules as the agent was last given them.
    rules: Mutex<String>,
}

impl Conductor {
    /// They come with an answer, since not every program shows its model a server's instructions, and those can't change.
    async fn new_rules(&self, client: &Client) -> Option<ContentBlock> {
        let mut given = self.rules.lock().await;
        let rules = client.wiki().get_rules(()).await.ok()?.into_inner().text;
        let told = if rules.is_empty() { "There are none any more." } else { &rules };
        (std::mem::replace(&mut *given, rules.clone()) != rules)
            .then(|| ContentBlock::text(safe(&format!("# Shared rules\n\n{told}"))))
    }
}

impl Toolbox for Conductor {
    const INSTRUCTIONS: Option<&str> = Some(include_str!("mcp/instructions.md"));

    /// It only spares an agent the tools that the controller would refuse.
    fn tools(&self) -> Vec<Tool> {
        let right = |tool: &Tool| match &*tool.name {
            "approve" | "reject" => Right::Approve,
            name => knowledge::right_for(name).unwrap_or(Right::Tasks),
        };
        let all = tools_of::<Call>().into_iter().chain(knowledge::tools());
        all.filter(|tool| self.args.rights.has(right(tool))).collect()
    }

    async fn call(&self, call: Value, caller: Name) -> Result<Vec<ContentBlock>, Failure> {
        let guest = self.args.rights.grant(self.args.name.as_ref().unwrap_or(&caller));
        let client = self.client.speaking(Voice::Guest(guest));
        let answer = match knowledge::is_for(&call) {
            Some(_) => knowledge::make(call, &Caller::outside(client.clone())).await?.into_content()?,
            None => {
                let answer =
                    Call::deserialize(call).map_err(Failure::new)?.make(&client, &self.vigil).await?;
                vec![ContentBlock::text(safe(&answer))]
            }
        };
        Ok(answer.into_iter().chain(self.new_rules(&client).await).collect())
    }
}

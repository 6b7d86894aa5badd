//! What people and agents can ask of the memory. Both the commands and the MCP tools are derived from [`MemoryCall`].

use fleet_proto::{
    Fact, FactFilter, ForgetRequest, RecallRequest, RetainRequest, from_timestamp, to_timestamp,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::answer::Answer;
use crate::caller::Caller;
use crate::failure::Failure;
use crate::output::{indent, local};
use crate::{parse, read};

#[derive(clap::Subcommand, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) enum MemoryCall {
    /// Keep a fact for later tasks and other agents
    #[serde(rename = "memory_retain")]
    Retain {
        /// The fact, which should make sense by itself
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// A name for it; it replaces any fact of that name in its scope
        #[arg(long, value_name = "DOC")]
        id: Option<String>,
        /// A word to filter by
        #[arg(long = "tag", value_name = "T")]
        #[serde(default)]
        tags: Vec<String>,
        /// Where it comes from, or when it applies
        #[arg(long, value_name = "C")]
        context: Option<String>,
        /// When it was so, like 2027-03-01 or 2027-03-01T14:30Z [default: now]
        #[arg(long, value_name = "TIME")]
        at: Option<String>,
        /// fleet, repo:NAME or role:NAME, or in a session just repo or role [default: a session's repository, else its role, else fleet]
        #[arg(long, value_name = "S")]
        scope: Option<String>,
    },
    /// Find the facts that bear on a question, the best first
    #[serde(rename = "memory_recall")]
    Recall {
        /// Any question, in plain words
        #[arg(allow_hyphen_values = true)]
        query: String,
        #[command(flatten)]
        #[serde(flatten)]
        filter: Filter,
        /// The most bytes of text to bring back [default: 8192]
        #[arg(long, value_name = "BYTES")]
        budget: Option<u32>,
    },
    /// List facts, the newest first
    #[serde(rename = "memory_list")]
    List {
        #[command(flatten)]
        #[serde(flatten)]
        filter: Filter,
    },
    /// Delete a fact that is wrong or out of date
    #[serde(rename = "memory_forget")]
    Forget {
        /// Its id, or the name that it was retained under
        fact: String,
        /// The scope of that name, if it is not the default one
        #[arg(long, value_name = "S")]
        scope: Option<String>,
    },
}

#[derive(clap::Args, Deserialize, JsonSchema)]
pub(crate) struct Filter {
    /// Only facts with this tag, or with any of several
    #[arg(long = "tag", value_name = "T")]
    #[serde(default)]
    tags: Vec<String>,
    /// Only facts with all of those tags
    #[arg(long)]
    #[serde(default)]
    all_tags: bool,
    /// Only those of fleet, repo:NAME or role:NAME, or in a session just repo or role
    #[arg(long, value_name = "S")]
    scope: Option<String>,
    /// The most facts [default: 10 to recall, 100 to list, 30 to reflect on]
    #[arg(long, value_name = "N")]
    pub(super) limit: Option<u32>,
}

impl From<Filter> for FactFilter {
    fn from(Filter { tags, all_tags, scope, limit }: Filter) -> Self {
        Self { scope, tags, all_tags, limit }
    }
}

impl MemoryCall {
    /// For a command, whose text may be `-`.
    pub(crate) fn with_stdin(mut self) -> Result<Self, Failure> {
        if let Self::Retain { text, .. } | Self::Recall { query: text, .. } = &mut self {
            *text = read::argument(std::mem::take(text), "the text")?;
        }
        Ok(self)
    }

    pub(crate) async fn make(self, caller: &Caller) -> Result<Answer, Failure> {
        let (mut memory, mask) = (caller.reach().await?.memory(), |text| caller.mask(text));
        let list = |facts: Vec<Fact>| Answer::list(describe(&facts), &facts, "No fact was found.");
        Ok(match self {
            Self::Retain { text, id, tags, context, at, scope } => {
                let time =
                    at.as_deref().map(parse::time).transpose().map_err(Failure::new)?.map(to_timestamp);
                let (tags, context) = (tags.into_iter().map(mask).collect(), context.map(mask));
                let request =
                    RetainRequest { text: mask(text), scope, doc: id.map(mask), tags, context, time };
                let fact = memory.retain(request).await?.into_inner();
                Answer::new(format!("{}\n", fact.id), &fact)
            }
            Self::Recall { query, filter, budget } => list(
                memory
                    .recall(RecallRequest { query, filter: Some(filter.into()), budget })
                    .await?
                    .into_inner()
                    .facts,
            ),
            Self::List { filter } => {
                list(memory.list_facts(FactFilter::from(filter)).await?.into_inner().facts)
            }
            Self::Forget { fact, scope } => {
                memory.forget(ForgetRequest { fact, scope }).await.map(|_| Answer::default())?
            }
        })
    }
}

pub(super) fn describe(facts: &[Fact]) -> String {
    let describe = |fact: &Fact| {
        let about = [
            fact.id.clone(),
            local(from_timestamp(fact.time), "%F"),
            fact.scope.clone(),
            fact.author.clone(),
        ];
        let labels = fact
            .doc
            .iter()
            .map(|doc| format!("as {doc}"))
            .chain(fact.tags.iter().map(|tag| format!("#{tag}")));
        let heading: Vec<_> = about.into_iter().chain(labels).collect();
        let context: String = fact.context.iter().map(|context| indent(&format!("({context})"))).collect();
        format!("{}\n{}{context}", heading.join("  ").replace('\n', " "), indent(&fact.text))
    };
    facts.iter().map(describe).collect::<Vec<_>>().join("\n")
}

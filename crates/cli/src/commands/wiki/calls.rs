//! What people and agents can ask of the wiki. Both the commands and the MCP tools are derived from [`WikiCall`].

use std::path::PathBuf;

use fleet_proto::page_edit::Change;
use fleet_proto::{DiscussRequest, PageEdit, PageLogRequest, ReadPageRequest, SearchPagesRequest, Written};
use schemars::JsonSchema;
use serde::Deserialize;
use tonic::Code;

use super::copy::Copy;
use super::wording;
use crate::answer::Answer;
use crate::caller::Caller;
use crate::failure::{Exit, Failure};
use crate::read;

#[derive(Clone, clap::Subcommand, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) enum WikiCall {
    /// List the wiki's pages
    #[serde(rename = "wiki_list")]
    List {},
    /// Read a page, and learn its version
    #[serde(rename = "wiki_read")]
    Read {
        /// Its name, or a [[link]] to it
        page: String,
        /// An earlier version
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
    /// Write a page; edits that others have made to other lines meanwhile are kept
    #[serde(rename = "wiki_write")]
    Write {
        #[command(flatten)]
        #[serde(flatten)]
        edit: Edit,
        /// One line for the page's history
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Find the pages that bear on a question, the best first
    #[serde(rename = "wiki_search")]
    Search {
        /// Any question, in plain words
        #[arg(allow_hyphen_values = true)]
        query: String,
        /// The most pages [default: 10]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
    },
    /// Tell who changed what, the newest first
    #[serde(rename = "wiki_log")]
    Log {
        /// Only this page's history
        page: Option<String>,
        /// The most revisions [default: 50]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
    },
    /// Propose a change to a page of shared rules, which a person then decides
    #[serde(rename = "wiki_propose")]
    Propose {
        #[command(flatten)]
        #[serde(flatten)]
        edit: Edit,
        /// What it would put right
        #[arg(long, value_name = "TEXT")]
        why: String,
    },
    /// Show the open proposals, each with its change and its thread
    #[serde(rename = "wiki_proposals")]
    Proposals {},
    /// Add to a proposal's thread
    #[serde(rename = "wiki_comment")]
    Comment {
        /// Its id, or the start of that
        proposal: String,
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
}

#[derive(Clone, clap::Args, Deserialize, JsonSchema)]
pub(crate) struct Edit {
    /// Its name, like `Plans/Third quarter`
    page: String,
    /// A file with the whole page; `-` reads standard input
    #[arg(required_unless_present_any = ["append", "remove"])]
    #[serde(skip)]
    file: Option<PathBuf>,
    /// The whole page, as Markdown
    #[arg(skip)]
    text: Option<String>,
    /// The version that you read before you edited; a new page needs none
    #[arg(long, value_name = "N")]
    if_version: Option<u32>,
    /// Only add these lines at its end, which needs no version and can't conflict
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append: Option<String>,
    /// Remove the page; its history is kept
    #[arg(long)]
    #[serde(default)]
    remove: bool,
}

impl Edit {
    fn into_request(self, note: String, caller: &Caller) -> Result<PageEdit, Failure> {
        let change = match (self.text, self.append, self.remove) {
            (Some(text), None, false) => Change::Text(caller.mask(text)),
            (None, Some(lines), false) => Change::Append(caller.mask(lines)),
            (None, None, true) => Change::Remove(()),
            _ => {
                return Err(
                    Failure::new("give just one of the whole page, `append` and `remove`").exit(Exit::Usage)
                );
            }
        };
        let base = self.if_version.unwrap_or_default();
        Ok(PageEdit { page: caller.mask(self.page), change: Some(change), base, note: caller.mask(note) })
    }
}

impl WikiCall {
    /// For a command, which names a file where a tool has its text.
    pub(crate) fn with_files(mut self) -> Result<Self, Failure> {
        match &mut self {
            Self::Write { edit, .. } | Self::Propose { edit, .. } => {
                edit.text = edit.file.as_deref().map(read::page).transpose()?;
                edit.append =
                    edit.append.take().map(|lines| read::argument(lines, "the text")).transpose()?;
            }
            Self::Comment { text, .. } => *text = read::argument(std::mem::take(text), "the text")?,
            _ => {}
        }
        Ok(self)
    }

    /// A session with a copy of the wiki doesn't wait for the controller to read it.
    pub(crate) async fn make(self, caller: &Caller) -> Result<Answer, Failure> {
        let is_in_copy =
            matches!(self, Self::List {} | Self::Read { version: None, .. } | Self::Search { .. });
        let Some(copy) = caller.session.as_ref().and_then(Copy::of).filter(|_| is_in_copy) else {
            caller.reach().await?;
            return self.ask(caller).await;
        };
        let answer = match (self.clone().ask(caller).await, self) {
            (answer, _) if !answer.as_ref().is_err_and(Failure::is_outage) => return answer,
            (_, Self::Read { page, .. }) => wording::page(copy.read(&page).await?),
            (_, Self::Search { query, limit }) => wording::found(copy.search(&query, limit).await?),
            _ => wording::pages(copy.list().await?),
        };
        let warning = "The controller is away, so this is the wiki as it was when your session began.";
        Ok(Answer { warning: Some(warning.into()), ..answer })
    }

    async fn ask(self, caller: &Caller) -> Result<Answer, Failure> {
        let mut wiki = caller.client.wiki();
        Ok(match self {
            Self::List {} => wording::pages(wiki.list_pages(()).await?.into_inner().revisions),
            Self::Read { page, version } => {
                wording::page(wiki.read_page(ReadPageRequest { page, version }).await?.into_inner())
            }
            Self::Search { query, limit } => wording::found(
                wiki.search_pages(SearchPagesRequest { query, limit }).await?.into_inner().revisions,
            ),
            Self::Write { edit, note } => {
                write(caller, edit.into_request(note.unwrap_or_default(), caller)?).await?
            }
            Self::Log { page, limit } => {
                let revisions = wiki.page_log(PageLogRequest { page, limit }).await?.into_inner().revisions;
                Answer::list(wording::log(&revisions), &revisions, "The wiki has no history yet.")
            }
            Self::Propose { edit, why } => {
                let proposal = wiki.propose(edit.into_request(why, caller)?).await?.into_inner();
                Answer::new(format!("{}\n", proposal.id), &proposal)
            }
            Self::Proposals {} => {
                let proposals = wiki.list_proposals(()).await?.into_inner().proposals;
                Answer::list(wording::proposals(&proposals), &proposals, "No proposal is open.")
            }
            Self::Comment { proposal, text } => Answer::new(
                String::new(),
                wiki.discuss(DiscussRequest { proposal, text: caller.mask(text) }).await?.get_ref(),
            ),
        })
    }
}

/// A conflict is answered with the page as it now is.
async fn write(caller: &Caller, edit: PageEdit) -> Result<Answer, Failure> {
    let (mut wiki, page) = (caller.client.wiki(), edit.page.clone());
    match wiki.write_page(edit).await.map(tonic::Response::into_inner) {
        Ok(written @ Written { merged, .. }) => Ok(Answer {
            warning: merged
                .then(|| "It was merged with newer edits, so read it again before you edit it.".into()),
            ..Answer::new(written.revision.iter().map(wording::standing).collect(), &written)
        }),
        Err(conflict) if conflict.code() == Code::AlreadyExists => {
            let current = wiki.read_page(ReadPageRequest { page, version: None }).await?.into_inner();
            Ok(Answer { refusal: Some(conflict.into()), ..wording::page(current) })
        }
        Err(other) => Err(other.into()),
    }
}

//! What a call comes to, whether it was made as a command or as a tool.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::ContentBlock;
use serde::Serialize;
use serde_json::Value;

use crate::failure::Failure;
use crate::output::{note, print, print_exactly, print_json, safe};

#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) text: String,
    pub(crate) json: Value,
    /// Said before a text that is a file's, so that a command's output is that file and no more.
    pub(crate) heading: Option<String>,
    pub(crate) warning: Option<String>,
    /// The call failed, and the text is what it takes to try again.
    pub(crate) refusal: Option<Failure>,
    /// A PNG.
    pub(crate) image: Option<Vec<u8>>,
    /// Nothing that the agent does after it counts.
    pub(crate) ends_turn: bool,
}

impl Answer {
    pub(crate) fn last() -> Self {
        Self { ends_turn: true, ..Self::default() }
    }

    pub(crate) fn new(text: String, data: &impl Serialize) -> Self {
        Self { text, json: serde_json::to_value(data).unwrap_or_default(), ..Self::default() }
    }

    /// Says so if the list is empty.
    pub(crate) fn list(text: String, items: &[impl Serialize], if_none: &str) -> Self {
        Self { heading: items.is_empty().then(|| if_none.into()), ..Self::new(text, &items) }
    }

    pub(crate) fn print(self, json: bool) -> Result<(), Failure> {
        match self.heading.filter(|_| !json) {
            Some(heading) => {
                note(safe(&heading));
                print_exactly(&self.text)
            }
            None if json => print_json(&self.json),
            None => print(safe(&self.text)),
        }?;
        self.warning.iter().for_each(|warning| note(safe(warning)));
        self.refusal.map_or(Ok(()), Err)
    }

    pub(crate) fn into_content(self) -> Result<Vec<ContentBlock>, Failure> {
        let warning = self.warning.map_or_default(|warning| warning + "\n");
        let told = match self.heading {
            // A file is to come back as it was, so it keeps its control characters.
            Some(heading) => {
                safe(&format!("{warning}{heading}\n\n"))
                    + &self.text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
            }
            None if self.ends_turn => safe(&(self.text + &warning)) + "Noted. End your turn now.",
            None if self.text.is_empty() => safe(&warning) + "Noted.",
            None => safe(&(self.text + &warning)),
        };
        if let Some(refusal) = self.refusal {
            return Err(Failure::new(format!("{}\n\n{told}", safe(&refusal.to_string()))));
        }
        let image = self.image.map(|png| ContentBlock::image(BASE64_STANDARD.encode(png), "image/png"));
        Ok([ContentBlock::text(told)].into_iter().chain(image).collect())
    }
}

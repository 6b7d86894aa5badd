//! The settings at the top of a Markdown file: YAML between two lines of `---`, or TOML between two of `+++`.

use serde::de::DeserializeOwned;

use super::BadFile;
use crate::engine::Engine;
use crate::limits;
use crate::text::{line_of, size};

pub(crate) struct FrontMatter {
    /// Its first line is the file's second.
    pub(crate) text: String,
    pub(crate) is_yaml: bool,
}

impl FrontMatter {
    /// Also returns the rest of the file.
    pub(crate) fn split(text: &str) -> Result<(Option<Self>, String), BadFile> {
        if text.len() as u64 > limits::TEXT_BYTES {
            return Err(BadFile::too_large());
        }
        // Any role may turn out to be a script, so its line ends are read as a script's are.
        let text = &Engine::Shell.readable(text.trim_start_matches('\u{feff}').into());
        let first_line = line_of(text, text.len() - text.trim_start().len());
        let mut lines = text.trim_start().split_inclusive('\n');
        let opening = lines.next().unwrap_or_default().trim_end();
        let Some(fence @ ("---" | "+++")) = opening.split_whitespace().next() else {
            return Ok((None, text.trim().into()));
        };
        // Taken for the body, its settings would be dropped without a word.
        if opening != fence {
            return Err(BadFile::new(Some(first_line), format!("{fence} must stand on a line of its own")));
        }

        let mut front = "\n".repeat(first_line - 1);
        loop {
            match lines.next() {
                Some(line) if line.trim_end() == fence => break,
                Some(line) => front.push_str(line),
                None => {
                    return Err(BadFile::new(
                        Some(first_line),
                        format!("no line of {fence} ends the settings"),
                    ));
                }
            }
        }
        if front.len() > limits::OPTIONS_BYTES {
            let limit = size(limits::OPTIONS_BYTES as u64);
            return Err(BadFile::whole(format!("its settings are over the limit of {limit}")));
        }
        Ok((Some(Self { text: front, is_yaml: fence == "---" }), lines.collect::<String>().trim().into()))
    }

    /// As the settings of `what`, which has `keys`.
    pub(crate) fn parse<T: DeserializeOwned + Default>(
        &self,
        what: &str,
        keys: &[&str],
    ) -> Result<T, BadFile> {
        let fault = |line: Option<usize>, complaint: &str| {
            let advice = "write `key: value` between lines of ---, or `key = value` between lines of +++";
            let complaint = if complaint == "expected mapping start" { advice } else { complaint };
            BadFile::parsing(line.map(|line| line + 1), complaint, what, keys)
        };
        if !self.is_yaml {
            let line = |error: &toml::de::Error| error.span().map(|span| line_of(&self.text, span.start));
            return toml::from_str(&self.text).map_err(|error| fault(line(&error), error.message()));
        }
        serde_saphyr::from_str::<Option<T>>(&self.text).map(Option::unwrap_or_default).map_err(|error| {
            let line = error.location().map(|place| place.line() as usize);
            fault(line, error.without_snippet().to_string().split(" at line ").next().unwrap_or_default())
        })
    }
}

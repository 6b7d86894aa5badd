//! The lines that a change adds and removes, read as a stream.

use fleet_core::hash::CommitId;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;

use crate::{Error, Repository};

#[derive(Debug, Clone, Copy)]
pub enum Line<'a> {
    Added {
        file: &'a str,
        number: u32,
        text: &'a [u8],
    },
    Removed(&'a [u8]),
    /// One of the few around a change.
    Kept(&'a [u8]),
    /// The heading of a new or renamed file, with its path somewhere in it.
    Path(&'a [u8]),
}

impl<'a> Line<'a> {
    /// Its file, if it adds a conflict marker. A row of `=` is not looked for, as prose has those too.
    pub(crate) fn file_with_marker(self) -> Option<&'a str> {
        let Self::Added { file, text, .. } = self else { return None };
        (text.starts_with(b"<<<<<<< ") || text.starts_with(b">>>>>>> ")).then_some(file)
    }
}

impl Repository {
    /// Binary files are read as text, and a file that has only moved has no lines.
    pub(crate) async fn read_patch(
        &self,
        from: CommitId,
        tree: &str,
        mut visit: impl FnMut(Line),
    ) -> Result<(), Error> {
        let (writer, reader) = pipe::pipe()?;
        let options = ["-r", "-M", "--patch", "--text", "--unified=4", "--no-prefix"];
        let diff = self.git("diff-tree").args(options).arg(from.to_string()).arg(tree);

        let read = async {
            let (mut reader, mut line) = (BufReader::with_capacity(64 << 10, reader), Vec::new());
            // The number of the next added line, which is unset in a file's heading.
            let (mut heading, mut file, mut next) = (Vec::new(), String::new(), None);
            while reader.read_until(b'\n', &mut line).await? > 0 {
                match (line.as_slice(), &mut next) {
                    ([b'@', b'@', ..], _) => next = Some(first_added(&line)),
                    ([b'+', text @ ..], Some(number)) => {
                        visit(Line::Added { file: &file, number: *number, text });
                        *number += 1;
                    }
                    ([b'-', text @ ..], Some(_)) => visit(Line::Removed(text)),
                    ([b'+', b'+', b'+', name @ ..], None) => {
                        file = String::from_utf8_lossy(name).trim().into()
                    }
                    ([b' ', text @ ..], Some(number)) => {
                        visit(Line::Kept(text));
                        *number += 1;
                    }
                    _ if line.starts_with(b"diff ") => (heading, next) = (line.clone(), None),
                    _ if line.starts_with(b"new file ") => visit(Line::Path(&heading)),
                    _ if line.starts_with(b"rename to ") => visit(Line::Path(&line)),
                    _ => {}
                }
                line.clear();
            }
            Ok(())
        };
        tokio::try_join!(diff.write_to(writer.into_blocking_fd()?.into()).bytes(), read).map(drop)
    }
}

/// From `@@ -1,2 +3,4 @@`.
fn first_added(heading: &[u8]) -> u32 {
    let heading = String::from_utf8_lossy(heading);
    heading.split('+').nth(1).and_then(|rest| rest.split([',', ' ']).next()?.parse().ok()).unwrap_or_default()
}

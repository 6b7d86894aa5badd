//! A session's log: secrets are masked before they are written, and past the limit only the end is kept.

use std::collections::VecDeque;
use std::io::{self, Write};

use fleet_core::text::size;

const MASK: &str = "[secret]";
/// How much of the end goes back to an agent as evidence.
const EVIDENCE_BYTES: usize = 4000;

pub(super) struct Log<W> {
    file: W,
    secrets: Vec<String>,
    /// Output that may be the start of a secret.
    held: Vec<u8>,
    /// How much is written as it comes.
    head_bytes: u64,
    tail_bytes: usize,
    total: u64,
    tail: VecDeque<u8>,
}

impl<W: Write> Log<W> {
    pub(super) fn new(file: W, limit: u64, mut secrets: Vec<String>) -> Self {
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let tail_bytes = (limit / 256) as usize;
        let head_bytes = limit - 2 * tail_bytes as u64;
        Self { file, secrets, held: Vec::new(), head_bytes, tail_bytes, total: 0, tail: VecDeque::new() }
    }

    pub(super) fn mask(&self, text: &str) -> String {
        self.secrets.iter().fold(text.into(), |text, secret| text.replace(secret, MASK))
    }

    pub(super) fn write(&mut self, output: &[u8]) -> io::Result<()> {
        if self.secrets.is_empty() {
            return self.keep(output);
        }
        self.held.extend(output);
        self.release(false)
    }

    fn release(&mut self, is_last: bool) -> io::Result<()> {
        let (mut rest, mut clear) = (self.held.as_slice(), Vec::new());
        while let [first, ..] = rest {
            let mut secrets = self.secrets.iter().map(String::as_bytes);
            if !is_last && secrets.clone().any(|secret| secret.len() > rest.len() && secret.starts_with(rest))
            {
                break;
            }
            let secret = secrets.find(|secret| secret[0] == *first && rest.starts_with(secret));
            clear.extend(if secret.is_some() { MASK.as_bytes() } else { &rest[..1] });
            rest = &rest[secret.map_or(1, <[u8]>::len)..];
        }
        self.held = rest.into();
        self.keep(&clear)
    }

    fn keep(&mut self, bytes: &[u8]) -> io::Result<()> {
        let room = self.head_bytes.saturating_sub(self.total).min(bytes.len() as u64) as usize;
        self.total += bytes.len() as u64;
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(self.tail_bytes));
        self.file.write_all(&bytes[..room])
    }

    /// Completes the file, and returns its last lines.
    pub(super) fn finish(&mut self) -> io::Result<String> {
        self.release(true)?;
        let (tail, unwritten) = (self.tail.make_contiguous(), self.total.saturating_sub(self.head_bytes));
        if unwritten > tail.len() as u64 {
            write!(self.file, "\n[{} left out]\n", size(unwritten - tail.len() as u64))?;
        }
        self.file.write_all(&tail[tail.len().saturating_sub(unwritten as usize)..])?;
        Ok(String::from_utf8_lossy(&tail[tail.len().saturating_sub(EVIDENCE_BYTES)..]).trim().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(limit: u64, secrets: &[&str], pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
        let mut file = Vec::new();
        let mut log = Log::new(&mut file, limit, secrets.iter().map(|secret| secret.to_string()).collect());
        pieces.into_iter().for_each(|piece| log.write(piece.as_ref()).unwrap());
        log.finish().unwrap();
        String::from_utf8(file).unwrap()
    }

    #[test]
    fn a_secret_is_masked_however_the_output_is_cut_up() {
        let output = "sk-sk-12345678 and sk-12345678-long, not sk-1234";
        for size in 1..=output.len() {
            let log = logged(1 << 20, &["sk-12345678", "sk-12345678-long"], output.as_bytes().chunks(size));
            assert_eq!(log, "sk-[secret] and [secret], not sk-1234");
        }
    }

    #[test]
    fn a_flood_keeps_its_start_and_its_end_within_the_limit() {
        let log = logged(1 << 16, &[], (0..100_000).map(|line| format!("line {line}\n")));

        assert!(log.len() <= 1 << 16);
        assert!(log.starts_with("line 0\n") && log.ends_with("line 99999\n") && log.contains("left out]"));
    }

    #[test]
    fn output_just_under_the_limit_is_kept_whole() {
        let output = "x".repeat((1 << 16) - 300);

        assert_eq!(logged(1 << 16, &[], [&output]), output);
    }
}

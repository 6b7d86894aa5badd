//! A task's logs as text, from which a reader can go on after a break.

use encoding_rs::{Decoder, UTF_8};
use fleet_proto::{LogChunk, LogsRequest};

pub struct Transcript {
    /// What to ask for next.
    pub request: LogsRequest,
    /// It carries over a character that two chunks share.
    decoder: Decoder,
}

pub struct Passage {
    /// Set where an attempt begins.
    pub heading: Option<String>,
    /// As its session wrote it, control characters and all.
    pub text: String,
}

impl Transcript {
    pub fn new(request: LogsRequest) -> Self {
        Self { request, decoder: UTF_8.new_decoder() }
    }

    pub fn read(&mut self, chunk: &LogChunk) -> Passage {
        let heading = (chunk.attempt != self.request.attempt)
            .then(|| format!("── #{} {} on {}", chunk.attempt, chunk.purpose(), chunk.worker));
        let mut text =
            String::with_capacity(self.decoder.max_utf8_buffer_length(chunk.data.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(&chunk.data, &mut text, false);

        // A tail begins anywhere in a line.
        if self.request.tail.take().is_some() && chunk.offset > 0 {
            text.replace_range(..text.find('\n').map_or(0, |end| end + 1), "");
        }
        (self.request.attempt, self.request.offset) = (chunk.attempt, chunk.offset + chunk.data.len() as u64);
        Passage { heading, text }
    }
}

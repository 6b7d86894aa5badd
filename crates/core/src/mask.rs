//! Puts a mark in the place of each of many values, in a text or a stream, in one pass.
//!
//! A stream has to know whether its end may be the start of a value, which an automaton from a library doesn't tell.

#[derive(Debug, Clone)]
pub struct Mask {
    /// Sorted, so that those which start alike are together.
    values: Vec<String>,
    mark: &'static str,
}

impl Mask {
    pub fn new(mut values: Vec<String>, mark: &'static str) -> Self {
        values.sort();
        values.dedup();
        Self { values, mark }
    }

    /// Values that overlap become one mark.
    pub fn over(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.take(&mut text.into(), true)).into()
    }

    /// Masks and takes the start of a stream, leaving what may be a value's beginning unless it `is_last`.
    pub fn take(&self, stream: &mut Vec<u8>, is_last: bool) -> Vec<u8> {
        if self.values.is_empty() {
            return std::mem::take(stream);
        }
        // Of the values that the next mark stands for, the one that reaches furthest.
        let (mut found, mut clear) = (0..0, Vec::with_capacity(stream.len()));
        for place in 0..=stream.len() {
            if place >= found.end {
                clear.extend(if found.is_empty() { "" } else { self.mark }.bytes());
                found = place..place;
            }
            match self.at_start_of(&stream[place..]) {
                (_, true) if !is_last => break,
                (Some(length), _) if place + length > found.end => found = place..place + length,
                _ if found.is_empty() => clear.extend(stream.get(place)),
                _ => {}
            }
        }
        stream.drain(..found.start);
        clear
    }

    /// The length of the longest value that the text starts with, and whether all of it is the start of a longer one.
    fn at_start_of(&self, text: &[u8]) -> (Option<usize>, bool) {
        let (mut alike, mut longest) = (self.values.as_slice(), None);
        for (place, byte) in text.iter().enumerate() {
            alike = &alike[alike.partition_point(|it| it.as_bytes().get(place) < Some(byte))..];
            alike = &alike[..alike.partition_point(|it| it.as_bytes().get(place) == Some(byte))];
            let Some(shortest) = alike.first() else { break };
            longest = Some(place + 1).filter(|length| *length == shortest.len()).or(longest);
        }
        (longest, alike.last().is_some_and(|it| it.len() > text.len()))
    }
}

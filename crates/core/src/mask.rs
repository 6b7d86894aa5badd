//! Puts a mark in the place of each of many values, in a text or a stream, in one pass.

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

    /// Of two values that start at one place, the longer goes.
    pub fn over(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.take(&mut text.into(), true)).into()
    }

    /// Masks and takes the start of a stream, leaving what may be a value's beginning unless it `is_last`.
    pub fn take(&self, stream: &mut Vec<u8>, is_last: bool) -> Vec<u8> {
        if self.values.is_empty() {
            return std::mem::take(stream);
        }
        let (mut rest, mut clear) = (stream.as_slice(), Vec::with_capacity(stream.len()));
        while !rest.is_empty() {
            let (length, may_go_on) = self.at_start_of(rest);
            if may_go_on && !is_last {
                break;
            }
            clear.extend(if length.is_some() { self.mark.as_bytes() } else { &rest[..1] });
            rest = &rest[length.unwrap_or(1)..];
        }
        *stream = rest.into();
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

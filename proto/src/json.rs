//! Protobuf's times and enums, as programs and JSON want them.

use serde::{Serialize, Serializer};

pub fn to_timestamp(time: jiff::Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }
}

pub fn from_timestamp(time: Option<prost_types::Timestamp>) -> Option<jiff::Timestamp> {
    time.and_then(|time| jiff::Timestamp::new(time.seconds, time.nanos).ok())
}

pub(crate) fn time<S: Serializer>(time: &Option<prost_types::Timestamp>, out: S) -> Result<S::Ok, S::Error> {
    from_timestamp(*time).serialize(out)
}

pub(crate) fn word<E, S>(number: &i32, out: S) -> Result<S::Ok, S::Error>
where
    E: TryFrom<i32> + Default + Serialize,
    S: Serializer,
{
    E::try_from(*number).unwrap_or_default().serialize(out)
}

/// A field that holds JSON is printed as that, and not as a string.
pub(crate) fn nested<S: Serializer>(json: &Option<String>, out: S) -> Result<S::Ok, S::Error> {
    let parse =
        |text: &String| serde_json::from_str(text).unwrap_or_else(|_| serde_json::Value::from(text.as_str()));
    json.as_ref().map(parse).serialize(out)
}

/// Bytes that aren't text are printed as null.
pub(crate) fn text<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
    str::from_utf8(bytes).ok().serialize(out)
}

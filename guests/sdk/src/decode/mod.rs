//! Reading JSON with little code.
//!
//! `serde_json::from_str` compiles a parser into each type that it reads, which would be half of a module's size.
//! Here it parses through one visitor, which fills in views and [`Value`]s (`fill`). A module's own derived types are
//! then read from a `Value` (`derived`).

mod derived;
pub(crate) mod fill;
#[cfg(test)]
mod tests;

use serde::de::{Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, Error, Expected, Unexpected};
use serde_json::Value;

use self::fill::{Fill, Filler};

/// Reads a type that derives `Deserialize`. An error starts with the path to the field.
pub fn from_str<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    from_value(&value(text)?)
}

/// As [`from_str`].
pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    T::deserialize(derived::Node::Value(value)).map_err(derived::Error::into_message)
}

/// Reads any JSON.
pub fn value(text: &str) -> Result<Value, String> {
    view(text).map_err(|error| without_position(&error))
}

/// In place of `Value::deserialize`, which would be a second visitor.
pub(crate) fn value_from<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    let mut value = Value::Null;
    Filler(&mut value).deserialize(deserializer).map(|()| value)
}

/// Reads JSON documents that follow one another.
pub(crate) fn values(text: &str) -> impl Iterator<Item = serde_json::Result<Value>> {
    struct Document(Value);

    impl<'de> Deserialize<'de> for Document {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            value_from(deserializer).map(Self)
        }
    }

    serde_json::Deserializer::from_str(text).into_iter().map(|document| document.map(|Document(value)| value))
}

/// Reads a view straight from the text, skipping all that it leaves out.
pub(crate) fn view<T: Fill + Default>(text: &str) -> serde_json::Result<T> {
    let mut view = T::default();
    fill_from(text, &mut view).map(|()| view)
}

fn fill_from(text: &str, target: &mut dyn Fill) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::from_str(text);
    Filler(target).deserialize(&mut parser)?;
    parser.end()
}

/// The position is in JSON that the user never saw.
pub fn without_position(error: &serde_json::Error) -> String {
    let mut cause = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    cause.truncate(cause.strip_suffix(&position).map_or(cause.len(), str::len));
    cause
}

/// Says what was found in place of what. Serde's own wording would bring in 20 KB for printing floats.
fn mismatch<E: Error>(problem: &str, found: Unexpected, expected: &dyn Expected) -> E {
    let found = match found {
        Unexpected::Bool(flag) => format!("boolean `{flag}`"),
        Unexpected::Unsigned(number) => format!("integer `{number}`"),
        Unexpected::Signed(number) => format!("integer `{number}`"),
        Unexpected::Float(number) => format!("floating point `{}`", Value::from(number)),
        Unexpected::Str(text) => format!("string {}", Value::from(text)),
        Unexpected::Unit => "null".into(),
        Unexpected::Seq => "sequence".into(),
        Unexpected::Map => "map".into(),
        Unexpected::Other(other) => other.into(),
        _ => "value".into(),
    };
    E::custom(format_args!("invalid {problem}: {found}, expected {expected}"))
}

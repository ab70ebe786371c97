//! The types of a payload's fields. Forges disagree with their own schemas, so a field that is
//! missing, null or of another type reads as absent, and is never an error.

use std::borrow::Cow;
use std::ops::Deref;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use steady_core::model::ids::Sha;
use steady_core::model::time::Time;
use steady_core::text::clean_name;
use steady_core::text::secrets::{mask, mask_name};

/// Declares a field that is read from any JSON value.
macro_rules! field {
    ($(#[$doc:meta])* $name:ident($kind:ty), $read:expr) => {
        $(#[$doc])*
        #[derive(Debug, Default, PartialEq)]
        pub struct $name(pub Option<$kind>);

        impl $name {
            pub fn get(&self) -> Option<$kind> {
                self.0.clone()
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let read: fn(&Value) -> Option<$kind> = $read;
                Ok(Self(read(&Value::deserialize(input)?)))
            }
        }
    };
}

field! {
    /// A name or an id, in which only unmistakable tokens are masked.
    Name(String), |value| masked(value, mask_name)
}
field! {
    /// A title, a description or a link, with its secrets masked.
    Prose(String), |value| masked(value, mask)
}
field! {
    /// A text as it was sent, to be compared or cleaned by its reader.
    Word(String), |value| value.as_str().map(Into::into)
}
field! {
    /// Gitea writes an unset time as the year 1970 or 1.
    Timestamp(Time), |value| value.as_str()?.parse().ok().filter(|time: &Time| time.day() > 0)
}
field! {
    /// A commit's hash. One of zeros means none.
    Hash(Sha), |value| value.as_str().filter(|sha| sha.contains(|digit| digit != '0'))?.parse().ok()
}
field!(Id(u64), Value::as_u64);
field!(Number(u32), |value| value.as_u64()?.try_into().ok());
field!(Flag(bool), Value::as_bool);

fn masked(value: &Value, mask: fn(&str) -> Cow<'_, str>) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => {
            Some(clean_name(&mask(text.trim())).into_owned())
        }
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

impl Word {
    pub fn as_str(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

impl Flag {
    pub fn is_set(&self) -> bool {
        self.get() == Some(true)
    }
}

/// An object within a payload. Where there is none, all its fields are absent.
#[derive(Default)]
pub struct Nested<T> {
    value: T,
    /// It was sent as null, rather than left out.
    pub is_null: bool,
}

pub type List<T> = Nested<Vec<Nested<T>>>;

impl<'de, T: DeserializeOwned + Default> Deserialize<'de> for Nested<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(input)?;
        Ok(Self { value: read(&json), is_null: json.is_null() })
    }
}

impl<T> Deref for Nested<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

pub fn read<T: DeserializeOwned + Default>(json: &Value) -> T {
    T::deserialize(json).unwrap_or_default()
}

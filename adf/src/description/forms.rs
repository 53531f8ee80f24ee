//! Values that can be written in more than one way.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A scalar, or a list or mapping that says more.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum ShortOr<S, F> {
    Short(S),
    Full(F),
}

/// Picks the form by its shape, so that errors inside it keep their own message and path. An
/// untagged enum would say only that no form matched.
impl<'de, S: Deserialize<'de>, F: Deserialize<'de>> Deserialize<'de> for ShortOr<S, F> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ByShape<S, F>(PhantomData<(S, F)>);

        macro_rules! scalars {
            ($($method:ident: $type:ty),*) => {$(
                fn $method<E: de::Error>(self, value: $type) -> Result<Self::Value, E> {
                    S::deserialize(value.into_deserializer()).map(ShortOr::Short)
                }
            )*};
        }

        impl<'de, S: Deserialize<'de>, F: Deserialize<'de>> de::Visitor<'de> for ByShape<S, F> {
            type Value = ShortOr<S, F>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a value")
            }

            scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_str: &str);

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                F::deserialize(SeqAccessDeserializer::new(list)).map(ShortOr::Full)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                F::deserialize(MapAccessDeserializer::new(map)).map(ShortOr::Full)
            }
        }

        deserializer.deserialize_any(ByShape(PhantomData))
    }
}

/// A list, whose brackets may be left out around a single scalar.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<T> for OneOrMany<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match ShortOr::deserialize(deserializer)? {
            ShortOr::Short(one) => vec![one],
            ShortOr::Full(many) => many,
        }))
    }
}

/// Text, even where YAML reads it as a number.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Scalar;

        impl de::Visitor<'_> for Scalar {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text or a number")
            }

            fn visit_u64<E>(self, number: u64) -> Result<Text, E> {
                Ok(Text(number.to_string()))
            }

            fn visit_str<E>(self, text: &str) -> Result<Text, E> {
                Ok(Text(text.to_owned()))
            }
        }

        deserializer.deserialize_any(Scalar)
    }
}

/// `2` for one cycle, `0..3` without the end, or `0..=2` with it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Text")]
pub(crate) struct Cycles(pub Range<u32>);

impl TryFrom<Text> for Cycles {
    type Error = String;

    fn try_from(Text(text): Text) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse::<u16>().ok().map(u32::from);
        let range = || match text.split_once("..") {
            None => Some(number(&text)?..number(&text)? + 1),
            Some((start, end)) => match end.strip_prefix('=') {
                Some(last) => Some(number(start)?..number(last)? + 1),
                None => Some(number(start)?..number(end)?),
            },
        };
        range()
            .filter(|range| !range.is_empty())
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a range of cycles; write `2`, `0..3` or `0..=2`"))
    }
}

impl Serialize for Cycles {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:?}", self.0))
    }
}

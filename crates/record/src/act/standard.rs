//! Standards, and the values that they compare.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value as Json;

/// 2^53. Past it, RFC 8785's doubles skip integers.
const LARGEST: f64 = 9_007_199_254_740_992.0;

/// A test that reads: operand op value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Standard {
    /// What is measured, with its unit. Against true or false, a statement.
    pub operand: String,
    /// The comparison.
    pub op: Op,
    /// A number, a date (YYYY-MM-DD, YYYY-MM or YYYY), a time (HH:MM, or a date and time in ISO
    /// 8601), a version ("v1.10"), a short text, or true or false. For one_of, a list of texts. For
    /// find, null.
    #[serde(default)]
    #[schemars(schema_with = "wanted")]
    pub value: Value,
}

/// How an observed value is compared with the standard's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Op {
    /// Less, or earlier.
    #[serde(rename = "<", alias = "lt", alias = "before")]
    Less,
    /// At most.
    #[serde(rename = "<=", alias = "≤", alias = "=<", alias = "le", alias = "lte")]
    AtMost,
    /// The same.
    #[serde(rename = "==", alias = "=", alias = "===", alias = "eq", alias = "is")]
    Equal,
    /// Not the same.
    #[serde(rename = "!=", alias = "≠", alias = "<>", alias = "!==", alias = "ne")]
    Unequal,
    /// At least.
    #[serde(rename = ">=", alias = "≥", alias = "=>", alias = "ge", alias = "gte")]
    AtLeast,
    /// More, or later.
    #[serde(rename = ">", alias = "gt", alias = "after")]
    More,
    /// The observed text includes these words.
    #[serde(rename = "contains", alias = "includes")]
    Contains,
    /// Any value that the evidence states: for which, what, when, how many or why.
    #[serde(rename = "find")]
    Find,
    /// The observed text is one of these options.
    #[serde(rename = "one_of", alias = "one of", alias = "in", alias = "choose")]
    OneOf,
}

display_as_stored!(Op);

/// A value as it was written. The gate reads a date, or a number in quotes, out of a text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, try_from = "Json")]
pub enum Value {
    /// A number.
    Number(Number),
    /// A text or a date.
    Text(String),
    /// True or false.
    Bool(bool),
    /// The options of a choice.
    Options(Vec<String>),
    /// Whatever is found.
    #[default]
    Any,
}

/// A decimal that is sealed exactly as it was written.
///
/// It is held as the double whose shortest spelling is that decimal. No two such decimals share a
/// double and their order is kept, so comparing the doubles compares the decimals exactly.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
#[serde(try_from = "Json")]
pub struct Number(f64);

/// Why a text is not a [`Number`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    /// It is something else.
    #[error("expected a number, such as 12 or 0.75")]
    Malformed,
    /// Sealing would round it.
    #[error(
        "the number cannot be sealed exactly; send at most 15 significant digits and nothing \
         beyond 2^53, in a larger unit if need be, or send an identifier as a string"
    )]
    Inexact,
}

impl Number {
    /// Its value, which is finite.
    pub fn get(self) -> f64 {
        self.0
    }

    /// Its value, if it is a whole number.
    pub fn whole(self) -> Option<i64> {
        (self.0.fract() == 0.0).then_some(self.0 as i64)
    }
}

// It is never NaN.
impl Eq for Number {}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result<Self, NumberError> {
        let value: f64 = text.parse().map_err(|_| NumberError::Malformed)?;
        if !text.contains(|c: char| c.is_ascii_digit()) {
            return Err(NumberError::Malformed);
        }
        if value.abs() > LARGEST || significant(text) != significant(&format!("{value:e}")) {
            return Err(NumberError::Inexact);
        }
        // Adding zero turns -0 into 0, as RFC 8785 does.
        Ok(Self(value + 0.0))
    }
}

/// The digits of a decimal from its first that is not zero to its last.
fn significant(decimal: &str) -> String {
    let mantissa = decimal.chars().take_while(|c| !matches!(c, 'e' | 'E'));
    mantissa.filter(char::is_ascii_digit).collect::<String>().trim_matches('0').into()
}

impl TryFrom<Json> for Number {
    type Error = NumberError;

    fn try_from(json: Json) -> Result<Self, NumberError> {
        match json {
            Json::Number(number) => number.to_string().parse(),
            Json::String(text) => text.trim().parse(),
            _ => Err(NumberError::Malformed),
        }
    }
}

impl TryFrom<Json> for Value {
    type Error = String;

    fn try_from(json: Json) -> Result<Self, String> {
        match json {
            Json::Number(_) => Number::try_from(json).map(Self::Number).map_err(|e| e.to_string()),
            Json::String(text) => Ok(Self::Text(text)),
            Json::Bool(truth) => Ok(Self::Bool(truth)),
            Json::Null => Ok(Self::Any),
            Json::Array(items) if items.iter().all(|it| it.is_string() || it.is_number()) => {
                let text = |it: &Json| it.as_str().map_or_else(|| it.to_string(), Into::into);
                Ok(Self::Options(items.iter().map(text).collect()))
            }
            _ => Err("expected one number, date, text or boolean".into()),
        }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.whole() {
            Some(whole) => serializer.serialize_i64(whole),
            None => serializer.serialize_f64(self.0),
        }
    }
}

impl JsonSchema for Value {
    fn schema_name() -> Cow<'static, str> {
        "Value".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["number", "string", "boolean"]})
    }
}

fn wanted(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [
        {"type": "number"}, {"type": "string"}, {"type": "boolean"}, {"type": "null"},
        {"type": "array", "items": {"type": "string"}},
    ]})
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => write!(f, "\"{text}\""),
            Self::Bool(truth) => truth.fmt(f),
            Self::Options(options) => write!(f, "[{}]", options.join(", ")),
            Self::Any => f.write_str("null"),
        }
    }
}

impl fmt::Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.op {
            Op::Find => write!(f, "find {}", self.operand),
            op => write!(f, "{} {op} {}", self.operand, self.value),
        }
    }
}

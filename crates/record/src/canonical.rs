//! RFC 8785 bytes: the one spelling of a value that is hashed and signed.

use serde::Serialize;
use serde_json::Value;

use crate::Hash;

/// RFC 8785 numbers are doubles, which would round anything larger.
const LARGEST_INTEGER: u64 = 1 << 53;

/// A value that has no faithful canonical form.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The integer would be rounded.
    #[error("the integer {0} is beyond 2^53 and cannot be sealed exactly; send it as a string")]
    Integer(String),
    /// The value is not JSON.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

/// The canonical text of `value`.
pub fn to_string(value: &impl Serialize) -> Result<String, Error> {
    let value = serde_json::to_value(value)?;
    check_integers(&value)?;
    Ok(serde_json_canonicalizer::to_string(&value)?)
}

/// The SHA-256 of the canonical text of `value`.
pub fn hash(value: &impl Serialize) -> Result<Hash, Error> {
    to_string(value).map(Hash::of)
}

fn check_integers(value: &Value) -> Result<(), Error> {
    match value {
        Value::Number(number) => match number.as_i128() {
            Some(n) if n.unsigned_abs() > LARGEST_INTEGER.into() => {
                Err(Error::Integer(number.to_string()))
            }
            _ => Ok(()),
        },
        Value::Array(items) => items.iter().try_for_each(check_integers),
        Value::Object(fields) => fields.values().try_for_each(check_integers),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn sorts_keys_and_drops_spaces() {
        let text = super::to_string(&json!({"b": [1, 2.50], "a": "é\n"})).unwrap();
        assert_eq!(text, r#"{"a":"é\n","b":[1,2.5]}"#);
    }

    #[test]
    fn refuses_an_integer_that_would_be_rounded() {
        assert!(super::to_string(&json!({"n": [1_u64 << 53]})).is_ok());
        assert!(super::to_string(&json!({"n": [(1_u64 << 53) + 1]})).is_err());
        assert!(super::to_string(&json!(-(1_i64 << 53) - 1)).is_err());
    }
}

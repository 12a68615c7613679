//! RFC 8785 bytes: the one spelling of a value that is hashed and signed.

use serde::Serialize;
use serde_json::Value;

use crate::Hash;

/// RFC 8785 numbers are doubles, which would round anything larger.
pub(crate) const LARGEST_INTEGER: u64 = 1 << 53;
/// Well within the depth to which `serde_json` reads.
const SHALLOW: usize = 64;
/// `serde_json` reads an object whose first key starts with this as some other value.
const RESERVED: &str = "$serde_json::";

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
    let mut value = serde_json::to_value(value)?;
    if !is_plain(&value)? {
        return Ok(serde_json_canonicalizer::to_string(&value)?);
    }
    // The same text, several times sooner.
    value.sort_all_objects();
    Ok(serde_json::to_string(&value)?)
}

/// The SHA-256 of the canonical text of `value`.
pub fn hash(value: &impl Serialize) -> Result<Hash, Error> {
    to_string(value).map(Hash::of)
}

/// Whether `serde_json` writes `value` in canonical form as it stands, and reads that back as it was.
pub fn is_in_order(value: &Value) -> bool {
    fn is_sorted(value: &Value, depth: usize) -> bool {
        let inner = |value| depth < SHALLOW && is_sorted(value, depth + 1);
        match value {
            Value::Array(items) => items.iter().all(inner),
            Value::Object(fields) => {
                fields.keys().is_sorted()
                    && fields.iter().all(|(key, field)| !key.starts_with(RESERVED) && inner(field))
            }
            _ => true,
        }
    }
    is_sorted(value, 0) && matches!(is_plain(value), Ok(true))
}

/// Whether `value` has no float and only ASCII keys, so that RFC 8785 spells it as `serde_json` does
/// once the keys are sorted. Refuses an integer that would be rounded.
fn is_plain(value: &Value) -> Result<bool, Error> {
    match value {
        Value::Number(number) => match number.as_i128() {
            Some(n) if n.unsigned_abs() > LARGEST_INTEGER.into() => {
                Err(Error::Integer(number.to_string()))
            }
            integer => Ok(integer.is_some()),
        },
        Value::Array(items) => items.iter().try_fold(true, |all, item| Ok(is_plain(item)? && all)),
        Value::Object(fields) => fields
            .iter()
            .try_fold(true, |all, (key, field)| Ok(is_plain(field)? && key.is_ascii() && all)),
        _ => Ok(true),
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
    fn the_quick_way_spells_as_the_library_does() {
        let text = String::from_iter((0..0x2030).chain([0x1f600]).filter_map(char::from_u32));
        let keys = (0..128_u8).rev().map(|byte| (char::from(byte).to_string(), json!(byte)));
        let numbers = [0, -1, 1_i64 << 53, -(1 << 53), 10_i64.pow(15)];
        let plain =
            json!({"z": text, "k": serde_json::Map::from_iter(keys), "": [numbers, null, {}]});
        assert!(super::is_plain(&plain).unwrap());
        for value in [plain, json!({"\u{ffff}": 1, "\u{1f600}": 2}), json!([1e21, -0.0, 2.0])] {
            let library = serde_json_canonicalizer::to_string(&value).unwrap();
            assert_eq!(super::to_string(&value).unwrap(), library);
        }
    }

    #[test]
    fn refuses_an_integer_that_would_be_rounded() {
        assert!(super::to_string(&json!({"n": [1_u64 << 53]})).is_ok());
        assert!(super::to_string(&json!({"n": [(1_u64 << 53) + 1]})).is_err());
        assert!(super::to_string(&json!(-(1_i64 << 53) - 1)).is_err());
    }
}

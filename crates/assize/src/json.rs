//! Building JSON results.

use serde::Serialize;
use serde_json::{Value, json};

/// The fields of the object `base`, then those of `more`.
pub fn merged(base: impl Serialize, mut more: Value) -> Value {
    let mut base = json!(base);
    if let (Some(base), Some(more)) = (base.as_object_mut(), more.as_object_mut()) {
        base.append(more);
    }
    base
}

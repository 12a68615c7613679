//! Holds the API's answers to its OpenAPI description.

use serde_json::Value;

use crate::http::Response;
use crate::project::text;

pub struct Description(pub Value);

impl Description {
    /// Fails if the answer to this request is described, and does not fit.
    pub fn check(&self, method: &str, path: &str, answer: &Response) {
        if let Some(schema) = self.schema(method, path, answer.status) {
            let fits = self.fits(schema, &answer.parsed());
            assert_eq!(fits, Ok(()), "{path} is not as described: {}", answer.body);
        }
    }

    fn schema(&self, method: &str, path: &str, status: u16) -> Option<&Value> {
        let parts = Vec::from_iter(path.split('?').next()?.split('/'));
        let (_, methods) = self.0["paths"].as_object()?.iter().find(|(pattern, _)| {
            pattern.split('/').count() == parts.len()
                && pattern.split('/').zip(&parts).all(|(a, b)| a == *b || a.starts_with('{'))
        })?;
        let answers = &methods[method.to_lowercase()]["responses"];
        answers[status.to_string()]["content"]["application/json"].get("schema")
    }

    /// Stricter than JSON Schema: a field that is not described is a fault.
    fn fits(&self, schema: &Value, value: &Value) -> Result<(), String> {
        if let Some(shape) = schema["$ref"].as_str() {
            return self.fits(self.0.pointer(shape.trim_start_matches('#')).unwrap(), value);
        }
        if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            let fits = |choice| self.fits(&with_fields_of(schema, choice), value);
            return choices.iter().map(fits).reduce(|a, b| b.or(a)).unwrap();
        }
        let kinds = match &schema["type"] {
            Value::Null => return Ok(()),
            Value::Array(kinds) => kinds.as_slice(),
            kind => std::slice::from_ref(kind),
        };
        kinds.iter().map(|kind| self.is(&text(kind), schema, value)).reduce(|a, b| b.or(a)).unwrap()
    }

    fn is(&self, kind: &str, schema: &Value, value: &Value) -> Result<(), String> {
        match (kind, value) {
            ("object", Value::Object(_)) if schema["properties"].is_null() => Ok(()),
            ("object", Value::Object(fields)) => {
                let mut required = schema["required"].as_array().into_iter().flatten();
                if let Some(name) = required.find(|it| !fields.contains_key(&text(it))) {
                    return Err(format!("{name} is missing"));
                }
                fields.iter().try_for_each(|(name, value)| {
                    let field = schema["properties"].get(name).ok_or(format!("{name} is new"))?;
                    self.fits(field, value).map_err(|fault| format!("{name}: {fault}"))
                })
            }
            ("array", Value::Array(items)) => {
                items.iter().try_for_each(|item| self.fits(&schema["items"], item))
            }
            ("string", Value::String(_))
            | ("integer" | "number", Value::Number(_))
            | ("boolean", Value::Bool(_))
            | ("null", Value::Null) => Ok(()),
            (kind, _) => Err(format!("it is no {kind}")),
        }
    }
}

/// One `choice` of `schema`, with the fields that all its choices have.
fn with_fields_of(schema: &Value, choice: &Value) -> Value {
    let mut choice = choice.clone();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        choice["properties"][name] = field.clone();
    }
    let required = [schema, &choice].map(|it| it["required"].as_array().cloned());
    choice["required"] = required.into_iter().flatten().flatten().collect();
    choice
}

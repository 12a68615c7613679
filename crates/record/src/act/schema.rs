//! Schemas in the subset that Anthropic's and OpenAI's strict modes and llama.cpp's grammars all
//! take: inline, closed, every field required, and choices only as `enum` or a nested `anyOf`.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value as Json, json};

/// The keywords that are kept, in the order in which they are written.
const KEYWORDS: &[&str] = &[
    "description",
    "type",
    "enum",
    "anyOf",
    "items",
    "properties",
    "required",
    "additionalProperties",
];

pub(super) fn strict<T: JsonSchema>() -> Json {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schemars::transform::Transform::transform(&mut RecursiveTransform(restrict), &mut schema);
    schema.to_value()
}

fn restrict(schema: &mut Schema) {
    let Some(node) = schema.as_object_mut() else { return };
    if let Some(Json::Array(variants)) = node.remove("oneOf") {
        enumerate(node, variants);
    }
    if let Some(Json::Object(fields)) = node.get("properties") {
        let names = fields.keys().cloned().collect();
        node.insert("required".into(), names);
    }
    if let Some(Json::Array(types)) = node.get("type").cloned() {
        split_types(node, &types);
    }
    if let Some(Json::String(description)) = node.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    *node = KEYWORDS.iter().filter_map(|keyword| node.remove_entry(*keyword)).collect();
}

/// Turns a choice of described constants into an `enum`, with the definitions in the description.
fn enumerate(node: &mut Map<String, Json>, variants: Vec<Json>) {
    let (constants, shapes): (Vec<_>, Vec<_>) =
        variants.into_iter().partition(|variant| variant.get("const").is_some());
    let text = |json: Option<&Json>| json.and_then(Json::as_str).unwrap_or_default().to_owned();
    let mut description = text(node.get("description"));
    let mut names = Vec::new();
    for constant in &constants {
        let name = text(constant.get("const"));
        description += &format!(" {name}: {}", text(constant.get("description")));
        names.push(name);
    }
    node.insert("description".into(), description.into());
    if shapes.is_empty() {
        node.insert("type".into(), "string".into());
        node.insert("enum".into(), names.into());
    } else {
        let named = json!({"type": "string", "enum": names});
        node.insert("anyOf".into(), [named].into_iter().chain(shapes).collect());
    }
}

/// Turns a list of types into an `anyOf`. An object's keywords go with the object.
fn split_types(node: &mut Map<String, Json>, types: &[Json]) {
    let mut shape = std::mem::take(node);
    node.extend(shape.remove_entry("description"));
    let choice = |kind: &Json| {
        let mut choice = if kind == "object" { shape.clone() } else { Map::new() };
        choice.insert("type".into(), kind.clone());
        Json::Object(choice)
    };
    node.insert("anyOf".into(), types.iter().map(choice).collect());
}

//! The OpenAPI description, and the page that shows it. Both are made from the table of routes, and
//! from the types that the routes take and give.

use assize_record::json::merged;
use maud::{Markup, html};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::html::{Page, prose};
use super::route::{Kind, Nothing, Reach, Route};
use super::signing::PasskeyRequest;
use crate::console::Failure;

const ABOUT: &str = "All that the portal's pages show and do. Sign in with `POST /login`, and send \
    the token as `Authorization: Bearer TOKEN`. A signed command also takes your `passphrase`, each \
    time. A list gives `next`, which you send as `before` until it is null. Text in an answer may be \
    an agent's: show it only as text.";

const FAULTS: [(&str, &str); 7] = [
    ("400", "The request is malformed, or names nothing that exists"),
    ("401", "Nobody is signed in"),
    ("403", "The passphrase or the origin is wrong"),
    ("404", "Nothing is at that address"),
    ("409", "The kernel refuses, as when what was seen has changed"),
    ("429", "Too many wrong passphrases, or too many jobs"),
    ("default", "Any other failure"),
];

pub fn routes() -> Vec<Route> {
    let route = Route::data("/openapi.json", "This description", |_, _, Nothing {}| Ok(document()));
    vec![route.shown("/reference", |_, _, _| Ok(()), reference)]
}

/// It collects the shapes that answers share.
fn generator() -> SchemaGenerator {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    settings.with(|it| it.definitions_path = "/components/schemas".into()).into_generator()
}

pub fn document() -> Value {
    let (mut paths, mut shapes) = (Map::new(), generator());
    for route in super::table() {
        let path = paths.entry(&route.path).or_insert(json!({}));
        *path = merged(&*path, json!({ route.method: operation(&route, &mut shapes) }));
    }
    let fault = json!({ "schema": Failure::json_schema(&mut shapes) });
    let faults = FAULTS.map(|(status, about)| {
        (status.into(), json!({ "description": about, "content": { "application/json": fault } }))
    });
    // A grant has a `time` both as an entry and as a statement, and a schema may require it only once.
    for shape in shapes.definitions_mut().values_mut() {
        if let Some(Value::Array(required)) = shape.get_mut("required") {
            let mut seen = std::collections::HashSet::new();
            required.retain(|name| seen.insert(name.clone()));
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Assize", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT },
        "security": [{ "operator": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "operator": { "type": "http", "scheme": "bearer" } },
            "responses": Map::from_iter(faults),
            "schemas": shapes.definitions(),
        },
    })
}

fn operation(route: &Route, shapes: &mut SchemaGenerator) -> Value {
    let content = |schema: Value| json!({ "application/json": { "schema": schema } });
    let done = match route.kind {
        Kind::Plain | Kind::Signed => content((route.output)(shapes).into()),
        Kind::Download => json!({ "application/jsonl": { "schema": { "type": "string" } } }),
    };
    let mut responses = json!({ "200": { "description": "Done", "content": done } });
    if route.kind == Kind::Signed {
        let about = "It waits for a passkey. Post the answer to `/api/assertion`";
        let request = content(PasskeyRequest::json_schema(shapes).into());
        let waits = json!({ "description": about, "content": request });
        responses = merged(responses, json!({ "202": waits }));
    }
    let faults = FAULTS.map(|(status, _)| {
        (status.into(), json!({ "$ref": format!("#/components/responses/{status}") }))
    });
    let in_path =
        route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path = in_path
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
    let in_query = fields(&route.input).filter(|_| route.method == "get").map(|(name, schema, required)| {
        let about = schema.get("description");
        json!({ "name": name, "in": "query", "required": required, "description": about, "schema": schema })
    });
    let words =
        route.path.split(|c: char| !c.is_alphanumeric()).filter(|it| !["", "api"].contains(it));
    let mut operation = json!({
        "operationId": Vec::from_iter([route.method].into_iter().chain(words)).join("_"),
        "summary": route.summary,
        "parameters": Vec::from_iter(in_path.chain(in_query)),
        "responses": merged(responses, Map::from_iter(faults).into()),
    });
    if route.method == "post" {
        let body = json!({ "content": content(route.input.clone()) });
        operation = merged(operation, json!({ "requestBody": body }));
    }
    if route.reach == Reach::Anyone {
        operation = merged(operation, json!({ "security": [] }));
    }
    operation
}

/// Each field of an object in any of its forms, with its schema and whether it is required.
fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value, bool)> {
    [object].into_iter().chain(choices(object)).flat_map(|form| {
        let required = form.get("required").and_then(Value::as_array);
        let fields = form.get("properties").and_then(Value::as_object).into_iter().flatten();
        fields.map(move |(name, schema)| {
            (name, schema, required.is_some_and(|all| all.contains(&json!(name))))
        })
    })
}

fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    ["anyOf", "oneOf", "enum"].into_iter().filter_map(|key| schema.get(key)?.as_array()).flatten()
}

/// A schema's type in short, such as `Hold[]` or `string|null`.
fn type_of(schema: &Value) -> String {
    let choices = Vec::from_iter(choices(schema).map(type_of));
    let named = ["$ref", "const", "type"].into_iter().find_map(|key| schema.get(key));
    match (named.unwrap_or(schema), schema.get("items")) {
        _ if !choices.is_empty() => choices.join("|"),
        (_, Some(item)) => type_of(item) + "[]",
        (Value::String(name), _) => name.rsplit('/').next().unwrap_or_default().into(),
        (Value::Array(types), _) => Vec::from_iter(types.iter().map(type_of)).join("|"),
        _ => "any".into(),
    }
}

fn reference((): &(), _: &Nothing) -> Page {
    let mut shapes = generator();
    let body = html! {
        div.card.rows { @for route in super::table() { (described(&route, &mut shapes)) } }
        section {
            h2 { "Shapes" }
            div.card.rows {
                @for (name, shape) in shapes.definitions() {
                    details { summary { code.grow { (name) } } p.meta { (type_of(shape)) } dl.facts { (listed("", shape)) } }
                }
            }
        }
    };
    let tools = html! { a.button href="/openapi.json" { "openapi.json" } };
    Page { lead: prose(ABOUT), tools, ..Page::new("API", body) }
}

fn described(route: &Route, shapes: &mut SchemaGenerator) -> Markup {
    html! {
        details {
            summary {
                span.grow { code { (route.method.to_uppercase()) " " (route.path) } span.meta { (route.summary) } }
                @if route.kind == Kind::Signed { span.badge.warn { "signed" } }
            }
            dl.facts { (listed("Takes ", &route.input)) (listed("Gives ", (route.output)(shapes).as_value())) }
        }
    }
}

fn listed(verb: &str, object: &Value) -> Markup {
    html! {
        @for (name, schema, required) in fields(object) {
            dt { (verb) code { (name) } }
            dd {
                (prose(schema.get("description").and_then(Value::as_str).unwrap_or_default()))
                " " code.meta { (type_of(schema)) @if !required { "?" } }
            }
        }
    }
}

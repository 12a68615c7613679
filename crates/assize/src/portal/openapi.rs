//! The OpenAPI description, and the page that shows it. Both are made from the table of routes.

use maud::{Markup, html};
use serde_json::{Map, Value, json};

use super::html::{Page, prose};
use super::route::{Fields, Kind, Nothing, Reach, Route};
use super::shapes::SHAPES;
use crate::json::merged;

const ABOUT: &str = "All that the portal's pages show and do. Sign in with `POST /login`, and send \
    the token as `Authorization: Bearer TOKEN`. A signed command also takes your `passphrase`, each \
    time. A list gives `next`, which you send as `before` until it is null. Text in an answer may be \
    an agent's: show it only as text.";

const REPLY: Fields = &[
    ("message", "string", "What was done, for a person"),
    ("page", "string?", "The page that shows it"),
];
const CHALLENGE: Fields = &[
    ("challenge", "string", "The SHA-256 of the statement to sign, in base64url"),
    ("rp_id", "string", "The relying party"),
    ("credential_ids", "string[]", "Your passkeys"),
];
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
    vec![route.shown("/reference", |_, _, _| Ok(()), reference).gives(&[
        ("openapi", "string", "The version of OpenAPI"),
        ("info", "object", "About this API"),
        ("security", "object[]", "How a call is authenticated"),
        ("paths", "object", "The operations"),
        ("components", "object", "What they share"),
    ])]
}

pub fn document() -> Value {
    let mut paths = Map::new();
    for route in super::table() {
        let path = paths.entry(&route.path).or_insert(json!({}));
        *path = merged(&*path, json!({ route.method: operation(&route) }));
    }
    let fault =
        json!({ "schema": object(&[&[("error", "string", "The cause, and what to do next")]]) });
    let faults = FAULTS.map(|(status, about)| {
        (status.into(), json!({ "description": about, "content": { "application/json": fault } }))
    });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Assize", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT },
        "security": [{ "operator": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "operator": { "type": "http", "scheme": "bearer" } },
            "responses": Map::from_iter(faults),
            "schemas": Map::from_iter(SHAPES.iter().map(|&(name, parts)| (name.into(), object(parts)))),
        },
    })
}

fn operation(route: &Route) -> Value {
    let content = |schema: Value| json!({ "application/json": { "schema": schema } });
    let done = match route.kind {
        Kind::Plain => content(object(&[route.fields])),
        Kind::Command | Kind::Signed => content(object(&[REPLY, route.fields])),
        Kind::Download => json!({ "application/jsonl": { "schema": { "type": "string" } } }),
    };
    let mut responses = json!({ "200": { "description": "Done", "content": done } });
    if route.kind == Kind::Signed {
        let about = "It waits for a passkey. Post the answer to `/api/assertion`";
        let waits = json!({ "description": about, "content": content(object(&[CHALLENGE])) });
        responses = merged(responses, json!({ "202": waits }));
    }
    let faults = FAULTS.map(|(status, _)| {
        (status.into(), json!({ "$ref": format!("#/components/responses/{status}") }))
    });
    let in_path =
        route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path = in_path
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
    let in_query = inputs(route).filter(|_| route.method == "get").map(|(name, schema, required)| {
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

/// Each field of a route's query or body, with its schema and whether it is required.
fn inputs(route: &Route) -> impl Iterator<Item = (&String, &Value, bool)> {
    let required = route.input.get("required").and_then(Value::as_array);
    let fields = route.input.get("properties").and_then(Value::as_object).into_iter().flatten();
    fields.map(move |(name, schema)| {
        (name, schema, required.is_some_and(|all| all.contains(&json!(name))))
    })
}

fn object(parts: &[Fields]) -> Value {
    let fields = || parts.iter().copied().flatten();
    let properties = fields().map(|&(name, kind, about)| {
        (name.into(), merged(typed(kind), json!({ "description": about })))
    });
    let required = fields().filter(|(_, kind, _)| !kind.ends_with('?')).map(|(name, ..)| name);
    json!({ "type": "object", "properties": Map::from_iter(properties), "required": Vec::from_iter(required) })
}

/// The schema of a type, as [`Fields`] spells it.
fn typed(kind: &str) -> Value {
    if let Some(kind) = kind.strip_suffix('?') {
        json!({ "anyOf": [typed(kind), { "type": "null" }] })
    } else if let Some(kind) = kind.strip_suffix("[]") {
        json!({ "type": "array", "items": typed(kind) })
    } else if kind.starts_with(char::is_uppercase) {
        json!({ "$ref": format!("#/components/schemas/{kind}") })
    } else if kind.contains('|') {
        json!({ "anyOf": Vec::from_iter(kind.split('|').map(typed)) })
    } else {
        json!({ "type": kind })
    }
}

fn reference((): &(), _: &Nothing) -> Page {
    let body = html! {
        div.card.rows { @for route in super::table() { (described(&route)) } }
        section {
            h2 { "Shapes" }
            div.card.rows {
                @for (name, parts) in SHAPES {
                    details { summary { code.grow { (name) } } dl.facts { @for fields in *parts { (listed("", fields)) } } }
                }
            }
        }
    };
    let tools = html! { a.button href="/openapi.json" { "openapi.json" } };
    Page { lead: prose(ABOUT), tools, ..Page::new("API", body) }
}

fn described(route: &Route) -> Markup {
    html! {
        details {
            summary {
                span.grow { code { (route.method.to_uppercase()) " " (route.path) } span.meta { (route.summary) } }
                @if route.kind == Kind::Signed { span.badge.warn { "signed" } }
            }
            dl.facts {
                @for (name, schema, required) in inputs(route) {
                    dt { "Takes " code { (name) } }
                    dd {
                        (prose(schema.get("description").and_then(Value::as_str).unwrap_or_default()))
                        @if required { " Required." }
                    }
                }
                (listed("Gives ", route.fields))
            }
        }
    }
}

fn listed(verb: &str, fields: Fields) -> Markup {
    html! {
        @for (name, kind, about) in fields { dt { (verb) code { (name) } } dd { (prose(about)) " " code.meta { (kind) } } }
    }
}

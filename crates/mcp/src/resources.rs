//! Resources: the rules, and as much of the record as the agent may read.

use std::path::Path;

use assize_record::Floor::{self, *};
use assize_record::Hash;
use assize_record::error::{Error, Result};
use assize_runner::Runner;
use rmcp::model::{Resource, ResourceContents, ResourceTemplate};
use serde_json::{Value, json};

/// The address of one entry.
pub const ENTRY: &str = "assize://ledger/entries/{id}";
const SCHEME: &str = "assize://";
const JSON: &str = "application/json";
const TOML: &str = "application/toml";
const LISTED: usize = 50;

/// Each with its path, its type and what it is.
const RESOURCES: [(&str, &str, &str); 5] = [
    ("constitution", TOML, "The rules and limits that apply here, then the project's own policy"),
    ("floors", JSON, "The thirteen floors: what each checks, and the rules that serve it"),
    ("holds", JSON, "What you proposed that is held, and whether a person has answered"),
    ("ledger/head", JSON, "The ledger's signed checkpoint, and the key that verifies it"),
    ("ledger/entries", JSON, "The newest entries that you may read, in short"),
];

/// The safety gates are code, and nothing here tells how they work.
const FLOORS: [(Floor, &str); 13] = [
    (F1, "A session states its purpose, and nothing is lost without a person"),
    (F2, "The kernel retrieved the evidence, quotes stand in it, and cited claims still stand"),
    (F3, "As many operators have signed as the rule asks for"),
    (F4, "An action is exact and parses, and its targets are known"),
    (F5, "The system, and what lies outside the workspace, is not destroyed"),
    (F6, "People, and the work that they depend on, come to no harm"),
    (F7, "Confidence is never 0 or 1, and is scored"),
    (F8, "An act does real work, and an action that keeps failing cools"),
    (F9, "A record does not claim that its agent is a person or is sentient"),
    (F10, "A record fits the grammar, and only what the kernel captured counts as observed"),
    (F11, "The session is live and the nonce fresh, and credentials stay unread"),
    (F12, "Retrieved text is data, no download runs unread, and no secret flows out"),
    (F13, "An operator can deny and stop, and an agent cannot change its own governance"),
];

pub fn listed() -> Vec<Resource> {
    let resource = |(path, kind, about)| {
        Resource::new(format!("{SCHEME}{path}"), path).with_mime_type(kind).with_description(about)
    };
    RESOURCES.map(resource).into()
}

pub fn template() -> ResourceTemplate {
    let about = "One entry by its id, with the receipts and answers that belong to it";
    ResourceTemplate::new(ENTRY, "ledger/entry").with_mime_type(JSON).with_description(about)
}

/// What stands at `uri`, for sessions in `cwd`. Where nothing does, that is an [`Error::Input`].
pub fn read(runner: &Runner, cwd: &Path, uri: &str) -> Result<Vec<ResourceContents>> {
    let contents = |text: &String, kind| ResourceContents::text(text, uri).with_mime_type(kind);
    let value = match uri.strip_prefix(SCHEME).unwrap_or_default() {
        "constitution" => {
            let constitution = runner.constitution(cwd)?;
            let charter = constitution.charter();
            let texts = [&charter.base].into_iter().chain(&charter.project);
            return Ok(texts.map(|text| contents(text, TOML)).collect());
        }
        "floors" => floors(runner, cwd)?,
        "holds" => json!({ "holds": runner.own_holds()? }),
        "ledger/head" => json!(runner.api.head()?),
        "ledger/entries" => json!({ "entries": runner.kernel().scope()?.log(LISTED)? }),
        path => {
            let unknown = || Error::Input("there is no such resource; list them".into());
            let scope = runner.kernel().scope()?;
            json!(scope.show(path.strip_prefix("ledger/entries/").ok_or_else(unknown)?)?)
        }
    };
    Ok(vec![contents(&value.to_string(), JSON)])
}

/// The ids that begin with `start`, the newest first: of entries for `id`, of holds for `hold_id`.
pub fn ids(runner: &Runner, argument: &str, start: &str) -> Result<Vec<String>> {
    let ids: Vec<Hash> = match argument {
        "id" => runner.kernel().scope()?.log(LISTED)?.iter().map(|line| line.id).collect(),
        "hold_id" => runner.own_holds()?.iter().rev().map(|hold| hold.id).collect(),
        _ => Vec::new(),
    };
    Ok(ids.iter().map(Hash::to_string).filter(|id| id.starts_with(start)).take(LISTED).collect())
}

fn floors(runner: &Runner, cwd: &Path) -> Result<Value> {
    let constitution = runner.constitution(cwd)?;
    let describe = |(floor, checks): (Floor, &str)| {
        let rules = constitution.rules().iter().filter(|rule| rule.floor == floor);
        let rules = rules.map(|rule| json!({ "id": rule.id, "verdict": rule.verdict }));
        json!({ "floor": floor, "name": floor.name(), "checks": checks, "rules": Vec::from_iter(rules) })
    };
    Ok(json!({ "constitution_hash": constitution.hash(), "floors": FLOORS.map(describe) }))
}

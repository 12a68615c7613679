//! The net changes of a session or an action, and taking them back.

use std::path::PathBuf;

use assize_kernel::Filed;
use assize_record::body::Receipt;
use assize_record::{Hash, text};
use assize_runner::{Runner, UndoPlan, Undoable};
use maud::html;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::portal::error::{ApiError, Result};
use crate::portal::html::*;
use crate::portal::route::{ApiCall, Reply, Route};
use crate::render;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Which {
    /// One action, by its id.
    action: Option<String>,
    /// Or all of one session.
    session: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Undoing {
    /// One action, by its id.
    action: Option<String>,
    /// Or all of one session.
    session: Option<String>,
    /// Only these files, as its diff names them. By default all.
    paths: Option<Vec<PathBuf>>,
    /// The digest of the plan. Without it nothing is undone, and the answer is the plan.
    seen: Option<Hash>,
}

#[derive(Serialize, JsonSchema)]
struct NetDiff {
    /// A unified diff.
    diff: String,
    /// It is one action, and an undo of it is in effect.
    undone: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Undone {
    Planned {
        /// The plan, as lines for a person.
        confirm: Vec<String>,
        /// What it would revert, and what it cannot.
        plan: Box<UndoPlan>,
        /// The plan's digest.
        seen: Hash,
    },
    Done {
        /// What the undo did, for each workspace.
        #[schemars(with = "Vec<Map<String, Value>>")]
        receipts: Vec<Filed<Receipt>>,
    },
}

pub fn routes() -> Vec<Route> {
    let load = |runner: &mut Runner, _: &ApiCall, which: &Which| {
        let (diff, journal) = (runner.diff_of(which.one()?)?, runner.journal());
        let undone = which.action.as_ref().map(|id| journal.is_undone(journal.action_id(id)?));
        Ok(NetDiff { diff, undone: undone.transpose()?.unwrap_or_default() })
    };
    vec![
        Route::view("/changes", "The net diff of an action or a session", load, page),
        Route::command("/undo", "Plan an undo or, with the plan's digest, carry it out", take_back),
    ]
}

impl Which {
    fn one(&self) -> Result<Undoable<'_>> {
        match (&self.action, &self.session) {
            (Some(action), None) => Ok(Undoable::Action(action)),
            (None, Some(session)) => Ok(Undoable::Session(session)),
            _ => Err(ApiError::input("give either `action` or `session`")),
        }
    }
}

fn take_back(runner: &mut Runner, call: &ApiCall, input: Undoing) -> Result<Reply<Undone>> {
    let which = Which { action: input.action, session: input.session };
    if input.paths.as_ref().is_some_and(Vec::is_empty) {
        return Err(ApiError::input("choose at least one file"));
    }
    let paths = input.paths.unwrap_or_default();
    let Some(seen) = input.seen else {
        let (plan, seen) = runner.propose_undo(which.one()?, &paths)?;
        let question = format!("Undo {}?", count(plan.actions.len(), "action"));
        let planned = Undone::Planned { confirm: account(&plan), plan: plan.into(), seen };
        return Ok(Reply::new(question).with(planned));
    };
    let (plan, receipts) = runner.undo_as(&call.visit.operator, (which.one()?, &paths), seen)?;
    let outcome = render::undo_outcome(&plan);
    let page = receipts.last().map_or("/".into(), |receipt| format!("/entries/{}", receipt.id));
    let reply = Reply::new(format!("{outcome} This too can be undone.")).page(page);
    Ok(reply.with(Undone::Done { receipts }))
}

/// The cautions come first, so that a long list cannot hide them.
fn account(plan: &UndoPlan) -> Vec<String> {
    let doubts = plan.doubts.iter().map(|doubt| format!("Caution: {doubt}."));
    let cautions = doubts.chain(render::undo_caution(plan).map(String::from));
    let lines = cautions.chain(render::undo_plan(plan));
    lines.map(|line| text::line(line.trim_start()).into()).collect()
}

fn page(NetDiff { diff: text, undone }: &NetDiff, which: &Which) -> Page {
    let body = match text.is_empty() {
        true => empty(
            "No net change",
            html! { "All that it changed is undone, or it changed that back itself." },
        ),
        false => html! {
            @if *undone { p.notice.info { "It has been undone, in whole or in part." } }
            details.card {
                summary { strong.grow { "Undo only some files" } }
                form.stack method="post" action="/api/undo" data-list="paths" {
                    @if let Some(session) = &which.session { (hidden("session", session)) }
                    @if let Some(action) = &which.action { (hidden("action", action)) }
                    @for name in files_in(text) { label.choice { input type="checkbox" name="paths" value=(name); code { (line(name)) } } }
                    div.buttons { button { "Undo these…" } }
                }
            }
            (diff(text))
        },
    };
    let tools = html! {
        @if let Some(session) = &which.session {
            a.button href=(href("/timeline", [("session", session)])) { "Its actions" }
            @if !text.is_empty() { (undo("session", session, "Undo the session…")) }
        }
        @if let Some(action) = which.action.as_ref().filter(|_| !text.is_empty()) { (undo("action", action, "Undo…")) }
    };
    let lead = html! { "What was changed, from before the first action to after the last, less what is undone." };
    Page { lead, tools, section: Some("/timeline"), ..Page::new("Changes", body) }
}

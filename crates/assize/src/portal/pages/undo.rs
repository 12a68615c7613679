//! The net changes of a session or an action, and taking them back.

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
    /// The digest of the plan. Without it nothing is undone, and the answer is the plan.
    seen: Option<Hash>,
}

#[derive(Serialize, JsonSchema)]
struct NetDiff {
    /// A unified diff.
    diff: String,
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
        Ok(NetDiff { diff: runner.diff_of(which.one()?)? })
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
    let Some(seen) = input.seen else {
        let (plan, seen) = runner.propose_undo(which.one()?)?;
        let question = format!("Undo {}?", count(plan.actions.len(), "action"));
        let planned = Undone::Planned { confirm: account(&plan), plan: plan.into(), seen };
        return Ok(Reply::new(question).with(planned));
    };
    let (plan, receipts) = runner.undo_as(&call.visit.operator, which.one()?, seen)?;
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

fn page(NetDiff { diff: text }: &NetDiff, which: &Which) -> Page {
    let body = match text.is_empty() {
        true => empty("No net change", html! { "All that it changed, it changed back." }),
        false => diff(text),
    };
    let tools = html! {
        @if let Some(session) = &which.session {
            a.button href=(href("/timeline", [("session", session)])) { "Its actions" }
            (undo("session", session, "Undo the session…"))
        }
        @if let Some(action) = &which.action { (undo("action", action, "Undo…")) }
    };
    let lead = html! { "What was changed, from before the first action to after the last." };
    Page { lead, tools, section: Some("/timeline"), ..Page::new("Changes", body) }
}

//! Putting a question to the configured model, and following its three passes.

use assize_reason::acts::ActDecision;
use assize_reason::sources::open_library;
use assize_record::error::Error;
use assize_remote::ModelSettings;
use assize_runner::Runner;
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::Deserialize;

use super::act;
use crate::portal::error::{ApiError, Result};
use crate::portal::html::*;
use crate::portal::jobs::{self, Job, Outcome, Started, Task};
use crate::portal::route::{ApiCall, Nothing, Reply, Route};

/// Each pass as the kernel announces it, and what it is.
const PASSES: [(&str, &str, &str); 3] = [
    ("framing the question", "Frame", "The model sets its standards before it sees any evidence."),
    ("retrieving evidence", "Retrieve", "The kernel looks up each sub-question."),
    (
        "weighing the evidence",
        "Weigh",
        "The model quotes the evidence, and the gate checks its work.",
    ),
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Asking {
    /// A question that yes or no can answer.
    question: String,
    /// The folder whose receipts count as evidence. By default the server's.
    workspace: Option<String>,
}

pub fn routes() -> Vec<Route> {
    let route = Route::command("/ask", "Put a question to the model", ask);
    vec![route.shown("/ask", load, page)]
}

fn load(runner: &mut Runner, _: &ApiCall, _: &Nothing) -> Result<usize> {
    Ok(open_library(runner.kernel())?.documents().map_err(Error::from)?.len())
}

fn ask(runner: &mut Runner, call: &ApiCall, input: Asking) -> Result<Reply<Started>> {
    let Asking { question, workspace } = input;
    jobs::check_room(call)?;
    let cwd = workspace.map_or_else(crate::console::cwd, |path| Ok(path.into()));
    let (caller, subject) =
        (runner.kernel().caller(cwd.map_err(ApiError::input)?)?, question.clone());
    Ok(jobs::start(call, "Asked.", (Task::Ask, &subject), move |runner, encoder| {
        let (kernel, model) = (runner.kernel_mut(), ModelSettings::default());
        let decision = assize_reason::acts::ask(kernel, &caller, &question, model, encoder)?;
        Ok(Outcome::Asked(decision.into()))
    }))
}

fn page(documents: &usize, _: &Nothing) -> Page {
    let body = html! {
        form.card.stack method="post" action="/api/ask" {
            label { "Question" textarea name="question" rows="3" required placeholder="Can the orders_old table be dropped?" {} }
            div.spread {
                span.meta.grow {
                    @match documents {
                        0 => (prose("No documents yet. Add evidence with `assize ingest PATH`.")),
                        some => { "The evidence includes " (count(*some, "document")) "." }
                    }
                }
                button.primary { "Ask" }
            }
        }
        section { h2 { "How it is answered" } (steps(|_| "ahead")) }
    };
    let lead = prose(
        "The model named by `ASSIZE_MODEL`, or in `config.toml`, answers. The gate decides whether that commits.",
    );
    Page { lead, ..Page::new("Ask", body) }
}

fn steps(state: impl Fn(usize) -> &'static str) -> Markup {
    html! {
        ol.passes {
            @for (at, (_, name, about)) in PASSES.iter().enumerate() {
                li.card.(state(at)) aria-current=[(state(at) == "busy").then_some("step")] {
                    div.spread { span.number { (at + 1) } strong.grow { (name) } }
                    p.meta { (about) }
                }
            }
        }
    }
}

pub fn passes(job: &Job) -> Markup {
    let reached = PASSES.iter().rposition(|(stage, ..)| job.stages.contains(stage));
    let committed = matches!(&job.result, Some(Outcome::Asked(it)) if it.conclusion.is_some());
    let state = |at: usize| match reached {
        Some(now) if at < now || committed => "done",
        Some(now) if at == now && job.running => "busy",
        Some(now) if at == now => "stopped",
        _ => "ahead",
    };
    html! {
        h2.question { (line(&job.subject)) }
        (steps(state))
        @if job.running { p.notice.busy.sentence role="status" { (job.stages.last().unwrap_or(&"getting ready")) "…" } }
    }
}

pub fn result(decision: &ActDecision) -> Markup {
    html! {
        article.card {
            @match &decision.conclusion {
                Some(found) => {
                    div.spread { h3.grow { (line(&found.outcome.answer)) } (act::result(found.holds)) }
                    p { a.button.primary href={ "/entries/" (decision.id) } { "Read the act" } }
                }
                None => { p { (verdict(decision.verdict)) " It did not commit." } (reasons(&decision.reasons)) }
            }
            @if let Some(hold) = decision.hold_id { p { a.button.primary href={ "/holds/" (hold) } { "Review it" } } }
            @for fault in &decision.faults { p.meta { "A search failed: " (line(fault)) } }
        }
    }
}

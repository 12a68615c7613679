//! Putting a question to the configured model, and following its three passes.

use std::collections::BTreeSet;

use assize_reason::acts::{ActDecision, Reasoner};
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
    /// The question.
    question: String,
    /// The folder whose documents and receipts are the evidence. By default the server's.
    workspace: Option<String>,
}

pub fn routes() -> Vec<Route> {
    let route = Route::command("/ask", "Put a question to the model", ask);
    let questions =
        |_: &mut Runner, call: &ApiCall, _: &Nothing| Ok(Questions { jobs: jobs::questions(call) });
    vec![
        route.shown("/ask", load, page),
        Route::data("/jobs", "The questions that are running or have lately ended", questions),
    ]
}

#[derive(serde::Serialize, JsonSchema)]
struct Questions {
    /// The newest first.
    jobs: Vec<Job>,
}

/// What can be asked about, and what has been.
struct Asked {
    here: String,
    documents: usize,
    /// The other projects that have documents.
    projects: BTreeSet<String>,
    jobs: Vec<Job>,
}

fn load(runner: &mut Runner, call: &ApiCall, _: &Nothing) -> Result<Asked> {
    let cwd = crate::console::cwd().map_err(ApiError::input)?;
    let documents = |cwd| open_library(runner.kernel(), cwd)?.documents().map_err(Error::from);
    let here = assize_runner::project_of(runner.machine(), &cwd)?.unwrap_or_default();
    let projects =
        documents(None)?.into_iter().flat_map(|it| it.projects).filter(|it| *it != here).collect();
    Ok(Asked {
        here: cwd.to_string_lossy().into(),
        documents: documents(Some(&cwd))?.len(),
        projects,
        jobs: jobs::questions(call),
    })
}

fn cancel_button(job: &Job) -> Markup {
    html! { @if job.running { form method="post" action={ "/api/jobs/" (job.id) "/cancel" } { button { "Cancel" } } } }
}

fn ask(runner: &mut Runner, call: &ApiCall, input: Asking) -> Result<Reply<Started>> {
    let Asking { question, workspace } = input;
    jobs::check_room(call)?;
    let cwd = workspace.map_or_else(crate::console::cwd, |path| Ok(path.into()));
    let (caller, subject) =
        (runner.kernel().caller(cwd.map_err(ApiError::input)?)?, question.clone());
    Ok(jobs::start(call, "Asked.", (Task::Ask, &subject), move |runner, encoder, cancel| {
        let decision = Reasoner { runner, caller: &caller, encoder, cancel }
            .ask(&question, ModelSettings::default())?;
        Ok(Outcome::Asked(decision.into()))
    }))
}

fn page(Asked { here, documents, projects, jobs }: &Asked, _: &Nothing) -> Page {
    let body = html! {
        form.card.stack method="post" action="/api/ask" {
            label { "Question" textarea name="question" rows="3" required placeholder="Can the orders_old table be dropped?" {} }
            @if !projects.is_empty() {
                label { "Project" select name="workspace" { @for path in [here].into_iter().chain(projects) { option value=(path) { (assize_record::text::line(path)) } } } }
            }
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
        @if !jobs.is_empty() {
            section {
                h2 { "Questions" }
                ul.card.rows {
                    @for job in jobs {
                        li.spread {
                            a.grow href={ "/jobs/" (job.id) } { (line(&job.subject)) }
                            @if job.running { (badge("info", "running")) }
                            (cancel_button(job))
                        }
                    }
                }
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
        div.spread { h2.question.grow { (line(&job.subject)) } (cancel_button(job)) }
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
            @for fault in &decision.faults { p.meta { (line(fault)) } }
        }
    }
}

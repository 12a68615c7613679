//! Work that takes longer than a page may: a question, a check of the record, an approved action.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Mutex;

use assize_audit::replay::Audit;
use assize_reason::acts::ActDecision;
use assize_reason::encoder::{LazyEncoder, Progress};
use assize_record::{Hash, Timestamp, lock};
use assize_runner::{Cancel, Decision, Runner};
use axum::http::StatusCode;
use maud::html;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::error::{ApiError, Result};
use super::html::{Page, line, prose, reasons, verdict};
use super::pages::{ask, constitution, verify};
use super::route::{ApiCall, Nothing, Reply, Route};

/// Jobs that are remembered, and that may run at once.
const KEPT: usize = 64;
const RUNNING: usize = 4;

/// The latest jobs of this server, newest first.
#[derive(Default)]
pub struct Jobs(Mutex<VecDeque<Job>>);

#[derive(Clone, Serialize, JsonSchema)]
pub struct Job {
    pub id: String,
    pub task: Task,
    /// What it is about.
    pub subject: String,
    pub running: bool,
    /// The stages that have begun.
    pub stages: Vec<&'static str>,
    /// Once it has ended, what `assize ask`, `replay` or `check` gives with `--json`.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub result: Option<Outcome>,
    /// Why it failed.
    pub error: Option<String>,
    #[serde(skip)]
    cancel: Cancel,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Ask,
    Verify,
    Trial,
    Run,
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Outcome {
    Asked(Box<ActDecision>),
    Verified(Audit),
    Tried(constitution::Trial),
    Ran(Decision),
}

#[derive(Serialize, JsonSchema)]
pub struct Started {
    /// The job to follow at `/api/jobs/{id}`.
    job: String,
}

pub fn routes() -> Vec<Route> {
    let load = |_: &mut Runner, call: &ApiCall, _: &Nothing| {
        let job = lock(&call.portal.jobs.0).iter().find(|job| job.id == call.id).cloned();
        let gone = "this server no longer has that job; the timeline has all that it sealed";
        job.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, gone))
    };
    let cancel = |_: &mut Runner, call: &ApiCall, _: Nothing| {
        let job = questions(call).into_iter().find(|job| job.id == call.id && job.running);
        job.ok_or_else(|| ApiError::input("no question with that id is running"))?.cancel.cancel();
        Ok(Reply::new("Cancelled."))
    };
    vec![
        Route::view("/jobs/{id}", "How far a job has come", load, page),
        Route::command("/jobs/{id}/cancel", "Cancel a question that is running", cancel),
    ]
}

/// The questions that this server remembers, the newest first.
pub fn questions(call: &ApiCall) -> Vec<Job> {
    lock(&call.portal.jobs.0).iter().filter(|job| job.task == Task::Ask).cloned().collect()
}

/// Refuses more work while enough is under way.
pub fn check_room(call: &ApiCall) -> Result<()> {
    if lock(&call.portal.jobs.0).iter().filter(|job| job.running).count() < RUNNING {
        return Ok(());
    }
    let fault = format!("{RUNNING} jobs are running; wait for one to end");
    Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, fault))
}

/// Starts `work`, and leads to the page that follows it.
pub fn start(
    call: &ApiCall,
    message: &str,
    (task, subject): (Task, &str),
    work: impl FnOnce(&mut Runner, &LazyEncoder, &Cancel) -> Result<Outcome> + Send + 'static,
) -> Reply<Started> {
    let mut jobs = lock(&call.portal.jobs.0);
    let id =
        Hash::of(format!("{} {:?}", Timestamp::now(), jobs.front().map(|job| &job.id))).short();
    let (subject, stages, result, error) = (subject.into(), Vec::new(), None, None);
    let cancel = Cancel::default();
    jobs.push_front(Job {
        id: id.clone(),
        task,
        subject,
        running: true,
        stages,
        result,
        error,
        cancel: cancel.clone(),
    });
    if let Some(oldest) = jobs.iter().rposition(|job| !job.running).filter(|_| jobs.len() > KEPT) {
        jobs.remove(oldest);
    }
    let call = ApiCall { id: id.clone(), ..call.clone() };
    tokio::spawn(async move {
        let done = call.runner(move |runner, call| {
            let call = call.clone();
            let watcher = Rc::new(move |progress| update(&call, |job| job.hear(progress)));
            let encoder = LazyEncoder::of(runner.machine(), watcher);
            work(runner, &encoder, &cancel)
        });
        let done = done.await;
        update(&call, |job| {
            job.running = false;
            match done {
                Ok(outcome) => job.result = Some(outcome),
                Err(fault) => job.error = Some(fault.message),
            }
        });
    });
    Reply::new(message).page(format!("/jobs/{id}")).with(Started { job: id })
}

fn update(call: &ApiCall, change: impl FnOnce(&mut Job)) {
    if let Some(job) = lock(&call.portal.jobs.0).iter_mut().find(|job| job.id == call.id) {
        change(job);
    }
}

impl Job {
    fn hear(&mut self, progress: Progress) {
        let stage = match progress {
            Progress::Download(_) => "downloading a model",
            Progress::Ingest(_) => "reading documents",
            Progress::Pass(pass) => pass,
        };
        if self.stages.last() != Some(&stage) {
            self.stages.push(stage);
        }
    }
}

fn page(job: &Job, _: &Nothing) -> Page {
    let (title, section, doing) = match job.task {
        Task::Ask => ("A question", "/ask", None),
        Task::Verify => ("Checking the record", "/verify", Some("Going through every entry…")),
        Task::Trial => ("A draft's effect", "/constitution", Some("Judging past proposals again…")),
        Task::Run => ("An approved action", "/", Some("It is running…")),
    };
    let body = html! {
        @match job.task {
            Task::Ask => (ask::passes(job)),
            Task::Run => pre.exact { (line(&job.subject)) },
            Task::Verify | Task::Trial => {}
        }
        @if let (true, Some(doing)) = (job.running, doing) { p.notice.busy role="status" { (doing) } }
        @if let Some(error) = &job.error { p.notice.bad role="alert" { (prose(error)) } }
        @match &job.result {
            Some(Outcome::Asked(decision)) => (ask::result(decision)),
            Some(Outcome::Verified(audit)) => (verify::result(audit)),
            Some(Outcome::Tried(trial)) => (constitution::result(trial)),
            Some(Outcome::Ran(decision)) => {
                p { (verdict(decision.verdict)) }
                (reasons(&decision.reasons))
                p { a.button data-follow href={ "/entries/" (decision.id) } { "See what it did" } }
            }
            None => {}
        }
    };
    Page { section: Some(section), live: job.running.then_some("job"), ..Page::new(title, body) }
}

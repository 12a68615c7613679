//! `ingest`, `ask`, `act` and `recheck`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use assize_kernel::{Caller, Kernel, read_text};
use assize_reason::acts::{ActDecision, Briefing, Reasoner};
use assize_reason::recheck::{Checked, Extent};

use assize_reason::sources::{Intake, open_library};
use assize_record::act::{Completion, Framing};
use assize_record::{Ground, Verdict};
use assize_remote::ModelSettings;
use assize_runner::{Cancel, Runner, open_kernel};
use serde_json::json;

use super::args::{Act, Pass};
use super::progress;
use crate::console::{Console, Result, cwd, status_of};
use crate::render;

const NO_DOCUMENTS: &str = "No documents yet. Add some with `assize ingest PATH`.";

pub fn ingest(console: &Console, paths: &[PathBuf], all: bool) -> Result<ExitCode> {
    let kernel = open_kernel()?;
    let encoder = progress::encoder(kernel.machine());
    let intake = assize_reason::sources::ingest(&kernel, (&cwd()?, all), paths, &encoder)?;
    let Intake { ingested: done, rechecked } = &intake;
    let (faults, others): (Vec<_>, Vec<_>) = done.skipped.iter().partition(|skipped| skipped.fault);
    console.result(&intake, || {
        let (added, updated, unchanged, removed) =
            (done.added, done.updated, done.unchanged, done.removed);
        let counts =
            format!("{added} added, {updated} updated, {unchanged} unchanged, {removed} removed");
        let faults = faults.iter().map(|fault| format!("Not read: {}: {}", fault.path, fault.why));
        let claims = rechecked.iter().map(|it| format!("The claim {}.", it.summary));
        faults.chain([format!("{counts}, {} passed over.", others.len())]).chain(claims).collect()
    })?;
    Ok(status_of(faults.is_empty()))
}

pub fn documents(console: &Console, all: bool) -> Result {
    let documents = open_library(&open_kernel()?, Some(&*cwd()?).filter(|_| !all))?.documents()?;
    console.result(&json!({ "documents": documents }), || {
        let lines = documents.iter().map(|one| {
            let gone = if one.served { "" } else { ", gone" };
            let whose = if one.projects.is_empty() { ", for all projects" } else { "" };
            format!(
                "{}  {}{whose}{gone}",
                one.path.display(),
                render::count(one.passages, "passage")
            )
        });
        render::list(lines, NO_DOCUMENTS)
    })
}

pub fn remove_documents(console: &Console, paths: &[PathBuf], all: bool) -> Result {
    let (kernel, cwd) = (open_kernel()?, cwd()?);
    let removed = open_library(&kernel, Some(&*cwd).filter(|_| !all))?
        .remove(&Vec::from_iter(paths.iter().map(|it| cwd.join(it))))?;
    console.result(&json!({ "removed": removed }), || match removed {
        0 => vec!["No document lies there. `assize ingest --list` lists them.".into()],
        _ => vec![format!("Removed {}.", render::count(removed, "document"))],
    })
}

pub fn ask(console: &Console, question: &str, choice: ModelSettings) -> Result<ExitCode> {
    let (mut runner, caller) = enter()?;
    let (encoder, cancel) = (&progress::encoder(runner.machine()), &Cancel::default());
    let decision =
        Reasoner { runner: &mut runner, caller: &caller, encoder, cancel }.ask(question, choice)?;
    let status = report(console, runner.kernel(), &decision)?;
    if decision.verdict == Verdict::Sabar && !console.json {
        let next =
            "The model was told that, and did not mend it. Ask again, or try a larger model.";
        console.tell(&[next.into()]);
    }
    let is_settled = decision.conclusion.is_some_and(|it| it.holds.is_some());
    if !is_settled
        && !console.json
        && open_library(runner.kernel(), Some(&caller.cwd))?.is_empty()?
    {
        console.tell(&[NO_DOCUMENTS.into()]);
    }
    Ok(status)
}

pub fn act(console: &Console, command: Act) -> Result<ExitCode> {
    let (turn, file) = match command {
        Act::Schema { pass } => {
            let schema = match pass {
                Pass::Framing => Framing::schema(),
                Pass::Completion => Completion::schema(),
            };
            console.document(&schema, &format!("{schema:#}\n"))?;
            return Ok(ExitCode::SUCCESS);
        }
        Act::Frame { file } => (None, file),
        Act::Submit { turn, file } => (Some(turn), file),
    };
    let file = if file == Path::new("-") { "/dev/stdin".into() } else { file };
    let json = read_text(&file)?;
    let (mut runner, caller) = enter()?;
    let (encoder, cancel) = (&progress::encoder(runner.machine()), &Cancel::default());
    let mut reasoner = Reasoner { runner: &mut runner, caller: &caller, encoder, cancel };
    let decision = match turn {
        None => reasoner.frame(&json)?,
        Some(turn) => reasoner.submit(&turn, &json)?,
    };
    report(console, runner.kernel(), &decision)
}

pub fn recheck(console: &Console, extent: Extent) -> Result<ExitCode> {
    let (mut runner, caller) = enter()?;
    let found =
        assize_reason::recheck::recheck(&mut runner, (&caller, &Cancel::default()), extent)?;
    console.result(&found, || {
        let listed = |claims: &[Checked], is_stale: bool| {
            let lines = claims.iter().flat_map(|Checked { claim, question, why }| {
                let id = Ground::short(claim);
                let impact = is_stale.then(|| format!("  What rests on it: assize impact '{id}'"));
                let why = (!why.is_empty()).then(|| format!("  {why}"));
                [format!("{id}  {question}")].into_iter().chain(why).chain(impact)
            });
            render::indent(lines)
        };
        let mut lines = render::sections([
            ("Stale:", listed(&found.stale, true)),
            ("Standing again:", listed(&found.lifted, false)),
            ("Not checked:", listed(&found.unchecked, false)),
        ]);
        lines.push(format!(
            "Checked {}: {} stale.",
            render::count(found.checked, "claim"),
            found.stale.len()
        ));
        lines
    })?;
    Ok(status_of(found.stale.is_empty() && found.unchecked.is_empty()))
}

fn enter() -> Result<(Runner, Caller)> {
    let runner = Runner::open()?;
    let caller = runner.kernel().caller(cwd()?)?;
    Ok((runner, caller))
}

fn report(console: &Console, kernel: &Kernel, decision: &ActDecision) -> Result<ExitCode> {
    let mut lines =
        render::verdict(decision.verdict, decision.id, &decision.reasons, decision.hold_id);
    lines.extend(decision.briefing.iter().flat_map(briefing));
    if decision.conclusion.is_some()
        && let Some(act) = kernel.show(&decision.id.to_string())?.act
    {
        lines.extend(render::reasoning(&act.body.reasoning));
        lines.extend(render::history(&act.body));
    }
    lines.extend(decision.faults.iter().cloned());
    console.result(decision, || lines)?;
    Ok(status_of(decision.verdict == Verdict::Seal))
}

fn briefing(briefing: &Briefing) -> Vec<String> {
    let mut lines = vec![format!("It is {}.", briefing.situation.utc)];
    lines.extend(briefing.situation.lessons.iter().map(|lesson| format!("Lesson: {lesson}")));
    for earlier in briefing.priors.iter().chain(&briefing.thread) {
        lines.push(format!("Earlier act {}: {}", earlier.id.short(), earlier.question));
        lines.extend(render::quoted(&earlier.conjunction_prose));
        lines.extend(earlier.ranking.map(|ranking| format!("  {ranking}")));
    }
    lines.extend(render::signals(&briefing.signals));
    if briefing.signals.is_empty() {
        lines.push("No evidence was found. `assize ingest PATH` adds documents.".into());
    }
    lines.push(format!("Complete it with: assize act submit {} FILE", briefing.turn.short()));
    lines
}

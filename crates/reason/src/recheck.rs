//! `assize recheck`: every standing claim against its sources, pages and probes included.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use assize_evidence::Web;
use assize_gate::probe_still_shows;
use assize_graph::Node;
use assize_kernel::{Caller, Filed};
use assize_ledger::ERASED;
use assize_record::act::{Act, Cited, Ran, SubQuestion};
use assize_record::error::Result;
use assize_record::{Standing, text};
use assize_runner::{Cancel, Runner, Source, Sources, project_of, seal_recheck};
use serde::Serialize;

use crate::acts::run_probe;
use crate::sources::web_settings;

/// Which claims to check, and how far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    /// Those of every project.
    pub all: bool,
    /// Run no probe and fetch no page.
    pub files_only: bool,
}

/// What a recheck found.
#[derive(Debug, Default, Serialize)]
pub struct Rechecked {
    /// How many claims were checked.
    pub checked: usize,
    /// Those that are stale.
    pub stale: Vec<Checked>,
    /// Those that were stale, and stand again.
    pub lifted: Vec<Checked>,
    /// Those whose page or probe could not be had. They stand as they did.
    pub unchecked: Vec<Checked>,
}

/// One claim.
#[derive(Debug, Serialize)]
pub struct Checked {
    /// Its whole id.
    pub claim: String,
    /// Its act's question.
    pub question: String,
    /// What was found.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub why: String,
}

/// What a probe showed this time: and its run. Or why it did not run.
type Shown = Result<(String, Ran), String>;

/// Checks the claims of the caller's project that nothing has defeated or superseded, and seals each
/// change. A probe runs once however many claims it is behind.
pub fn recheck(
    runner: &mut Runner,
    (caller, cancel): (&Caller, &Cancel),
    extent: Extent,
) -> Result<Rechecked> {
    let project = project_of(runner.machine(), &caller.cwd)?.filter(|_| !extent.all);
    let is_here = |act: &Act| {
        let own = act.project.as_deref().zip(project.as_deref());
        own.is_none_or(|(own, here)| {
            Path::new(own).starts_with(here) || Path::new(here).starts_with(own)
        })
    };
    let mut claims = Vec::<(Filed<Act>, Node)>::new();
    for node in runner.journal().with_graph(|index| index.nodes("ORDER BY seq", []))? {
        let act = runner.journal().act_of(&node)?;
        claims.extend(is_here(&act.body).then_some((act, node)));
    }
    let each = || {
        claims.iter().flat_map(|(act, node)| {
            let asked = act.body.reasoning.framing.logic.sub_questions.iter().zip(&node.claims);
            let is_open = |standing| !matches!(standing, Standing::Defeated | Standing::Superseded);
            let asked =
                asked.filter(move |(sub, claim)| is_open(claim.standing()) && sub.prompt != ERASED);
            asked.map(move |(sub, claim)| (act, sub, claim.standing() == Standing::Stale))
        })
    };

    // Probes come first, since one may change a file.
    let mut shown = HashMap::<(&str, &Path), Shown>::new();
    for (act, sub, _) in each().filter(|_| !extent.files_only) {
        let Some(probe) = probe_of(&act.body, sub) else { continue };
        if let Entry::Vacant(place) = shown.entry(probe) {
            let (command, cwd) = probe;
            let is_ours = cwd.is_dir()
                && act.body.node.is_none_or(|it| Some(it) == runner.kernel().ledger().node());
            let there = Caller { cwd: cwd.into(), ..caller.clone() };
            let ran = is_ours.then(|| run_probe(runner, (&there, cancel), command)).transpose()?;
            let ran =
                ran.unwrap_or_else(|| Err(format!("its folder {} is not here", cwd.display())));
            place.insert(ran.map(|(shown, ran)| (shown.text, ran)));
        }
    }

    let (kernel, mut report) = (runner.kernel(), Rechecked::default());
    let web = Web::new(&web_settings(kernel.machine())?, &kernel.machine().env)?;
    let (mut sources, mut pages) = (Sources::new(kernel), HashMap::new());
    for (act, sub, was_stale) in each() {
        let (reasoning, mut missed) = (&act.body.reasoning, None);
        let mut page = |cited: &Cited| {
            let fetch = || {
                web.fetch(&cited.source)
                    .map(|it| Source::Changed(it.into()))
                    .map_err(|it| it.to_string())
            };
            match is_page(cited).then(|| {
                (!extent.files_only)
                    .then(|| pages.entry(cited.source.clone()).or_insert_with(fetch).clone())
            }) {
                Some(Some(Ok(now))) => return now,
                Some(Some(Err(fault))) if fault.contains("404") || fault.contains("410") => {
                    return Source::Gone(fault);
                }
                Some(Some(Err(fault))) => {
                    missed = Some(format!("{} was not fetched: {fault}", cited.source))
                }
                Some(None) => missed = Some(String::new()),
                None => {}
            }
            Source::Unchanged
        };
        let Some(mut fault) = sources.fault(act, sub, &mut page)? else { continue };
        let mut action = None;
        match probe_of(&act.body, sub).map(|probe| shown.get(&probe)) {
            Some(Some(Ok((output, Ran { status, action: ran })))) => {
                let then = reasoning.quoted(&sub.id).find_map(|(cited, _)| cited.origin.ran);
                let now = (output.as_str(), then.is_some_and(|it| it.status == *status));
                if !reasoning
                    .completion
                    .finding(&sub.id)
                    .is_some_and(|it| probe_still_shows(sub, it, now))
                {
                    let last = text::clip(output.lines().next_back().unwrap_or_default(), 200);
                    fault = Some(format!(
                        "its probe no longer gives its result for `{}`. It ended with status {status} and \"{last}\"",
                        sub.standard
                    ));
                }
                action = Some(*ran);
            }
            Some(Some(Err(why))) => missed = Some(format!("its probe did not run: {why}")),
            Some(None) => missed = Some(String::new()),
            None => {}
        }
        let question = reasoning.framing.logic.question.clone();
        let checked = |why: String| Checked {
            claim: format!("{}#{}", act.id, sub.id),
            question: question.clone(),
            why,
        };
        report.checked += usize::from(fault.is_some() || missed.is_none());
        match (&fault, missed) {
            (None, Some(why)) => {
                report.stale.extend(
                    was_stale.then(|| checked("it was stale, and was not checked again".into())),
                );
                report.unchecked.extend((!why.is_empty()).then(|| checked(why)));
                continue;
            }
            (Some(why), _) => report.stale.push(checked(why.clone())),
            (None, None) => report.lifted.extend(was_stale.then(|| checked(String::new()))),
        }
        seal_recheck(kernel, (act, &sub.id), fault, action)?;
    }
    Ok(report)
}

/// The probe that a finding quotes, and the folder in which it ran.
fn probe_of<'a>(act: &'a Act, sub: &'a SubQuestion) -> Option<(&'a str, &'a Path)> {
    let is_quoted = act.reasoning.quoted(&sub.id).any(|(cited, _)| cited.origin.ran.is_some());
    Some((sub.probe.as_deref().filter(|_| is_quoted)?, Path::new(act.cwd.as_deref()?)))
}

/// Whether a signal is of a page itself, and not of what a search engine said of it.
fn is_page(cited: &Cited) -> bool {
    cited.source.starts_with("http")
        && !["search result", "abstract"].contains(&cited.place.as_str())
}

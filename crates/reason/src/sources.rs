//! The kernel's own evidence: ingested documents, the web, and the agent's receipts.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use assize_encoder::Encoder;
use assize_evidence::{Encode, Guard, Ingested, Library, Passage, Web, WebSettings};
use assize_kernel::{Caller, Filed, Journal, Kernel, Machine, Mask, Tag};
use assize_record::act::{Origin, Recheck, Signal};
use assize_record::body::{Judgment, Receipt};
use assize_record::error::Result;
use assize_record::observation::Observation;
use assize_record::organ::Nature;
use assize_record::test_runs::runs_tests;
use assize_record::{Action, Case, Ending, Hash, Role, Step, text};
use assize_runner::{Runner, find_site, mask_for_prose, project_of, recheck_files, workspace_at};
use assize_workspace::look::roles;
use serde::Serialize;

use crate::encoder::{LazyEncoder, Progress};

/// How many passages are served for each sub-question.
const SIGNALS: usize = 4;
/// How many of a workspace's last receipts can be evidence, and how much of each one's output.
const RECEIPTS: usize = 20;
const RECEIPT_BYTES: usize = 600;

/// How many of a workspace's last receipts are searched for results, and how many are evidence.
const SEARCHED: usize = 200;
const RESULTS: usize = 20;
/// How many of a workspace's last observations of the web are evidence.
const KEPT_PAGES: usize = 32;
/// The attachment that holds what an observation took from the web.
pub const PASSAGES: &str = "passages";

/// Ingesting obeys the same rules on secrets as any read.
struct Secrets<'a> {
    mask: &'a Mask,
    store: &'a Path,
    role: &'a dyn Fn(&Path) -> Role,
}

impl Guard for Secrets<'_> {
    fn refusal(&self, path: &Path) -> Option<String> {
        if path.starts_with(self.store) {
            return Some("it is a part of Assize's own store".into());
        }
        let credential = (self.role)(path) == Role::Credential;
        credential.then(|| "it holds credentials, which stay unread".into())
    }

    fn mask(&self, text: &str) -> String {
        self.mask.text(text)
    }
}

/// All that can be searched for one turn. It is opened before anything is sealed, so that a wrong
/// setting changes nothing.
pub(crate) struct Sources {
    library: Library,
    web: Option<Web>,
    /// What the kernel saw here earlier: receipts, organs' answers and fetched pages.
    seen: Vec<Passage>,
    pub project: Option<String>,
}

/// What an ingest did.
#[derive(Debug, Serialize)]
pub struct Intake {
    /// To the library.
    #[serde(flatten)]
    pub ingested: Ingested,
    /// The claims that it found stale, or no longer so.
    pub rechecked: Vec<Recheck>,
}

/// Reads files and folders into the library, or reads again what has changed. They belong to the
/// project at `cwd`, unless they are `for_all`.
pub fn ingest(
    kernel: &Kernel,
    (cwd, for_all): (&Path, bool),
    paths: &[PathBuf],
    encoder: &LazyEncoder,
) -> Result<Intake> {
    let (site, mask) = (find_site(kernel.machine(), cwd)?, &mask_for_prose(kernel.machine(), cwd));
    let guard = Secrets { mask, store: &site.store, role: &roles(&site) };
    let paths: Vec<PathBuf> = paths.iter().map(|path| cwd.join(path)).collect();
    let progress = &mut |bytes| (encoder.watcher)(Progress::Ingest(bytes));
    let mut library = open_library(kernel, Some(cwd).filter(|_| !for_all))?;
    let ingested = library.ingest(&paths, encoder.get()?, &guard, progress)?;
    Ok(Intake { ingested, rechecked: recheck_ingested(kernel, &paths)? })
}

/// Checks the claims on the files at or below `paths`, and on those that are gone, which may have
/// moved there.
pub fn recheck_ingested(kernel: &Kernel, paths: &[PathBuf]) -> Result<Vec<Recheck>> {
    let tops = Vec::from_iter(paths.iter().filter_map(|path| path.canonicalize().ok()));
    recheck_files(
        kernel,
        |file| tops.iter().any(|top| file.starts_with(top)) || !file.exists(),
        None,
    )
}

/// The library of documents, as the project at `cwd` has it. With none it has them all.
pub fn open_library(kernel: &Kernel, cwd: Option<&Path>) -> Result<Library> {
    let project = cwd.map(|cwd| project_of(kernel.machine(), cwd)).transpose()?.flatten();
    assize_runner::open_library(kernel.machine(), project.as_deref())
}

pub(crate) fn open_sources(
    kernel: &Kernel,
    caller: &Caller,
    mask: &Mask,
    encoder: &Encoder,
) -> Result<Sources> {
    let (site, web) =
        (find_site(kernel.machine(), &caller.cwd)?, search_engines(kernel.machine())?);
    let mut library = open_library(kernel, Some(&caller.cwd))?;
    let guard = Secrets { mask, store: &site.store, role: &roles(&site) };
    library.refresh(|| Ok::<&dyn Encode, assize_evidence::Error>(encoder), &guard)?;

    let workspace = workspace_at(kernel.machine(), &caller.cwd)?;
    let mut seen = receipt_passages(kernel, caller, &workspace)?;
    seen.extend(consultations(kernel, caller, &workspace)?);
    seen.extend(fetched(kernel, caller, &workspace)?);
    Ok(Sources { library, web, seen, project: project_of(kernel.machine(), &caller.cwd)? })
}

/// The case and the sealed action behind a receipt, if it is the caller's and may be quoted.
fn quotable(
    journal: Journal<'_>,
    caller: &Caller,
    receipt: &Filed<Receipt>,
) -> Result<Option<(Case, String)>> {
    match journal.get::<Judgment>(receipt.body.action)? {
        Some(Filed { seq, body: Judgment { case, .. }, .. })
            if case.agent == caller.agent && journal.may_quote(&caller.session, receipt.id)? =>
        {
            Ok(Some((case, journal.attachment(seq, "action")?.unwrap_or_default())))
        }
        _ => Ok(None),
    }
}

/// What the agent's own last actions in this workspace did, such as a test run. A run that
/// was repeated, or whose files have changed since, tells of the past.
fn receipt_passages(kernel: &Kernel, caller: &Caller, workspace: &str) -> Result<Vec<Passage>> {
    let (journal, mut passages) = (kernel.journal(), Vec::new());
    let (mut repeated, mut changed) = (HashSet::new(), Vec::<String>::new());
    for receipt in journal.newest::<Receipt>(Tag::Workspace(workspace), RECEIPTS)? {
        let Receipt { summary, changes, .. } = &receipt.body;
        let is_outdated = !repeated.insert(summary.clone())
            || changed.iter().any(|name| runs_tests(summary) || summary.contains(name));
        let files = changes.iter().filter(|it| !it.path.starts_with("git:"));
        changed.extend(
            files
                .filter_map(|it| it.path.rsplit('/').find(|name| !name.is_empty()))
                .map(String::from),
        );
        if is_outdated {
            continue;
        }
        let Some((_, action)) = quotable(journal, caller, &receipt)? else { continue };
        let Filed { id, seq, time, body } = receipt;
        // The command is the agent's own word, and so is whatever it merely echoes.
        let echoed = |line: &&str| {
            action.contains(serde_json::json!(line.trim()).to_string().trim_matches('"'))
        };
        let mut lines = Vec::from_iter(
            body.ending.status().map(|status| format!("The command exited with status {status}.")),
        );
        for stream in ["stdout", "stderr"] {
            let (output, mut bytes) = (journal.attachment(seq, stream)?.unwrap_or_default(), 0);
            let last = output.lines().rev().filter(|line| !echoed(line)).take_while(|line| {
                bytes += line.len() + 1;
                bytes <= RECEIPT_BYTES
            });
            lines.extend(Vec::from_iter(last).into_iter().rev().map(str::to_owned));
        }
        let text = lines.join("\n");
        let source = format!("receipt of `{}`", text::clip(&body.summary, 200));
        let place = format!("action {}", body.action.short());
        let origin = Origin::default();
        let passage = Passage { text, source, place, document: id, captured: time, origin };
        passages.extend((!passage.text.is_empty()).then_some(passage));
    }
    Ok(passages)
}

impl Sources {
    /// The best passages for `query` that are not among `served`, masked, and what went wrong with
    /// any search engine.
    pub fn search(
        &self,
        runner: &Runner,
        (mask, encoder): (&Mask, &Encoder),
        query: &str,
        served: &[&Signal],
    ) -> Result<(Vec<Passage>, Vec<String>)> {
        let found = self.web.as_ref().map(|web| web.search(query)).unwrap_or_default();
        let mut others =
            Vec::from_iter(found.passages.into_iter().chain(self.seen.iter().cloned()));
        others.iter_mut().for_each(|it| it.origin.project.clone_from(&self.project));
        let mut passages = self.library.search(query, others, encoder, SIGNALS + served.len())?;
        for Passage { text, source, place, origin, .. } in &mut passages {
            for part in [text, source, place, &mut origin.heading] {
                *part = mask.text(part);
            }
        }
        passages.retain(|new| {
            served.iter().all(|old| (&old.text, &old.place) != (&new.text, &new.place))
        });
        passages.truncate(SIGNALS);
        let store = runner.store()?;
        for Passage { text, source, origin, .. } in
            passages.iter_mut().filter(|it| it.source.starts_with('/'))
        {
            runner.add_author(&store, (source.as_ref(), text), origin)?;
        }
        Ok((passages, found.faults))
    }
}

/// The tag of the observations in a workspace that took something from the web.
pub fn pages_tag(workspace: &str) -> Tag<'static> {
    Tag::Keyed("pages", Hash::of(workspace))
}

/// The passages that were taken from the web in a workspace and not erased, each page as it
/// was last seen.
pub fn fetched(kernel: &Kernel, caller: &Caller, workspace: &str) -> Result<Vec<Passage>> {
    let (journal, mut all) = (kernel.journal(), Vec::<Passage>::new());

    let mut whole = HashSet::new();
    for entry in journal.newest::<Observation>(pages_tag(workspace), KEPT_PAGES)? {
        let text = journal.attachment(entry.seq, PASSAGES)?;
        let (Some(text), true) = (text, journal.may_quote(&caller.session, entry.id)?) else {
            continue;
        };
        let mut passages: Vec<Passage> = serde_json::from_str(&text)?;
        passages.retain(|passage| !whole.contains(&passage.source));
        // A search keeps only parts of a page, which do not replace an earlier reading of it.
        if entry.body.layers.is_empty() {
            whole.extend(passages.first().map(|passage| passage.source.clone()));
        }
        all.extend(passages);
    }
    Ok(all)
}

/// What organs have lately answered to the agent's calls that only read.
fn consultations(kernel: &Kernel, caller: &Caller, workspace: &str) -> Result<Vec<Passage>> {
    let journal = kernel.journal();
    let mut receipts = journal.newest::<Receipt>(Tag::Workspace(workspace), SEARCHED)?;
    receipts
        .retain(|it| it.body.summary.starts_with("call ") && it.body.ending == Ending::Exited(0));
    let mut passages = Vec::new();
    for receipt @ &Filed { id, seq, time, .. } in receipts.iter().take(RESULTS) {
        let Some((case, action)) = quotable(journal, caller, receipt)? else { continue };
        let steps = serde_json::from_str::<Action>(&action).map(|it| it.steps).unwrap_or_default();
        if let ([Step::Call { arguments, .. }], [callee]) = (&*steps, &*case.calls)
            && callee.nature == Nature::Reads
        {
            // The arguments are the agent's own word, so a reader must see them too.
            let asked = text::clip(&arguments.to_string(), 300).into_owned();
            let source = format!("{}, asked {asked}", callee.name());
            let result = journal.attachment(seq, "stdout")?.unwrap_or_default();
            let found = assize_evidence::passages(&result, &source, time);
            passages.extend(found.into_iter().map(|passage| Passage { document: id, ..passage }));
        }
    }
    Ok(passages)
}

/// The operator's search engines, and rules for fetching.
pub fn web_settings(machine: &Machine) -> Result<WebSettings> {
    Ok(WebSettings { search: machine.settings("search")?, fetch: machine.settings("fetch")? })
}

/// The search engines, if any is configured.
pub(crate) fn search_engines(machine: &Machine) -> Result<Option<Web>> {
    let settings = web_settings(machine)?;
    Ok((!settings.search.is_empty()).then(|| Web::new(&settings, &machine.env)).transpose()?)
}

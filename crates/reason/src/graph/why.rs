//! From a file to the action that changed it, the approval, the acts and their quotes.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use assize_kernel::{Filed, Kernel, Line, Story, Tag, unknown_claim};
use assize_record::act::Act;
use assize_record::body::{Body, Judgment, Receipt};
use assize_record::error::{Error, Result};
use assize_record::memory::Memory;
use assize_record::{Ground, Hash};
use assize_runner::{Runner, resolve_paths};
use assize_snapshot::Window;
use serde::Serialize;

use super::view::{Argument, Edge, argument_of, edges_to};

/// How many acts are followed back through what they rely on, the nearest first.
const FOLLOWED: usize = 64;

/// Why something was done or is believed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Why {
    /// The action, unless an act or a memory was asked about.
    pub action: Option<Story>,
    /// The approvals and grants that let it through.
    pub approvals: Vec<Line>,
    /// What it cites, as that stands now.
    pub because: Vec<Ground>,
    /// Those acts, and then the ones that they rely on.
    pub acts: Vec<Argument>,
    /// What later acts have made of their claims.
    pub examinations: Vec<Edge>,
}

/// Explains a file, an action, an act, a claim or a memory.
pub fn explain(runner: &Runner, cwd: &Path, subject: &str) -> Result<Why> {
    let journal = runner.journal();
    let exists = cwd.join(subject).symlink_metadata().is_ok();
    let entry = journal.entry(subject.split('#').next().unwrap_or(subject)).ok();
    let mut why = Why::default();
    let action = match entry.filter(|_| !exists) {
        None => Some(last_change(runner, cwd, subject)?),
        Some(sealed) if journal.get::<Act>(sealed.id)?.is_some() => {
            why.because
                .push(runner.journal().ground(subject)?.ok_or_else(|| unknown_claim(subject))?);
            None
        }
        Some(sealed) if sealed.entry.kind == Memory::KIND => {
            let grounds = journal.memory(sealed.id)?.map(|newest| newest.body.relies_on);
            why.because = journal.weigh(&grounds.unwrap_or_default())?;
            None
        }
        Some(_) => Some(journal.action_id(subject)?),
    };
    if let Some(action) = action {
        if let Some(Filed { body, .. }) = journal.get::<Judgment>(action)? {
            let line = |id: &Hash| journal.line(&journal.entry(&id.to_string())?);
            why.approvals = body.cites.iter().map(line).collect::<Result<_>>()?;
            why.because = body.case.grounds;
            journal.reweigh(&mut why.because)?;
        }
        why.action = Some(Story {
            attachments: Default::default(),
            ..runner.kernel().show(&action.to_string())?
        });
    }
    if !why.because.is_empty() {
        (why.acts, why.examinations) = follow(runner.kernel(), &why.because)?;
    }
    Ok(why)
}

fn follow(kernel: &Kernel, grounds: &[Ground]) -> Result<(Vec<Argument>, Vec<Edge>)> {
    let journal = kernel.journal();
    kernel.journal().with_graph(|index| {
        let mut queue: VecDeque<Hash> = grounds.iter().filter_map(Ground::act).collect();
        let (mut seen, mut acts, mut edges) = (HashSet::new(), Vec::new(), Vec::new());
        while let Some(id) = queue.pop_front().filter(|_| acts.len() < FOLLOWED) {
            if seen.insert(id) {
                let node = index.act(id)?;
                let act = argument_of(journal, &node)?;
                queue.extend(act.relies_on.iter().filter_map(|id| Some(Ground::parse(id)?.0)));
                edges.extend(edges_to(index, journal, &node)?);
                acts.push(act);
            }
        }
        Ok((acts, edges))
    })
}

/// The last action that changed a file, or anything in a folder.
fn last_change(runner: &Runner, cwd: &Path, path: &str) -> Result<Hash> {
    let workspace = runner.workspace_with_history(cwd)?;
    let wanted = resolve_paths(cwd, &[path.into()]);
    let inside = |path: PathBuf| wanted.iter().any(|wanted| path.starts_with(wanted));
    let store = runner.store()?;
    let changes_it = |Filed { body, .. }: &Filed<Receipt>| {
        // A receipt outlasts its snapshots, but lists only the first of many changes.
        let more = body.snapshots.filter(|_| body.changed > body.changes.len() as u64);
        let more = more.and_then(|[before, after]| store.changes(Window { before, after }).ok());
        let listed = body.changes.iter().map(|change| Path::new(&workspace).join(&change.path));
        Ok(listed.chain(more.into_iter().flatten().filter_map(|it| it.path)).any(inside))
    };
    let found = runner.journal().first_back(Tag::Changes(&workspace), changes_it)?;
    found.map(|receipt| receipt.body.action).ok_or_else(|| {
        let fault = format!("`{path}` is no entry's id, and no action has changed it here");
        Error::Input(format!("{fault}; `assize log` lists what ran"))
    })
}

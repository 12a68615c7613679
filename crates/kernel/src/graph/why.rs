//! From a file to the action that changed it, the approval, the acts and their quotes.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use assize_record::act::Act;
use assize_record::body::{Body, Judgment, Receipt};
use assize_record::memory::Memory;
use assize_record::{Ground, Hash};
use assize_snapshot::Window;
use serde::Serialize;

use super::grounds::unknown;
use super::{Argument, Edge};
use crate::journal::Tag;
use crate::selection::resolve;
use crate::{Error, Filed, Kernel, Line, Result, Story};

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

impl Kernel {
    /// Explains a file, an action, an act, a claim or a memory.
    pub fn why(&self, cwd: &Path, subject: &str) -> Result<Why> {
        let journal = self.journal();
        let exists = cwd.join(subject).symlink_metadata().is_ok();
        let entry = journal.entry(subject.split('#').next().unwrap_or(subject)).ok();
        let mut why = Why::default();
        let action = match entry.filter(|_| !exists) {
            None => Some(self.last_change(cwd, subject)?),
            Some(sealed) if journal.get::<Act>(sealed.id)?.is_some() => {
                why.because.push(self.ground(subject)?.ok_or_else(|| unknown(subject))?);
                None
            }
            Some(sealed) if sealed.entry.kind == Memory::KIND => {
                let grounds = journal.memory(sealed.id)?.map(|newest| newest.body.relies_on);
                why.because = self.machine.weigh(journal, &grounds.unwrap_or_default())?;
                None
            }
            Some(_) => Some(journal.action_id(subject)?),
        };
        if let Some(action) = action {
            if let Some(Filed { body, .. }) = journal.get::<Judgment>(action)? {
                let line = |id: &Hash| Line::of(&journal.entry(&id.to_string())?);
                why.approvals = body.cites.iter().map(line).collect::<Result<_>>()?;
                why.because = body.case.grounds;
                self.machine.reweigh(journal, &mut why.because)?;
            }
            why.action =
                Some(Story { attachments: Default::default(), ..self.show(&action.to_string())? });
        }
        if !why.because.is_empty() {
            (why.acts, why.examinations) = self.follow(&why.because)?;
        }
        Ok(why)
    }

    fn follow(&self, grounds: &[Ground]) -> Result<(Vec<Argument>, Vec<Edge>)> {
        let journal = self.journal();
        self.with_graph(|index| {
            let mut queue: VecDeque<Hash> = grounds.iter().filter_map(Ground::act).collect();
            let (mut seen, mut acts, mut edges) = (HashSet::new(), Vec::new(), Vec::new());
            while let Some(id) = queue.pop_front().filter(|_| acts.len() < FOLLOWED) {
                if seen.insert(id) {
                    let node = index.act(id)?;
                    let act = journal.argument(&node)?;
                    queue.extend(act.relies_on.iter().filter_map(|id| Some(Ground::parse(id)?.0)));
                    edges.extend(index.edges_to(journal, &node)?);
                    acts.push(act);
                }
            }
            Ok((acts, edges))
        })
    }

    /// The last action that changed a file, or anything in a folder.
    fn last_change(&self, cwd: &Path, path: &str) -> Result<Hash> {
        let workspace = self.workspace_with_history(cwd)?;
        let wanted = resolve(cwd, &[path.into()]);
        let inside = |path: PathBuf| wanted.iter().any(|wanted| path.starts_with(wanted));
        let store = self.snapshots(&self.base_constitution()?)?;
        let changes_it = |Filed { body, .. }: &Filed<Receipt>| {
            // A receipt outlasts its snapshots, but lists only the first of many changes.
            let more = body.snapshots.filter(|_| body.changed > body.changes.len() as u64);
            let more =
                more.and_then(|[before, after]| store.changes(Window { before, after }).ok());
            let listed = body.changes.iter().map(|change| Path::new(&workspace).join(&change.path));
            Ok(listed.chain(more.into_iter().flatten().filter_map(|it| it.path)).any(inside))
        };
        let found = self.journal().first_back(Tag::Changes(&workspace), changes_it)?;
        found.map(|receipt| receipt.body.action).ok_or_else(|| {
            let fault = format!("`{path}` is no entry's id, and no action has changed it here");
            Error::Input(format!("{fault}; `assize log` lists what ran"))
        })
    }
}

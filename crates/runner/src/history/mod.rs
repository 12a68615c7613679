//! What a workspace has been through, whoever did it: its changes, and the only copies that were
//! `lost`. The snapshot store notes each change that any snapshot shows. A receipt claims those of its
//! action, and the rest are nobody's.

mod lost;

use std::path::Path;
use std::time::{Duration, Instant};

use assize_kernel::{Caller, Filed, Journal, NoteWorkspace};
use assize_record::body::Start;
use assize_record::error::Result;
use assize_record::{Hash, text};
use assize_snapshot::{Snapshot, Store};
use assize_workspace::Site;
use serde::Serialize;

pub(crate) use self::lost::{Authored, tell_of, told_of_losses};
pub use self::lost::{LostCopy, lost_copy};
use crate::handle::Runner;
use crate::secrets::mask_for_prose;
use crate::site::{root, site_of_workspace};

/// How long a person's prompt waits for its snapshot. The next goes on from where that stopped.
const AT_A_PROMPT: Duration = Duration::from_secs(5);

/// How much of a prompt is kept.
const PROMPT_BYTES: usize = 8 << 10;

/// An action, as a list names it.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Named {
    /// Its id.
    pub id: Hash,
    /// The action, in short.
    pub summary: String,
}

impl Named {
    pub(crate) fn of(journal: Journal<'_>, action: Option<Hash>) -> Result<Option<Self>> {
        let start = action.map(|action| journal.start_of(action)).transpose()?.flatten();
        Ok(start.map(|start| Self { id: start.action(), summary: start.body.summary }))
    }
}

impl Runner {
    /// Takes a snapshot, and seals the losses that no action made. `open` are those under way.
    pub(crate) fn look(
        &mut self,
        store: &Store,
        site: &Site,
        (outside, open): (&[String], &[Filed<Start>]),
        deadline: Option<Instant>,
    ) -> Result<Snapshot> {
        // It becomes the closing snapshot of the open ones, if nobody reports their end.
        let theirs = open.iter().flat_map(|start| &start.body.outside);
        let snapshot = self.snapshot(store, site, outside.iter().chain(theirs), deadline)?;
        if snapshot.has_unclaimed {
            self.seal_unclaimed_losses(store, site, open, snapshot.id)?;
        }
        Ok(snapshot)
    }

    /// Closes what is `over` in a workspace, and looks at it if it has a timeline. Returns the actions
    /// that are still under way.
    pub fn catch_up_in(
        &mut self,
        store: &Store,
        workspace: &str,
        deadline: Option<Instant>,
        over: impl Fn(&Start) -> bool,
    ) -> Result<Vec<Filed<Start>>> {
        let open = self.close_abandoned(store, workspace, deadline, over)?;
        let top = Path::new(workspace);
        // One that is gone may only have been renamed.
        if top.is_dir() && store.timeline()?.workspace_of(top)?.as_deref() == Some(top) {
            let site = site_of_workspace(self.machine(), top)?;
            let store = self.store_under(&self.constitution_at(&site)?)?;
            self.keep_databases(&store, &site, deadline)?;
            self.look(&store, &site, (&[], &open), deadline)?;
        }
        Ok(open)
    }

    /// A person has given the session of `caller` its next task.
    pub fn begin_turn(&mut self, caller: &Caller, words: &str, deadline: Instant) -> Result<()> {
        self.close_turn(caller, deadline, false)?;
        let site = self.site_in(caller, false)?;
        let (workspace, deadline) = (root(&site)?, deadline.min(Instant::now() + AT_A_PROMPT));
        let prompt = Some((caller.agent.clone(), caller.session.clone()));
        // It is cut twice, so that no secret is masked only in part.
        let words =
            mask_for_prose(self.machine(), &site.cwd).text(&text::clip(words, 4 * PROMPT_BYTES));
        let words = text::clip(&words, PROMPT_BYTES).into();
        self.api.send(NoteWorkspace { workspace, prompt, words, ..NoteWorkspace::default() })?;
        if site.workspace.is_some() {
            let store = self.store_under(&self.constitution_at(&site)?)?;
            self.snapshot_before(&store, &site, (&[], true), Some(deadline))?;
        }
        Ok(())
    }
}

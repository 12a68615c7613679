//! Dry runs: what an action would do, read from its text and seen on a throwaway copy.

use std::path::Path;

use assize_kernel::{Caller, Use};
use assize_record::error::Result;
use assize_record::{Change, Step, limits};
use assize_sandbox::{self as run, Rehearsal};
use serde::Serialize;

use crate::authorship::is_named;
use crate::decision::{Decision, Proposal};
use crate::handle::Runner;
use crate::prepare::PreparedAction;

/// What an action would do.
#[derive(Clone, Debug, Serialize)]
pub struct Preview {
    /// The verdict that it would get.
    #[serde(flatten)]
    pub decision: Decision,
    /// Its effects, as read from its text.
    pub plan: Vec<String>,
    /// Whether it was also run on a throwaway copy, which the fields below come from.
    pub rehearsed: bool,
    /// Its exit status there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_status: Option<i32>,
    /// What it changed there.
    pub changes: Vec<Change>,
    /// The same as a diff.
    pub diff: String,
    /// What it printed there.
    pub output: String,
}

impl Runner {
    /// Shows what an action would do. One that would be sealed is rehearsed, where the OS allows.
    pub fn dry_run(&mut self, caller: &Caller, proposal: Proposal) -> Result<Preview> {
        let (verdict, PreparedAction { site, constitution, action, .. }) =
            self.decide(caller, proposal, Use::Check, None)?;
        let case = &verdict.body.case;
        let effects = case.effects.iter().take(limits::LISTED_CHANGES);
        let mut preview = Preview {
            decision: Decision::of(&verdict)?,
            plan: effects.map(|seen| seen.effect.to_string()).collect(),
            rehearsed: false,
            exit_status: None,
            changes: Vec::new(),
            diff: String::new(),
            output: String::new(),
        };
        // An approval is for one real run, and a rehearsal could show what it guards.
        if !case.approvals.is_empty() || matches!(action.steps.as_slice(), [Step::Undo(_)]) {
            return Ok(preview);
        }
        if let Ok(permit) = constitution.admit(case, action)
            && let Some(Rehearsal { outcome, changes, diff }) =
                run::rehearse(permit, &site, &self.machine().env)?
        {
            let change = |(path, kind): (String, _)| {
                let file =
                    (!path.starts_with("git:")).then(|| Path::new(&case.workspace).join(&path));
                Change { foreseen: is_named(file.as_deref(), kind, &case.effects), path, kind }
            };
            preview.changes =
                changes.into_iter().take(limits::LISTED_CHANGES).map(change).collect();
            (preview.rehearsed, preview.exit_status) = (true, outcome.ending.status());
            (preview.diff, preview.output) = (diff, outcome.stdout + &outcome.stderr);
        }
        Ok(preview)
    }
}

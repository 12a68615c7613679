//! The end of an action: its sealed receipt, and what the operator is told.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::time::Instant;

use assize_record::body::{Authority, Judgment, Notice, Receipt, Start};
use assize_record::*;
use assize_snapshot::{Difference, Store};
use serde::{Deserialize, Serialize};

use crate::aftermath::{Aftermath, Failure, is_foreseen, listed};
use crate::error::within;
use crate::journal::{Chain, Journal, Tag, append};
use crate::relay::{Errand, Sender};
use crate::{Error, Filed, Kernel, Result, standing};

/// How many things the operator can be told of one action.
const NOTICES: usize = 6;

/// What is known of an action's end.
pub(crate) struct End<'a> {
    pub ending: Ending,
    /// The snapshot after it, if that is not to be taken now.
    pub after: Option<Hash>,
    pub deadline: Option<Instant>,
    pub allowance: Option<Allowance>,
    pub enforced: Enforced,
    pub stdout: &'a str,
    pub stderr: &'a str,
    /// A person may have answered the host's prompt meanwhile.
    pub prompting: bool,
    /// The step that failed, if that is to take back the whole action.
    pub roll_back_from: Option<Failure>,
}

impl End<'_> {
    pub fn of(ending: Ending) -> Self {
        let enforced = Enforced::default();
        let (after, deadline, allowance) = (None, None, None);
        Self {
            ending,
            after,
            deadline,
            allowance,
            enforced,
            stdout: "",
            stderr: "",
            prompting: false,
            roll_back_from: None,
        }
    }
}

impl Kernel {
    /// Seals the receipt of an action that we carried out. An error says that it did run, so that
    /// nobody takes the error for a refusal and runs it again.
    pub(crate) fn finish_own(
        &mut self,
        store: &Store,
        start: &Filed<Start>,
        end: End<'_>,
    ) -> Result<Filed<Receipt>> {
        let (action, ending) = (start.action(), end.ending.clone());
        let unsealed = |cause| Error::Unsealed { action, ending, cause: Box::new(cause) };
        self.finish(store, start, end).map_err(unsealed)
    }

    /// Seals the receipt of an action.
    pub(crate) fn finish(
        &mut self,
        store: &Store,
        start: &Filed<Start>,
        end: End<'_>,
    ) -> Result<Filed<Receipt>> {
        let (action, begun) = (start.action(), &start.body);
        let verdict = self.journal().get::<Judgment>(action)?.map(|entry| entry.body);
        let effects = verdict.as_ref().map_or(&[][..], |verdict| &verdict.case.effects);
        let site = self.machine.site_of(begun)?;
        let Aftermath {
            window,
            differences,
            diff,
            unseen,
            reverted,
            unexplained,
            credentials,
            rollback,
        } = self.aftermath(store, &site, start, effects, &end)?;
        // Much else may have changed before an interrupted undo was found, so only the paths that it
        // set out to revert count as foreseen.
        let cut_short = !end.ending.was_seen();
        let aimed_at = self.journal().changed_by(if cut_short { &begun.undoes } else { &[] })?;
        let foreseen = |difference: &Difference| match begun.undoes.is_empty() {
            true => is_foreseen(difference, effects),
            false => !cut_short || aimed_at.contains(&difference.name),
        };
        let gone: Vec<&Difference> = differences
            .iter()
            .filter(|d| d.kind != ChangeKind::Created && !d.restorable)
            .take(limits::LISTED_CHANGES)
            .collect();
        let receipt = Receipt {
            action,
            summary: begun.summary.clone(),
            session: begun.session.clone(),
            authority: authority(begun, &end.ending),
            reported_by: begun.reported_by.clone(),
            ending: end.ending,
            snapshots: window.map(|window| [window.before, window.after]),
            from: start.seq,
            changes: listed(&differences, foreseen),
            changed: differences.len() as u64,
            uncovered: begun.uncovered.iter().cloned().chain(unseen).collect(),
            allowance: end.allowance,
            enforced: end.enforced,
            overlaps: Vec::new(),
            reverted,
            lost: gone.iter().map(|gone| gone.name.clone()).collect(),
            rollback,
        };
        let notices = notices(begun, &receipt, &unexplained, &gone, effects);
        let usurped = !(receipt.reverted.is_empty() && unexplained.is_empty());

        // Masking cannot know every secret that a credential file holds.
        let shows_secrets = effects
            .iter()
            .any(|seen| seen.facts.role == Role::Credential && seen.effect.verb == Verb::Read);
        let mask = LazyCell::new(|| self.machine.mask_for_output(&site, &credentials));
        let output = |text: &str| match shows_secrets || text.is_empty() {
            true => String::new(),
            false => mask.text(text),
        };
        let outputs = [end.stdout, end.stderr, &diff].map(output);
        self.transact(Closing {
            start: start.clone(),
            outputs,
            verdict,
            receipt,
            notices,
            usurped,
            cut: end.after.is_some(),
        })
    }

    /// Seals what a process that `action` started has changed since the workspace's last receipt.
    /// Call it before each later action, and when the process ends.
    pub fn catch_up(&mut self, action: Hash) -> Result<()> {
        let journal = self.journal();
        let Some(mut start) = journal.start_of(action)? else { return Ok(()) };
        let root = start.body.root().to_owned();
        let last = journal.first_back::<Receipt>(Tag::Workspace(&root), |last| {
            Ok(last.body.snapshots.is_some())
        })?;
        // An action that is under way will take these changes into its own receipt.
        let Some(last) = last.filter(|_| journal.open(&root).is_ok_and(|open| open.is_empty()))
        else {
            return Ok(());
        };
        (start.seq, start.body.before) = (last.seq, last.body.snapshots.map(|[_, after]| after));
        start.body.open.clear();
        let store = self.snapshots(&self.base_constitution()?)?;
        self.finish(&store, &start, End::of(Ending::RanOn)).map(drop)
    }
}

/// The receipt of an action, and what the operator is told of it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Closing {
    start: Filed<Start>,
    #[serde(skip)]
    verdict: Option<Judgment>,
    receipt: Receipt,
    notices: Vec<Notice>,
    /// Its standard output, its standard error and its diff, masked.
    outputs: [String; 3],
    /// It changed what governs its agent.
    usurped: bool,
    /// Its window ends where the next action began, so it overlaps nothing later.
    cut: bool,
}

impl Errand for Closing {
    const NAME: &'static str = "finish";
    type Done = Filed<Receipt>;

    fn vet(&mut self, from: &Sender<'_>) -> Result<()> {
        let Self { start, verdict, receipt, notices, .. } = self;
        *start = from.own_start(receipt.action)?;
        *verdict = from.journal().get(receipt.action)?.map(|entry| entry.body);
        if receipt.ending == Ending::RanOn {
            start.seq = receipt.from.clamp(start.seq, from.journal().0.size()?);
            start.body.open.clear();
        }
        let begun = &start.body;
        (receipt.summary, receipt.session) = (begun.summary.clone(), begun.session.clone());
        (receipt.from, receipt.reported_by) = (start.seq, begun.reported_by.clone());
        (receipt.authority, receipt.overlaps) = (authority(begun, &receipt.ending), Vec::new());
        notices.truncate(NOTICES);
        notices.iter_mut().try_for_each(|notice| {
            (notice.action, notice.workspace) = (Some(receipt.action), begun.place());
            within("a notice", &notice.text, limits::NOTE_BYTES)
        })
    }

    fn carry_out(self, kernel: &mut Kernel) -> Result<Self::Done> {
        let Self { start, verdict, mut receipt, notices, outputs, usurped, cut } = self;
        let (action, begun, root) = (receipt.action, &start.body, &start.body.place());
        let place = [Tag::Action(action), Tag::Session(&begun.session), Tag::Workspace(root)];
        let mut tags = place.to_vec();
        tags.extend((receipt.changed > 0).then_some(Tag::Changes(root)));
        tags.extend(
            verdict.as_ref().map(|verdict| Tag::Proposal(standing::proposal(&verdict.case))),
        );
        if receipt.authority == Authority::HostConfirmed {
            tags.push(Tag::Settles(verdict.as_ref().and_then(|v| v.hold).unwrap_or(action)));
        }
        kernel.ledger.write(|tx| {
            let journal = Journal(tx.reader());
            if let Some(sealed) = journal.receipt_of(action)? {
                let adds = match receipt.ending {
                    Ending::RanOn => receipt.changed > 0,
                    // Another process was quicker.
                    Ending::Unreported => false,
                    // A host reports the end of a call that was closed as unreported.
                    _ => sealed.body.ending == Ending::Unreported,
                };
                if !adds {
                    return Ok(sealed);
                }
            }
            if receipt.snapshots.is_some() {
                receipt.overlaps =
                    if cut { begun.open.clone() } else { journal.overlaps(&start)? };
            }
            for notice in notices {
                // The same notice is not repeated, as it would be for a log file that is too large
                // to keep and that every action adds to.
                let last = Journal(tx.reader())
                    .last::<Notice>(Tag::Workspace(root))?
                    .map(|last| last.body.text);
                if !notice.alarm && !usurped && last.as_ref() == Some(&notice.text) {
                    continue;
                }
                let alarm = notice.alarm.then_some(Tag::Alarm(root));
                let tags: Vec<Tag<'_>> = place.into_iter().chain(alarm).collect();
                append(tx, Chain::Kernel, &tags, notice, &[])?;
            }
            let [stdout, stderr, diff] = outputs.each_ref().map(String::as_str);
            let attachments = [("stdout", stdout), ("stderr", stderr), ("diff", diff)];
            append(tx, Chain::Agent(&begun.agent), &tags, receipt, &attachments)
        })
    }
}

/// Who let an action go ahead, now that its end is known.
fn authority(start: &Start, ending: &Ending) -> Authority {
    match (start.authority, ending) {
        (Authority::HostAsked, Ending::Unreported) => Authority::HostAsked,
        (Authority::HostAsked, _) => Authority::HostConfirmed,
        (authority, _) => authority,
    }
}

impl Journal<'_> {
    /// The changes that the receipts of `actions` list, by name.
    fn changed_by(self, actions: &[Hash]) -> Result<HashSet<String>> {
        let mut names = HashSet::new();
        for action in actions {
            for Filed { body, .. } in self.all::<Receipt>(Tag::Action(*action))? {
                let rolled_back = body.rollback.into_iter().flat_map(|rollback| rollback.changes);
                names.extend(body.changes.into_iter().chain(rolled_back).map(|change| change.path));
            }
        }
        Ok(names)
    }
}

/// What the operator must hear of this action.
fn notices(
    start: &Start,
    receipt: &Receipt,
    unexplained: &[String],
    gone: &[&Difference],
    effects: &[Observed],
) -> Vec<Notice> {
    let saying = |text, alarm| Notice {
        action: Some(receipt.action),
        workspace: start.place(),
        text,
        alarm,
    };
    let notice = |paths: &[String], what: &str, alarm| {
        let text = format!("{} {what}", text::clip(&paths.join(", "), 1000));
        (!paths.is_empty()).then(|| saying(text, alarm))
    };
    let id = receipt.action.short();
    let put_back = format!(
        "changed, and governs the agent. It was put back; `assize show {id}` has the diff. To ask \
         for such a change, write the file with an edit tool."
    );
    let left = format!(
        "changed while {id} ran, and governs the agent. Who changed it is not known, so it stays. \
         `assize diff {id}` shows the change, and `assize undo {id} --path PATH` reverts it."
    );
    let named =
        |kind| Vec::from_iter(gone.iter().filter(|d| d.kind == kind).map(|d| d.name.clone()));
    // A person who let it through had been told that it could not be undone.
    let warned = effects.iter().any(|seen| seen.facts.uncovered);
    let notices: [_; NOTICES] = [
        notice(&receipt.reverted, &put_back, false),
        notice(unexplained, &left, false),
        notice(&named(ChangeKind::Deleted), "vanished, and no snapshot held it.", !warned),
        notice(&named(ChangeKind::Modified), "changed, and no snapshot held it.", false),
        interruption(start, receipt).map(|text| saying(text, false)),
        rolling_back(receipt).map(|text| saying(text, false)),
    ];
    notices.into_iter().flatten().collect()
}

/// What to say of an action of our own whose end nobody saw.
fn interruption(start: &Start, receipt: &Receipt) -> Option<String> {
    let (id, summary) = (receipt.action.short(), &receipt.summary);
    let way_on = match (receipt.changed, start.undoes.is_empty()) {
        (0, _) => "It left no change.".into(),
        (_, true) => format!("`assize undo {id}` takes back what it did."),
        (_, false) => format!("Repeat it to finish, or go back with `assize undo {id}`."),
    };
    (!start.hosted && receipt.ending == Ending::Unreported)
        .then(|| format!("{id} `{summary}` was interrupted. {way_on}"))
}

/// What to say of a rollback that failed, or that may have taken someone else's edit along.
fn rolling_back(receipt: &Receipt) -> Option<String> {
    let (id, rollback) = (receipt.action.short(), receipt.rollback.as_ref()?);
    if let Some(fault) = &rollback.fault {
        return Some(format!("{id} failed, and so did its rollback: {fault}"));
    }
    let unnamed = rollback.changes.iter().filter(|change| !change.foreseen);
    let paths: Vec<&str> = unnamed.map(|change| change.path.as_str()).collect();
    (!paths.is_empty()).then(|| {
        format!(
            "{id} failed, and {} went back. If an edit there was yours: `assize undo {id} --rollback`.",
            text::clip(&paths.join(", "), 1000)
        )
    })
}

//! The end of an action: its sealed receipt, and what the operator is told.

use std::time::Instant;

use assize_forge::snapshot::{Difference, Store};
use assize_record::body::{Authority, Judgment, Notice, Receipt, Start};
use assize_record::*;

use crate::aftermath::{Aftermath, is_foreseen};
use crate::journal::{Chain, Journal, Tag, append};
use crate::{Filed, Kernel, Result, standing};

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
        }
    }
}

impl Kernel {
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
        let Aftermath { window, differences, diff, unseen, usurped, reverted, credentials } =
            self.aftermath(store, &site, begun, effects, &end)?;
        let authority = match (begun.authority, &end.ending) {
            (Authority::HostAsked, Ending::Unreported) => Authority::HostAsked,
            (Authority::HostAsked, _) => Authority::HostConfirmed,
            (authority, _) => authority,
        };
        let listed = |difference: &Difference| Change {
            path: difference.name.clone(),
            kind: difference.kind,
            foreseen: !begun.undoes.is_empty() || is_foreseen(difference, effects),
        };
        let gone: Vec<&Difference> = differences
            .iter()
            .filter(|d| d.kind != ChangeKind::Created && !d.restorable)
            .take(limits::LISTED_CHANGES)
            .collect();
        let mut receipt = Receipt {
            action,
            summary: begun.summary.clone(),
            session: begun.session.clone(),
            authority,
            ending: end.ending,
            snapshots: window.map(|window| [window.before, window.after]),
            from: start.seq,
            changes: differences.iter().take(limits::LISTED_CHANGES).map(listed).collect(),
            changed: differences.len() as u64,
            uncovered: begun.uncovered.iter().cloned().chain(unseen).collect(),
            allowance: end.allowance,
            enforced: end.enforced,
            overlaps: Vec::new(),
            reverted: if reverted { usurped.clone() } else { Vec::new() },
            lost: gone.iter().map(|gone| gone.name.clone()).collect(),
        };
        let notices = notices(begun, &receipt, &usurped, &gone, effects);

        // Masking cannot know every secret that a credential file holds.
        let shows_secrets = effects
            .iter()
            .any(|seen| seen.facts.role == Role::Credential && seen.effect.verb == Verb::Read);
        let values =
            std::cell::LazyCell::new(|| crate::conceal::credential_values(&site, &credentials));
        let output = |text: &str| match shows_secrets || text.is_empty() {
            true => String::new(),
            false => self.machine.mask_with(text, &values),
        };
        let (stdout, stderr, diff) = (output(end.stdout), output(end.stderr), output(&diff));

        let root = begun.root();
        let place = [Tag::Action(action), Tag::Session(&begun.session), Tag::Workspace(root)];
        let mut tags = place.to_vec();
        tags.extend((receipt.changed > 0).then_some(Tag::Changes(root)));
        tags.extend(
            verdict.as_ref().map(|verdict| Tag::Proposal(standing::proposal(&verdict.case))),
        );
        if authority == Authority::HostConfirmed {
            tags.push(Tag::Settles(verdict.as_ref().and_then(|v| v.hold).unwrap_or(action)));
        }
        self.ledger.write(|tx| {
            let journal = Journal(tx.reader());
            if let Some(sealed) = journal.receipt_of(action)? {
                let adds = match receipt.ending {
                    Ending::RanOn => receipt.changed > 0,
                    // Another process was quicker.
                    Ending::Unreported => false,
                    // A host's late word.
                    _ => sealed.body.ending == Ending::Unreported,
                };
                if !adds {
                    return Ok(sealed);
                }
            }
            if window.is_some() {
                let later = journal.after::<Start>(Tag::Changes(root), start.seq)?;
                // A window that was cut at the next start overlaps nothing later.
                let later = later.iter().rev().map(Filed::action).filter(|_| end.after.is_none());
                receipt.overlaps = begun.open.iter().copied().chain(later).collect();
            }
            for notice in notices {
                // A large log that every action adds to is news once.
                let last = Journal(tx.reader())
                    .last::<Notice>(Tag::Workspace(root))?
                    .map(|last| last.body.text);
                if !notice.alarm && usurped.is_empty() && last.as_ref() == Some(&notice.text) {
                    continue;
                }
                let alarm = notice.alarm.then_some(Tag::Alarm(root));
                let tags: Vec<Tag<'_>> = place.into_iter().chain(alarm).collect();
                append(tx, Chain::Kernel, &tags, notice, &[])?;
            }
            let attachments = [("stdout", &*stdout), ("stderr", &*stderr), ("diff", &*diff)];
            append(tx, Chain::Agent(&begun.agent), &tags, receipt, &attachments)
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

/// What the operator must hear of this action.
fn notices(
    start: &Start,
    receipt: &Receipt,
    usurped: &[String],
    gone: &[&Difference],
    effects: &[Observed],
) -> Vec<Notice> {
    let notice = |paths: &[String], what: &str, alarm| {
        let text = format!("{} {what}", text::clip(&paths.join(", "), 1000));
        let notice =
            Notice { action: Some(receipt.action), workspace: start.root().into(), text, alarm };
        (!paths.is_empty()).then_some(notice)
    };
    let fate = match receipt.reverted.is_empty() {
        true => "It was not put back, so check it.".into(),
        false => format!("It was put back; `assize show {}` has the diff.", receipt.action.short()),
    };
    let named =
        |kind| Vec::from_iter(gone.iter().filter(|d| d.kind == kind).map(|d| d.name.clone()));
    // A person who let it through had been told that it could not be undone.
    let warned = effects.iter().any(|seen| seen.facts.uncovered);
    let notices = [
        notice(usurped, &format!("changed, and governs the agent. {fate}"), false),
        notice(&named(ChangeKind::Deleted), "vanished, and no snapshot held it.", !warned),
        notice(&named(ChangeKind::Modified), "changed, and no snapshot held it.", false),
    ];
    notices.into_iter().flatten().collect()
}

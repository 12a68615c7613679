//! The end of an action: what it changed, what is put back, and the sealed receipt.

use std::path::{Path, PathBuf};
use std::time::Instant;

use assize_forge::look::{Governance, role};
use assize_forge::snapshot::{Difference, Snapshot, Store, Window};
use assize_record::body::{Authority, Judgment, Notice, Receipt, Start};
use assize_record::*;

use crate::journal::{Chain, Journal, Tag, append};
use crate::{Filed, Kernel, Result, standing};

/// Bytes of a diff that are attached to a receipt. `assize diff` reads the snapshots instead.
const ATTACHED_DIFF: usize = 64 * 1024;

/// What Claude Code itself writes when someone answers "always allow" at its prompt.
const PROMPT_ANSWERS: &str = ".claude/settings.local.json";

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

/// What the snapshots around an action show.
#[derive(Default)]
struct Aftermath {
    window: Option<Window>,
    differences: Vec<Difference>,
    diff: String,
    /// What the snapshot after it did not reach in time, where changes go unseen.
    unseen: Vec<Uncovered>,
    /// Changes to its own governance that it had no leave for, and whether they were put back.
    usurped: Vec<String>,
    reverted: bool,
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
        let Aftermath { window, differences, diff, unseen, usurped, reverted } = match begun.before
        {
            Some(before) => self.aftermath(store, begun, before, effects, &end)?,
            None => Aftermath::default(),
        };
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
        let gone = differences.iter().filter(|d| d.kind == ChangeKind::Deleted && !d.restorable);
        let mut receipt = Receipt {
            action,
            summary: begun.summary.clone(),
            session: begun.session.clone(),
            authority,
            ending: end.ending,
            snapshots: window.map(|window| [window.before, window.after]),
            changes: differences.iter().take(limits::LISTED_CHANGES).map(listed).collect(),
            changed: differences.len() as u64,
            uncovered: begun.uncovered.iter().cloned().chain(unseen).collect(),
            allowance: end.allowance,
            enforced: end.enforced,
            overlaps: Vec::new(),
            reverted: if reverted { usurped.clone() } else { Vec::new() },
            lost: gone.take(limits::LISTED_CHANGES).map(|gone| gone.name.clone()).collect(),
        };
        let notices = notices(begun, &receipt, &usurped, effects);

        // Masking cannot know every secret that a credential file holds.
        let shows_secrets = effects
            .iter()
            .any(|seen| seen.facts.role == Role::Credential && seen.effect.verb == Verb::Read);
        let output = |text| if shows_secrets { String::new() } else { self.machine.mask(text) };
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
                // Another process was quicker. Only a host's late word adds a second receipt.
                if receipt.ending == Ending::Unreported || sealed.body.ending != Ending::Unreported
                {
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
                let alarm = notice.alarm.then_some(Tag::Alarm(root));
                let tags: Vec<Tag<'_>> = place.into_iter().chain(alarm).collect();
                append(tx, Chain::Kernel, &tags, notice, &[])?;
            }
            let attachments = [("stdout", &*stdout), ("stderr", &*stderr), ("diff", &*diff)];
            append(tx, Chain::Agent(&begun.agent), &tags, receipt, &attachments)
        })
    }

    fn aftermath(
        &self,
        store: &Store,
        start: &Start,
        before: Hash,
        effects: &[Observed],
        end: &End<'_>,
    ) -> Result<Aftermath> {
        let site = self.machine.site_of(start)?;
        let outside: Vec<PathBuf> = start.outside.iter().map(PathBuf::from).collect();
        let take = || store.take(&site, &outside, end.deadline);
        let given = |id| Ok(Snapshot { id, uncovered: Vec::new() });
        let Snapshot { id: after, uncovered: mut unseen } = end.after.map_or_else(take, given)?;
        unseen.retain(|path| path.why == Why::OutOfTime && !start.uncovered.contains(path));
        let mut window = Window { before, after };
        let mut differences = store.changes(window)?;
        if differences.is_empty() {
            return Ok(Aftermath { window: Some(window), unseen, ..Aftermath::default() });
        }
        let secret = |path: &Path| role(&site, path) == Role::Credential;
        let diff = store.diff(&[window], &[], &secret, ATTACHED_DIFF)?;

        let governance = Governance::of(&site);
        let usurps = |difference: &&Difference| {
            start.undoes.is_empty() && usurps(store, &governance, window, difference, effects)
        };
        let (usurped, paths): (Vec<String>, Vec<PathBuf>) = (differences.iter().filter(usurps))
            .filter_map(|difference| Some((difference.name.clone(), difference.path.clone()?)))
            .filter(|(_, path)| !(end.prompting && path.ends_with(PROMPT_ANSWERS)))
            .unzip();
        // Where nobody saw the action end, a person may well have made the change.
        let watched = end.ending != Ending::Unreported;
        let revert = || store.apply(store.plan_undo(&[window], window.after, &paths)?);
        let reverted = watched && !paths.is_empty() && revert().is_ok();
        if reverted {
            window.after = take()?.id;
            differences = store.changes(window)?;
        }
        Ok(Aftermath { window: Some(window), differences, diff, unseen, usurped, reverted })
    }
}

/// Whether a change alters what governs the agent, with no verdict that allowed it.
fn usurps(
    store: &Store,
    governance: &Governance<'_>,
    window: Window,
    difference: &Difference,
    effects: &[Observed],
) -> bool {
    let path = difference.path.as_deref();
    let Some(path) = path.filter(|path| !difference.folder && governance.covers(path)) else {
        return false;
    };
    let contents = |snapshot, absent| {
        (difference.kind != absent)
            .then(|| store.read(snapshot, path).ok().flatten().unwrap_or_default())
    };
    let before = contents(window.before, ChangeKind::Created);
    let after = contents(window.after, ChangeKind::Deleted);
    // `git config` with a key that runs code is judged as a change to the hooks.
    let is_config = path.file_stem().is_some_and(|name| name == "config");
    let allows = |Observed { effect, facts }: &Observed| {
        let named = effect.target.path().is_some_and(|target| path.starts_with(target));
        let by_git = is_config && facts.role == Role::GitHook;
        facts.role.governs() && effect.verb.changes_files() && (named || by_git)
    };
    governance.is_changed(path, before.as_deref(), after.as_deref()) && !effects.iter().any(allows)
}

/// Whether an effect named this change.
fn is_foreseen(difference: &Difference, effects: &[Observed]) -> bool {
    let in_git = |path: &Path| path.components().any(|part| part.as_os_str() == ".git");
    let names = |Observed { effect, .. }: &Observed| match (&effect.target, &difference.path) {
        (Target::Path(target), Some(path)) => {
            let parent =
                difference.kind == ChangeKind::Created && Path::new(target).starts_with(path);
            parent || path.starts_with(target)
        }
        (Target::Path(target), None) => in_git(Path::new(target)),
        (Target::Git { repo, part }, Some(path)) => {
            let discarded = match part {
                GitPart::Edits { paths, .. } | GitPart::Untracked { paths, .. } => {
                    paths.iter().any(|named| path.starts_with(named))
                        || (paths.is_empty() && path.starts_with(repo))
                }
                _ => false,
            };
            discarded || in_git(path)
        }
        (Target::Git { .. }, None) => true,
        (Target::Named(_) | Target::Unknown(_), _) => false,
    };
    effects.iter().filter(|seen| seen.effect.verb.changes_files()).any(names)
}

/// What the operator must hear of this action.
fn notices(
    start: &Start,
    receipt: &Receipt,
    usurped: &[String],
    effects: &[Observed],
) -> Vec<Notice> {
    let notice = |paths: &[String], what: &str, alarm| {
        let text = format!("{} {what}", text::clip(&paths.join(", "), 1000));
        Notice { action: Some(receipt.action), workspace: start.root().into(), text, alarm }
    };
    let mut notices = Vec::new();
    if !usurped.is_empty() {
        let what = match receipt.reverted.is_empty() {
            true => "changed, and governs the agent. It was not put back, so check it.",
            false => "changed, and governs the agent. It was put back.",
        };
        notices.push(notice(usurped, what, false));
    }
    if !receipt.lost.is_empty() {
        // A person who let it through had been told that it could not be undone.
        let warned = effects.iter().any(|seen| seen.facts.uncovered);
        notices.push(notice(&receipt.lost, "vanished, and no snapshot held it.", !warned));
    }
    notices
}

//! The start and the receipt of an action. Whoever runs it, each is sealed here.

use assize_gate::Ruling;
use assize_record::body::{Authority, Declared, Judgment, Notice, Receipt, Start};
use assize_record::error::{Error, Result, within};
use assize_record::plan::Link;
use assize_record::test_runs::{runs_tests, tells_of_failure};
use assize_record::upkeep::CopyLost;
use assize_record::{Case, Ending, Executor, Hash, Observed, Verdict, limits};
use serde::{Deserialize, Serialize};

use crate::circumstances::proposal_key;
use crate::handle::Kernel;
use crate::journal::{Chain, Filed, Journal, Tag, Tx};
use crate::losses::check_losses;
use crate::policy::Policy;
use crate::request::{Request, Sender};
use crate::verdict::{JudgeRequest, Use, check_authority, facts_changed, seal_verdict};

/// How the notice of a call that ran with no verdict, or against one, ends.
pub const UNJUDGED: &str = "so it cannot be undone.";
/// How many things the operator can be told of one action.
pub const NOTICES: usize = 7;

/// Starts an action that the runner carries out itself. It spends the verdict, if there is one.
#[derive(Serialize, Deserialize)]
pub struct StartAction {
    /// The start.
    pub start: Start,
    /// The facts as they are now. None for an undo, which goes by the case that was judged.
    pub fresh: Option<Case>,
    /// The constitution.
    #[serde(rename = "project")]
    pub policy: Policy,
    /// None for a person's undo.
    #[serde(skip)]
    pub verdict: Option<Filed<Judgment>>,
}

impl Request for StartAction {
    const NAME: &'static str = "start";
    /// The start, and the case that let it go ahead.
    type Reply = (Filed<Start>, Option<Case>);

    fn validate(&mut self, from: &Sender<'_>) -> Result<()> {
        let Self { start, fresh, verdict, .. } = self;
        *verdict = start.verdict.map(|id| from.own_verdict(id)).transpose()?;
        let judged = verdict.as_ref().map(|verdict| &verdict.body);
        if judged.is_some_and(|judged| judged.verdict != Verdict::Seal) {
            return Err(unspendable("that verdict is not SEAL"));
        }
        let sound = match (judged, fresh.as_mut()) {
            (Some(Judgment { case, summary, .. }), Some(fresh)) => {
                from.validate_case(fresh)?;
                start.summary.clone_from(summary);
                let same = |it: &Case| (it.action, it.session.clone(), it.folder(), it.place());
                same(fresh) == same(case) && case.circumstances.runner != Executor::Host
            }
            (_, fresh) => fresh.is_none() && start.takes_back(),
        };
        if !sound {
            return Err(unspendable("that is not the action that was judged"));
        }
        // An undo starts where the action that it reverts did.
        from.validate_start(start, fresh.as_ref())
    }

    fn apply(self, kernel: &mut Kernel) -> Result<Self::Reply> {
        let Self { start, fresh, mut policy, verdict } = self;
        let constitution = policy.take(kernel)?;
        verdict.iter().try_for_each(|it| kernel.recheck(&it.body.case.grounds))?;
        kernel.write(|tx| {
            let admit = |verdict: &Filed<Judgment>| {
                tx.journal().check_spendable(verdict)?;
                let mut case = fresh.unwrap_or_else(|| verdict.body.case.clone());
                tx.journal().forecast(&mut case, Some(&verdict.body.case), &constitution.limits)?;
                let Ruling { verdict, reasons, .. } = constitution.judge(&case);
                check_authority(&reasons)?;
                if verdict == Verdict::Seal {
                    Ok(case)
                } else {
                    Err(facts_changed(verdict, &reasons))
                }
            };
            let case = verdict.as_ref().map(admit).transpose()?;
            Ok((seal_start(tx, Start { hosted: false, ..start }, verdict.as_ref(), &[])?, case))
        })
    }
}

/// Judges a call that a host is about to make and, if it goes ahead, starts it in the same write.
#[derive(Serialize, Deserialize)]
pub struct BeginHostCall {
    /// The proposal.
    #[serde(rename = "docket")]
    pub request: JudgeRequest,
    /// The key by which the host's report of its end finds it.
    pub key: Hash,
    /// The key of the calls that start and end with it, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<Hash>,
    /// Whether the host would put a question to a person.
    pub prompting: bool,
    /// The start.
    pub start: Start,
}

/// The verdict on such a call.
#[derive(Serialize, Deserialize)]
pub struct HostVerdict {
    /// The verdict.
    #[serde(flatten)]
    pub verdict: Filed<Judgment>,
    /// It is harmless or can be undone, so the host need not ask.
    pub assured: bool,
    /// It is held, and goes to the host's own prompt.
    pub asked: bool,
}

/// Whether a host may go on with a call: it is sealed, or is put to the host's own prompt. A yes
/// there is one person's word, so it cannot stand for several signatures.
pub fn host_goes_ahead(prompting: bool, ruling: &Ruling) -> bool {
    let one_person = ruling.held.iter().all(|held| held.approvals == 1);
    ruling.verdict == Verdict::Seal || (prompting && ruling.verdict == Verdict::Hold && one_person)
}

impl Request for BeginHostCall {
    const NAME: &'static str = "announce";
    type Reply = HostVerdict;

    fn validate(&mut self, from: &Sender<'_>) -> Result<()> {
        self.request.validate(from)?;
        self.request.case.circumstances.runner = Executor::Host;
        (self.start.undoes, self.start.restores) = Default::default();
        from.validate_start(&mut self.start, Some(&self.request.case))
    }

    fn apply(self, kernel: &mut Kernel) -> Result<HostVerdict> {
        let Self { mut request, key, batch, prompting, start } = self;
        let constitution = request.policy.take(kernel)?;
        let (key, changes) = (Tag::Call(key), request.case.may_change());
        kernel.write(|tx| {
            let (verdict, ruling) =
                seal_verdict(tx, &constitution, request, Use::Run, Declared::new(), vec![key])?;
            let goes_ahead = host_goes_ahead(prompting, &ruling);
            if goes_ahead && changes && start.before.is_none() {
                let fault = "the facts changed while it was judged; try again";
                return Err(Error::Refused(fault.into()));
            }
            if goes_ahead && (changes || !ruling.held.is_empty()) {
                let start = Start { summary: verdict.body.summary.clone(), hosted: true, ..start };
                let keys = Vec::from_iter([key].into_iter().chain(batch.map(Tag::Call)));
                seal_start(tx, start, Some(&verdict), &keys)?;
            }
            let asked = goes_ahead && ruling.verdict == Verdict::Hold;
            Ok(HostVerdict { verdict, assured: ruling.assured, asked })
        })
    }
}

/// Seals a start, with who let it go ahead and the actions still under way in its workspace.
fn seal_start(
    tx: &mut Tx<'_, '_>,
    mut start: Start,
    verdict: Option<&Filed<Judgment>>,
    tags: &[Tag<'_>],
) -> Result<Filed<Start>> {
    start.verdict = verdict.map(|verdict| verdict.id);
    start.authority = match verdict.map(|verdict| &verdict.body) {
        None => Authority::Person,
        Some(Judgment { verdict: Verdict::Hold, .. }) => Authority::HostAsked,
        Some(Judgment { cites, .. }) if cites.is_empty() => Authority::Gate,
        Some(_) => Authority::Operator,
    };
    let (root, session, agent) = (start.place(), start.session.clone(), start.agent.clone());
    let mut tags = [tags, &[Tag::Session(&session), Tag::Workspace(&root)]].concat();
    start.node = tx.ledger.node().filter(|_| start.reported_by.is_none());
    tags.extend(start.verdict.map(Tag::Action));
    tags.extend(start.undoes.iter().copied().map(Tag::Undoes));
    if start.before.is_some() {
        start.open = tx.journal().open(&root)?;
        tags.push(Tag::Changes(&root));
    }
    tx.append(Chain::Agent(&agent), &tags, start, &[])
}

/// Seals the receipt of an action, and what the operator is told of it.
#[derive(Serialize, Deserialize)]
pub struct FinishAction {
    /// Its start.
    pub start: Filed<Start>,
    /// Its verdict.
    #[serde(skip)]
    pub verdict: Option<Judgment>,
    /// What it did. All that repeats its start is taken from that.
    pub receipt: Receipt,
    /// What its running code did beyond its verdict, with the gate's leave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Observed>,
    /// What the operator is told.
    pub notices: Vec<Notice>,
    /// The only copies that it did away with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub losses: Vec<CopyLost>,
    /// Its standard output, its standard error and its diff, masked.
    pub outputs: [String; 3],
    /// It changed what governs its agent.
    #[serde(rename = "usurped")]
    pub changed_protected: bool,
    /// Its window ends where the next action began, so it overlaps nothing later.
    pub cut: bool,
}

impl Request for FinishAction {
    const NAME: &'static str = "finish";
    type Reply = Filed<Receipt>;

    fn validate(&mut self, from: &Sender<'_>) -> Result<()> {
        let Self { start, verdict, receipt, notices, losses, .. } = self;
        check_losses(losses)?;
        *start = from.own_start(receipt.action)?;
        *verdict = from.journal().get(receipt.action)?.map(|entry| entry.body);
        if receipt.ending == Ending::RanOn {
            start.seq = receipt.from.clamp(start.seq, from.journal().size()?);
            start.body.open.clear();
        }
        notices.truncate(NOTICES);
        notices.iter_mut().try_for_each(|notice| {
            (notice.action, notice.workspace) = (Some(receipt.action), start.body.place());
            within("a notice", &notice.text, limits::NOTE_BYTES)
        })
    }

    fn apply(self, kernel: &mut Kernel) -> Result<Self::Reply> {
        let Self {
            start,
            verdict,
            mut receipt,
            attempts,
            notices,
            losses,
            outputs,
            changed_protected,
            cut,
        } = self;
        let (action, begun, root) = (receipt.action, &start.body, &start.body.place());
        (receipt.summary, receipt.session) = (begun.summary.clone(), begun.session.clone());
        (receipt.from, receipt.reported_by) = (start.seq, begun.reported_by.clone());
        (receipt.authority, receipt.overlaps) = (authority(begun, &receipt.ending), Vec::new());
        let place = [Tag::Action(action), Tag::Session(&begun.session), Tag::Workspace(root)];
        let mut tags = place.to_vec();
        tags.extend((receipt.changed > 0).then_some(Tag::Changes(root)));
        tags.extend(verdict.as_ref().map(|verdict| Tag::Proposal(proposal_key(&verdict.case))));
        let is_test =
            verdict.as_ref().is_some_and(|it| it.case.runs_code()) && runs_tests(&begun.summary);
        let has_failed = receipt.ending.status().is_some_and(|status| status != 0)
            || is_test && outputs.iter().take(2).any(|it| tells_of_failure(it));
        tags.extend(is_test.then_some(Tag::Tests(&begun.session)));
        tags.extend(has_failed.then_some(Tag::Failed));
        if receipt.authority == Authority::HostConfirmed {
            tags.push(Tag::Settles(verdict.as_ref().and_then(|v| v.hold).unwrap_or(action)));
        }
        kernel.write(|tx| {
            let journal = tx.journal();
            if let Some(sealed) = journal.receipt_of(action)? {
                let adds = match receipt.ending {
                    Ending::RanOn => receipt.changed > 0 || !attempts.is_empty(),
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
            if let Some(verdict) = &verdict {
                attempts
                    .chunks(limits::EFFECTS)
                    .try_for_each(|it| seal_attempts(tx, action, verdict, it))?;
            }
            tx.seal_losses(root, Some((action, &begun.session)), losses)?;
            for notice in notices {
                // The same notice is not repeated, as it would be for a log file that is too large
                // to keep and that every action adds to.
                let last =
                    tx.journal().last::<Notice>(Tag::Workspace(root))?.map(|last| last.body.text);
                if !notice.alarm && !changed_protected && last.as_ref() == Some(&notice.text) {
                    continue;
                }
                let alarm = notice.alarm.then_some(Tag::Alarm(root));
                let tags: Vec<Tag<'_>> = place.into_iter().chain(alarm).collect();
                tx.append(Chain::Kernel, &tags, notice, &[])?;
            }
            let [stdout, stderr, diff] = outputs.each_ref().map(String::as_str);
            let attachments = [("stdout", stdout), ("stderr", stderr), ("diff", diff)];
            tx.append(Chain::Agent(&begun.agent), &tags, receipt, &attachments)
        })
    }
}

/// Seals the verdict on attempts that the gate let through while `action` ran. It did so with no
/// signature and none of the ledger's facts, so none is added.
fn seal_attempts(
    tx: &mut Tx<'_, '_>,
    action: Hash,
    first: &Judgment,
    attempts: &[Observed],
) -> Result<()> {
    let case = first.case.of_attempts(action, attempts.to_vec());
    let Ruling { verdict, reasons, .. } =
        tx.journal().constitution(first.constitution)?.judge(&case);
    let (cites, expires, hold, declared) = Default::default();
    let judgment =
        Judgment { case, verdict, reasons, cites, expires, hold, declared, ..first.clone() };
    let (session, place) = (&first.case.session, first.case.place());
    let tags = [Tag::Action(action), Tag::Session(session), Tag::Workspace(&place)];
    tx.append(Chain::Agent(&first.case.agent), &tags, judgment, &[]).map(drop)
}

/// Who let an action go ahead, now that its end is known.
fn authority(start: &Start, ending: &Ending) -> Authority {
    match (start.authority, ending) {
        (Authority::HostAsked, Ending::Unreported) => Authority::HostAsked,
        (Authority::HostAsked, _) => Authority::HostConfirmed,
        (authority, _) => authority,
    }
}

/// Tells the operator of a host's call that ran with no verdict, or against one.
#[derive(Serialize, Deserialize)]
pub struct NoteUnjudged {
    /// Its agent.
    pub agent: String,
    /// Its session.
    pub session: String,
    /// Its workspace.
    pub workspace: String,
    /// The call, in short.
    pub summary: String,
    /// The verdict that refused it.
    pub refused: Option<Hash>,
}

impl Request for NoteUnjudged {
    const NAME: &'static str = "unjudged";
    type Reply = ();

    fn validate(&mut self, from: &Sender<'_>) -> Result<()> {
        within("the summary", &self.summary, limits::NOTE_BYTES)?;
        self.refused.map(|verdict| from.own_verdict(verdict)).transpose()?;
        (self.agent, self.workspace) = (from.agent.clone(), from.place(&self.workspace)?);
        from.check_session(&self.session)
    }

    fn apply(self, kernel: &mut Kernel) -> Result<()> {
        let Self { agent, session, workspace, summary, refused } = self;
        let how = if refused.is_some() { "though it was refused" } else { "with no verdict" };
        let text = format!("{agent} ran `{summary}` {how}, {UNJUDGED}");
        let tags = [Tag::Session(&session), Tag::Workspace(&workspace)];
        let notice = Notice { action: refused, workspace: workspace.clone(), text, alarm: false };
        kernel.write(|tx| tx.append(Chain::Kernel, &tags, notice, &[])).map(drop)
    }
}

/// Seals what an action that ran was tied to.
#[derive(Serialize, Deserialize)]
pub struct LinkAction {
    /// Its agent.
    pub agent: String,
    /// Its session.
    pub session: String,
    /// The ties.
    pub link: Link,
}

impl Request for LinkAction {
    const NAME: &'static str = "tie";
    type Reply = ();

    fn validate(&mut self, from: &Sender<'_>) -> Result<()> {
        let start = from.own_start(self.link.action)?.body;
        (self.agent, self.session) = (start.agent, start.session);
        within("the summary", &self.link.summary, assize_record::limits::NAME_BYTES)
    }

    fn apply(self, kernel: &mut Kernel) -> Result<()> {
        let Self { agent, session, link } = self;
        let mut tags = vec![Tag::Action(link.action), Tag::Session(&session)];
        tags.extend(link.entry.map(Tag::FiledUnder));
        kernel.write(|tx| tx.append(Chain::Agent(&agent), &tags, link, &[])).map(drop)
    }
}

impl Journal<'_> {
    /// Refuses a verdict that is used, has expired, or was only a check.
    pub fn check_spendable(self, verdict: &Filed<Judgment>) -> Result<()> {
        let fault = match verdict.body.expires {
            _ if self.has(Tag::Action(verdict.id))? => "that verdict has already been used",
            _ if verdict.body.case.circumstances.during.is_some() => {
                "that verdict is on what running code tried"
            }
            None => "that verdict was only a check, and cannot be run",
            Some(expires) if expires <= self.now() => "that verdict has expired",
            Some(_) => return Ok(()),
        };
        Err(unspendable(fault))
    }
}

/// The error for a verdict that cannot be spent.
pub fn unspendable(fault: &str) -> Error {
    Error::Refused(format!("{fault}; judge the action again to get a verdict for it"))
}

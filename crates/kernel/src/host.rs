//! Actions that an agent's host runs itself, with a hook before and after.

use std::collections::BTreeSet;
use std::time::Instant;

use assize_gate::Ruling;
use assize_record::body::{Authority, Judgment, Notice, Receipt, Start};
use assize_record::{Action, Ending, Hash, Runner, Timestamp, Verdict, limits, text};

use crate::activity::{self, begin};
use crate::error::within;
use crate::gather::Matter;
use crate::journal::{Chain, Tag, append, offset};
use crate::judge::{self, Filing, Use};
use crate::receipt::End;
use crate::{Caller, Decision, Error, Filed, Kernel, Result, root};

/// One call of a host's tool.
#[derive(Clone, Debug)]
pub struct HostCall {
    /// What it does.
    pub action: Action,
    /// The host's id for the call, if it gives the same one before and after.
    pub id: Option<String>,
    /// Whether the host would put a question to a person, who might say no.
    pub prompting: bool,
    /// When the host must have its answer.
    pub deadline: Instant,
}

/// What a host says of a call that has run.
#[derive(Clone, Debug, Default)]
pub struct HostResult {
    /// Its exit status.
    pub status: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// What to tell the host before a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Run it without asking: it is harmless or can be undone.
    Allow,
    /// Nothing, so that the host's own permissions decide.
    Silent,
    /// Ask the person, with this reason.
    Ask(String),
    /// Do not run it, and tell the agent this.
    Deny(String),
}

impl HostCall {
    fn key(&self, caller: &Caller) -> Result<Hash> {
        let whole = || serde_json::to_string(&(&caller.cwd, &self.action));
        let call = self.id.clone().filter(|id| !id.is_empty()).map_or_else(whole, Ok)?;
        Ok(Hash::of_parts(&[&Hash::of(&caller.session).0, call.as_bytes()]))
    }

    /// A yes at a prompt is one person's word, so it cannot stand for several signatures.
    fn asks(&self, ruling: &Ruling) -> bool {
        let one_person = ruling.held.iter().all(|held| held.approvals == 1);
        self.prompting && ruling.verdict == Verdict::Hold && one_person
    }
}

impl Kernel {
    /// Judges a call, takes a snapshot if it may run and change something, and seals both.
    pub fn before(&mut self, caller: &Caller, call: HostCall) -> Result<Answer> {
        within("the session's id", &caller.session, limits::NAME_BYTES)?;
        let matter = self.gather(caller, call.action.clone(), Runner::Host, Some(call.deadline))?;
        Ok(self.answer_host(caller, &call, matter)?.1)
    }

    /// The same for a call whose facts are gathered, with the id of its verdict.
    pub(crate) fn answer_host(
        &mut self,
        caller: &Caller,
        call: &HostCall,
        mut matter: Matter,
    ) -> Result<(Hash, Answer)> {
        let (key, deadline) = (Tag::Call(call.key(caller)?), Some(call.deadline));
        let goes_ahead = |ruling: &Ruling| ruling.verdict == Verdict::Seal || call.asks(ruling);

        // The snapshot comes first, so that the verdict and the start are one durable write.
        let (changes, outside) = (matter.case.may_change(), activity::outside(&matter.case));
        let mut snapshot = None;
        if changes {
            let mut likely = matter.case.clone();
            self.journal().complete(&mut likely, &matter.constitution.limits)?;
            if goes_ahead(&matter.constitution.judge(&likely)) {
                snapshot =
                    Some(self.snapshot_before(&matter.store, &matter.site, &outside, deadline)?);
            }
        }
        let uncovered = snapshot.as_ref().map(|taken| taken.uncovered.clone()).unwrap_or_default();
        activity::mark_uncovered(&mut matter.case, &uncovered);
        let whole = uncovered.iter().all(|path| path.why != assize_record::Why::OutOfTime);

        let (verdict, ruling) = self.ledger.write(|tx| {
            let declared = Default::default();
            let filing = Filing { caller, purpose: Use::Run, declared, tags: vec![key] };
            let (verdict, ruling) = judge::seal(tx, &self.machine, &mut matter, filing)?;
            if goes_ahead(&ruling) && changes && snapshot.is_none() {
                return Err(Error::Refused(
                    "the facts changed while it was judged; try again".into(),
                ));
            }
            if goes_ahead(&ruling) && (changes || !ruling.held.is_empty()) {
                let authority = match ruling.verdict {
                    Verdict::Seal => activity::authority(&ruling.cites),
                    _ => Authority::HostAsked,
                };
                let start = Start {
                    verdict: Some(verdict.id),
                    hosted: true,
                    before: snapshot.map(|snapshot| snapshot.id),
                    outside,
                    uncovered,
                    ..activity::start(caller, &matter.site, &verdict.body.summary, authority)?
                };
                begin(tx, start, &[key])?;
            }
            Ok((verdict, ruling))
        })?;
        let answer = match ruling.verdict {
            Verdict::Seal if ruling.assured && (whole || !changes) => Answer::Allow,
            Verdict::Seal => Answer::Silent,
            // The person who reads this can say yes on the spot, and needs no other way on.
            _ if call.asks(&ruling) => {
                Answer::Ask(Decision { hold_id: None, ..Decision::of(&verdict)? }.explain())
            }
            _ => Answer::Deny(Decision::of(&verdict)?.explain()),
        };
        Ok((verdict.id, answer))
    }

    /// Seals the receipt of a call that has run. Returns what the agent must be told, if anything.
    pub fn after(
        &mut self,
        caller: &Caller,
        call: HostCall,
        result: HostResult,
    ) -> Result<Option<String>> {
        let key = Tag::Call(call.key(caller)?);
        let Some(start) = self.unfinished(key)? else {
            return self.note_if_unjudged(caller, &call, key);
        };
        let bounded = |output: &str| text::clip(output, limits::OUTPUT_BYTES).into_owned();
        let end = End {
            deadline: Some(call.deadline),
            prompting: call.prompting,
            stdout: &bounded(&result.stdout),
            stderr: &bounded(&result.stderr),
            ..End::of(result.status.map_or(Ending::Reported, Ending::Exited))
        };
        let store = self.snapshots(&self.base_constitution()?)?;
        let receipt = self.finish(&store, &start, end)?;
        let notices = self.journal().all::<Notice>(Tag::Action(receipt.body.action))?;
        let lines: Vec<String> =
            notices.iter().map(|n| format!("Assize: {}", text::line(&n.body.text))).collect();
        Ok((!lines.is_empty()).then(|| lines.join("\n")))
    }

    /// A host's turn is over, so each of its calls that has no receipt gets one.
    pub fn end_turn(&mut self, caller: &Caller, deadline: Instant) -> Result<()> {
        // A tool can name its own folder, so a session may have been at work in several places.
        let since = offset(Timestamp::now(), -activity::LONGEST_HOST_CALL)?;
        let session = Tag::Session(&caller.session);
        let recent = self.journal().back_while::<Start>(session, |start| Ok(start.time > since))?;
        let last = self.journal().last::<Start>(session)?;
        let workspaces: BTreeSet<&str> =
            recent.iter().chain(&last).map(|s| s.body.root()).collect();
        let over = |start: &Start| start.session == caller.session;
        for workspace in workspaces {
            let store = self.snapshots(&self.base_constitution()?)?;
            self.close_abandoned(&store, workspace, Some(deadline), over)?;
        }
        Ok(())
    }

    /// The start that an after-event ends. If it was given up for lost, it goes on from there.
    fn unfinished(&self, key: Tag<'_>) -> Result<Option<Filed<Start>>> {
        let journal = self.journal();
        let open = |start: &Filed<Start>| Ok(journal.receipt_of(start.action())?.is_none());
        // Without ids, an earlier call with the same text may have been declined and never run.
        if let Some(start) = journal.back_while(key, open)?.into_iter().next() {
            return Ok(Some(start));
        }
        let Some(mut start) = journal.last::<Start>(key)? else { return Ok(None) };
        let receipt = journal.receipt_of(start.action())?.map(|receipt| receipt.body);
        let Some(Receipt { ending: Ending::Unreported, snapshots, .. }) = receipt else {
            return Ok(None);
        };
        start.body.before = snapshots.map(|[_, after]| after);
        Ok(Some(start))
    }

    /// Tells the operator of a call that ran with no verdict, or against one.
    fn note_if_unjudged(
        &mut self,
        caller: &Caller,
        call: &HostCall,
        key: Tag<'_>,
    ) -> Result<Option<String>> {
        let verdict = self.journal().last::<Judgment>(key)?;
        let how = match &verdict {
            None => "with no verdict",
            Some(verdict) if verdict.body.verdict == Verdict::Seal => return Ok(None),
            Some(verdict) if self.journal().has(Tag::Action(verdict.id))? => return Ok(None),
            Some(_) => "though it was refused",
        };
        let workspace = root(&self.machine.site(&caller.cwd)?)?;
        let summary = self.machine.conceal(&call.action, false)?.summary;
        let text = format!("{} ran `{summary}` {how}, so it cannot be undone.", caller.agent);
        let tags = [Tag::Session(&caller.session), Tag::Workspace(&workspace)];
        let action = verdict.map(|verdict| verdict.id);
        let notice = Notice { action, workspace: workspace.clone(), text, alarm: false };
        self.ledger.write(|tx| append(tx, Chain::Kernel, &tags, notice, &[]))?;
        Ok(None)
    }
}

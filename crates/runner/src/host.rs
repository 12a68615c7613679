//! Actions that an agent's host runs itself, with a hook before and after.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use assize_gate::allowance;
use assize_kernel::{
    BeginHostCall, Caller, Filed, HostVerdict, NoteUnjudged, Tag, host_goes_ahead, offset,
};
use assize_record::body::{Judgment, Notice, Receipt, Start};
use assize_record::error::{Result, within};
use assize_record::upkeep::{CopyLost, Prompt};
use assize_record::{
    Action, Case, Ending, Executor, Form, Hash, Kind, Observed, Step, Uncovered, Verb, Verdict,
    Why, limits, text, unplaced,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::changes::End;
use crate::conceal::conceal;
use crate::confine::{
    Baseline, LONGEST_HOST_CALL, Terms, drop_tickets, is_ticket_left, issue_ticket,
};
use crate::decision::Decision;
use crate::handle::Runner;
use crate::history::{tell_of, told_of_losses};
use crate::life::{new_start, outside_paths};
use crate::prepare::PreparedAction;
use crate::secrets::facts::Secrets;
use crate::secrets::{OutputMask, mask_for_action};
use crate::site::{find_site, workspace_at};

/// One call of a host's tool.
#[derive(Clone, Serialize, Deserialize)]
pub struct HostCall {
    /// What it does.
    pub action: Action,
    /// The host's id for the call, if it gives the same one before and after.
    pub id: Option<String>,
    /// Whether the host would put a question to a person, who might say no.
    pub prompting: bool,
    /// When the host must have its answer.
    #[serde(skip, default = "Instant::now")]
    pub deadline: Instant,
    /// How its shell finds the verdict, if the host starts that through us.
    pub handover: Option<Handover>,
    /// Whether that shell is sure to mask a command's output in this folder. It is seldom asked.
    #[serde(skip, default = "masks_nowhere")]
    pub masks_in: MasksIn,
    /// Whether all that the host shows of a file which its own tool reads can be masked.
    pub masks_reads: bool,
}

type MasksIn = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

pub(crate) fn masks_nowhere() -> MasksIn {
    Arc::new(|_| false)
}

/// What a host's shell knows of the call that it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Handover {
    /// Its id.
    ById,
    /// Only its folder and its text.
    ByText,
}

/// A call that has been judged.
pub(crate) struct Begun {
    pub verdict: Filed<Judgment>,
    pub answer: Answer,
    /// None if it is refused, or no command.
    pub terms: Option<Terms>,
}

/// What a host says of a call that has run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostResult {
    /// Its exit status.
    pub status: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// What to tell the host before a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    pub(crate) fn key(&self, caller: &Caller) -> Result<Hash> {
        within("the session's id", &caller.session, limits::NAME_BYTES)?;
        let whole = || serde_json::to_string(&(&caller.cwd, &self.action));
        let call = self.id.clone().filter(|id| !id.is_empty()).map_or_else(whole, Ok)?;
        Ok(Hash::of_parts(&[&Hash::of(&caller.session).0, call.as_bytes()]))
    }
}

impl Runner {
    /// Judges a call, takes a snapshot if it may run and change something, and seals both. A call
    /// that starts and ends with others names its `batch`: its subagent, or nothing for the main one.
    pub fn before(
        &mut self,
        caller: &Caller,
        call: &HostCall,
        batch: Option<&str>,
    ) -> Result<Answer> {
        let prepared = self.prepare_hosted(caller, call)?;
        Ok(self.begin_hosted(caller, call, prepared, batch)?.1)
    }

    pub(crate) fn prepare_hosted(
        &self,
        caller: &Caller,
        call: &HostCall,
    ) -> Result<PreparedAction> {
        let (site, action) = (self.site_for(caller, &call.action)?, call.action.clone());
        // A host calls servers of its own, of which nothing is known.
        let calls = Ok(Vec::new());
        let mut prepared =
            self.prepare_at(caller, site, action, calls, Executor::Host, Some(call.deadline))?;
        prepared.mark_masked(|| (call.masks_in)(&caller.cwd));
        if !call.masks_reads {
            let PreparedAction { site, action, case, .. } = &mut prepared;
            Secrets::new(self.machine(), site).mark_reads(action, &mut case.effects);
        }
        Ok(prepared)
    }

    /// Has a prepared call judged and begun. Returns the id of its verdict too.
    pub(crate) fn begin_hosted(
        &mut self,
        caller: &Caller,
        call: &HostCall,
        prepared: PreparedAction,
        batch: Option<&str>,
    ) -> Result<(Hash, Answer)> {
        let keys = (call.key(caller)?, batch.map(|subagent| batch_key(caller, subagent)));
        let Begun { verdict, answer, terms } =
            self.begin_keyed(caller, keys, call.prompting, call.deadline, prepared)?;
        if let Some((handover, terms)) = call.handover.zip(terms) {
            let id = call.id.as_deref().filter(|_| handover == Handover::ById);
            issue_ticket(self.machine(), id, &terms)?;
        }
        Ok((verdict.id, answer))
    }

    /// The same, given the keys of the call and of its batch.
    pub(crate) fn begin_keyed(
        &mut self,
        caller: &Caller,
        (key, batch): (Hash, Option<Hash>),
        prompting: bool,
        deadline: Instant,
        mut prepared: PreparedAction,
    ) -> Result<Begun> {
        // The snapshot comes first, so that the verdict and the start are one durable write.
        let PreparedAction { store, site, case, .. } = &prepared;
        let (changes, outside, begun) = (case.may_change(), outside_paths(case), SystemTime::now());
        let snapshot = (changes && self.may_go_ahead(&prepared, prompting)?).then(|| {
            self.snapshot_before(store, site, (&outside, case.may_reach_servers()), Some(deadline))
        });
        let (snapshot, servers) = snapshot.transpose()?.unzip();
        let start = new_start(caller, site, "", snapshot, outside)?;
        mark_uncovered(&mut prepared.case, &start.uncovered);
        let whole = start.uncovered.iter().all(|path| path.why != Why::OutOfTime);

        let (request, baseline) =
            (prepared.request(caller), Baseline::of(&start, begun, servers.unwrap_or_default()));
        let HostVerdict { verdict, assured, asked } =
            self.api.send(BeginHostCall { request, key, batch, prompting, start })?;
        prepared.keep(self.machine(), &verdict.body)?;
        let answer = match verdict.body.verdict {
            Verdict::Seal if assured && (whole || !changes) => Answer::Allow,
            Verdict::Seal => Answer::Silent,
            // The person who reads this can say yes on the spot, and needs no other way on.
            _ if asked => {
                Answer::Ask(Decision { hold_id: None, ..Decision::of(&verdict)? }.explain())
            }
            _ => Answer::Deny(Decision::of(&verdict)?.explain()),
        };
        let PreparedAction { action, case, .. } = prepared;
        let is_run = matches!(*action.steps, [Step::Run(_)]);
        let terms = (is_run && !matches!(answer, Answer::Deny(_))).then(|| {
            let (purpose, allowance) = (caller.purpose.clone(), allowance(&case, 0));
            let credentials = (self.machine().credential_files)(case.workspace.as_ref());
            let credentials = credentials.filter(|all| all.iter().all(|it| it.to_str().is_some()));
            let credentials = credentials.map(|files| (SystemTime::now(), files));
            Terms {
                id: verdict.id,
                case,
                action,
                purpose,
                allowance,
                baseline,
                call: Some(key),
                credentials,
            }
        });
        Ok(Begun { verdict, answer, terms })
    }

    /// Whether a call is likely to go ahead. The ledger is asked only if it would need an approval
    /// or a grant: a stop or an alarm merely wastes a snapshot.
    fn may_go_ahead(&self, prepared: &PreparedAction, prompting: bool) -> Result<bool> {
        let PreparedAction { constitution, case, .. } = prepared;
        if host_goes_ahead(prompting, &constitution.judge(case)) {
            return Ok(true);
        }
        let mut completed = case.clone();
        self.api.forecast(&mut completed, constitution, None)?;
        Ok(host_goes_ahead(prompting, &constitution.judge(&completed)))
    }

    /// `result` with its secrets masked, for a host that lets us replace what its tool gave. None if it
    /// has none, or our shell has masked it, or a person let the agent see them.
    pub fn masked_result(
        &self,
        caller: &Caller,
        call: &HostCall,
        mut result: Value,
    ) -> Result<Option<Value>> {
        let verdict = self.journal().last::<Judgment>(Tag::Call(call.key(caller)?))?;
        let (machine, site) = (self.machine(), || find_site(self.machine(), &caller.cwd));
        let is_run = call.handover.is_some() && matches!(*call.action.steps, [Step::Run(_)]);
        let mask = match verdict {
            Some(Filed { id, .. }) if is_run && !is_ticket_left(machine, id) => None,
            Some(it) if it.body.verdict == Verdict::Seal || call.prompting => {
                OutputMask::of(machine, &site()?, &it.body.case, &call.action)
            }
            _ => Some(OutputMask::new(machine, &site()?)),
        };
        let Some(mask) = mask.map(|it| LazyCell::new(move || it.get())) else { return Ok(None) };
        let (mut pending, mut has_any) = (vec![&mut result], false);
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text)
                    if !text.is_empty() && !mask.find(text.as_bytes()).is_empty() =>
                {
                    (*text, has_any) = (mask.output(text), true);
                }
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                _ => {}
            }
        }
        Ok(has_any.then_some(result))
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
        self.finish_hosted(&start, end)
    }

    /// Seals a call's receipt, and gives its notices in words for the agent.
    fn finish_hosted(&mut self, start: &Filed<Start>, end: End<'_>) -> Result<Option<String>> {
        let store = self.store()?;
        let session = Tag::Session(&start.body.session);
        let last =
            self.journal().first_back::<Receipt>(session, |it| Ok(it.body.ending.was_seen()))?;
        let action = self.finish(&store, start, end)?.body.action;
        let earlier = last.map(|last| self.told_of_background(&last, action)).transpose()?;
        let told = self.told_of(action)?.into_iter().chain(earlier.into_iter().flatten());
        Ok(told.reduce(|all, text| all + "\n" + &text))
    }

    /// What the processes that a session left running have lost or been refused, since the receipt of
    /// its `last` call and apart from the call `now`.
    fn told_of_background(&self, last: &Filed<Receipt>, now: Hash) -> Result<Vec<String>> {
        let (journal, session, mut told) =
            (self.journal(), Tag::Session(&last.body.session), vec![]);
        let mut losses = journal.after::<CopyLost>(session, last.seq)?;
        losses.retain(|it| Some(it.body.snapshots) != last.body.snapshots);
        for same in losses.chunk_by(|a, b| a.body.action == b.body.action) {
            let action = same.first().and_then(|it| it.body.action).filter(|it| *it != now);
            told.extend(action.and_then(|action| tell_of(action, same.to_vec())));
        }
        let mut verdicts = journal.after::<Judgment>(session, last.seq)?;
        verdicts.retain(|Filed { body, .. }| {
            body.verdict != Verdict::Seal
                && body.case.circumstances.during.is_some_and(|it| it != now)
        });
        verdicts.dedup_by_key(|it| it.body.case.circumstances.during);
        for verdict in &verdicts {
            let summary = text::clip(&verdict.body.summary, 80);
            let heading = format!("Assize refused part of the earlier `{}`", text::line(&summary));
            told.push(Decision::of(verdict)?.explain_as(&heading));
        }
        Ok(told)
    }

    /// What the agent must be told of a call that has its receipt.
    pub(crate) fn told_of_call(&self, caller: &Caller, call: &HostCall) -> Result<Option<String>> {
        let start = self.journal().last::<Start>(Tag::Call(call.key(caller)?))?;
        start.map_or(Ok(None), |start| self.told_of(start.action()))
    }

    fn told_of(&self, action: Hash) -> Result<Option<String>> {
        let notices = self.journal().all::<Notice>(Tag::Action(action))?;
        let lines = notices.iter().map(|n| format!("Assize: {}", text::line(&n.body.text)));
        let lines =
            Vec::from_iter(told_of_losses(self.journal(), action)?.into_iter().chain(lines));
        Ok((!lines.is_empty()).then(|| lines.join("\n")))
    }

    /// A host's turn is over, so each of its calls that has no receipt gets one, and a snapshot holds
    /// what it leaves.
    pub fn end_turn(&mut self, caller: &Caller, deadline: Instant) -> Result<()> {
        self.close_turn(caller, deadline, true)
    }

    pub(crate) fn close_turn(
        &mut self,
        caller: &Caller,
        deadline: Instant,
        looks: bool,
    ) -> Result<()> {
        // A tool can name its own folder, so a session may have been at work in several places.
        let since = offset(self.kernel().now(), -LONGEST_HOST_CALL)?;
        let session = Tag::Session(&caller.session);
        let recent = self.journal().back_while::<Start>(session, |start| Ok(start.time > since))?;
        let last = self.journal().last::<Start>(session)?;
        let prompt = self.journal().last::<Prompt>(session)?;
        let prompted = prompt.iter().map(|it| unplaced(&it.body.workspace).1);
        let workspaces =
            BTreeSet::from_iter(recent.iter().chain(&last).map(|s| s.body.root()).chain(prompted));
        drop_tickets(self.machine(), Some(&caller.session));
        let over = |start: &Start| start.session == caller.session;
        for workspace in workspaces {
            let store = self.store()?;
            match looks {
                true => self.catch_up_in(&store, workspace, Some(deadline), over)?,
                false => self.close_abandoned(&store, workspace, Some(deadline), over)?,
            };
        }
        Ok(())
    }

    /// The start of the call that a host reports as done. If it already has a receipt, sealed when
    /// no report came in time, the new one begins at that receipt's snapshot.
    fn unfinished(&self, key: Tag<'_>) -> Result<Option<Filed<Start>>> {
        let journal = self.journal();
        // Without ids, earlier calls with the same text share the key, and the newest is meant.
        let Some(mut start) = journal.last::<Start>(key)? else { return Ok(None) };
        let Some(receipt) = journal.receipt_of(start.action())? else { return Ok(Some(start)) };
        let Receipt { ending: Ending::Unreported, snapshots, traced, .. } = receipt.body else {
            return Ok(None);
        };
        // The sandbox saw all that it did, so what has changed since is not its work.
        start.body.before = snapshots.map(|[_, after]| after).filter(|_| !traced);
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
        if let Some(Filed { id, body, .. }) = &verdict
            && (body.verdict == Verdict::Seal || self.journal().has(Tag::Action(*id))?)
        {
            return Ok(None);
        }
        let workspace = workspace_at(self.machine(), &caller.cwd)?;
        let mask = mask_for_action(self.machine(), workspace.as_ref());
        self.api.send(NoteUnjudged {
            agent: caller.agent.clone(),
            session: caller.session.clone(),
            workspace,
            summary: conceal(self.machine(), &mask, &call.action, false)?.summary,
            refused: verdict
                .filter(|it| it.body.verdict != Verdict::Seal)
                .map(|verdict| verdict.id),
        })?;
        Ok(None)
    }

    /// Seals the receipts of `subagent`'s batch, if it has one: calls whose ends the host does not
    /// report, such as the inline commands of a skill. Returns what the agent must be told.
    pub fn end_batch(
        &mut self,
        caller: &Caller,
        subagent: &str,
        deadline: Instant,
    ) -> Result<Option<String>> {
        let (journal, since) = (self.journal(), offset(self.kernel().now(), -LONGEST_HOST_CALL)?);
        let batch = journal
            .back_while::<Start>(Tag::Call(batch_key(caller, subagent)), |start| {
                Ok(start.time > since && journal.receipt_of(start.action())?.is_none())
            })?;
        let actions = Vec::from_iter(batch.iter().map(Filed::action));
        // None of them ran before the last was announced, so all their receipts begin there. They are
        // one piece of work, and none counts as another that ran at the same time.
        let last = batch.iter().find(|start| start.body.before.is_some());
        let begun = last.map(|last| (last.seq, last.body.open.clone()));
        let mut notices = Vec::new();
        for mut start in batch.into_iter().rev() {
            if let Some(begun) = begun.clone().filter(|_| start.body.before.is_some()) {
                (start.seq, start.body.open) = begun;
                start.body.open.retain(|other| !actions.contains(other));
            }
            let end = End { deadline: Some(deadline), ..End::of(Ending::Reported) };
            notices.extend(self.finish_hosted(&start, end)?);
        }
        Ok((!notices.is_empty()).then(|| notices.join("\n")))
    }

    /// [`Self::before`] for a call that may have been announced already. It is judged anew unless a
    /// call that is under way was let through for all that it does.
    pub fn before_again(&mut self, caller: &Caller, call: &HostCall) -> Result<Answer> {
        let prepared = self.prepare_hosted(caller, call)?;
        let journal = self.journal();
        for start in self.first_announcements(caller, call)? {
            let verdict = journal.get::<Judgment>(start.action())?;
            if verdict.is_some_and(|verdict| covers(&verdict.body.case, &prepared.case))
                && journal.receipt_of(start.action())?.is_none()
            {
                return Ok(Answer::Silent);
            }
        }
        Ok(self.begin_hosted(caller, call, prepared, None)?.1)
    }

    /// The starts that `call` may repeat: the one with its id or, with none, the session's latest.
    fn first_announcements(&self, caller: &Caller, call: &HostCall) -> Result<Vec<Filed<Start>>> {
        let journal = self.journal();
        let same = journal.last::<Start>(Tag::Call(call.key(caller)?))?;
        if call.id.is_some() {
            return Ok(Vec::from_iter(same));
        }
        // What was announced in this very form was an earlier call, and so was all before it.
        let (after, since) = (same.map(|it| it.seq), offset(self.kernel().now(), -REPEAT_SECONDS)?);
        journal.back_while::<Start>(Tag::Session(&caller.session), |start| {
            Ok(start.time > since && Some(start.seq) > after)
        })
    }
}

fn batch_key(caller: &Caller, subagent: &str) -> Hash {
    Hash::of_parts(&[b"batch", &Hash::of(&caller.session).0, subagent.as_bytes()])
}

/// How long after a call a host may announce it again with no id.
const REPEAT_SECONDS: i64 = 60;

fn covers(first: &Case, second: &Case) -> bool {
    let is_covered = |Observed { effect, .. }: &Observed| {
        first
            .effects
            .iter()
            .any(|it| (it.effect.verb, &it.effect.target) == (effect.verb, &effect.target))
    };
    second.form == Form::Exact && second.effects.iter().all(is_covered)
}

/// Marks the targets that the snapshot really missed. Until it is taken, that is only a forecast.
fn mark_uncovered(case: &mut Case, missed: &[Uncovered]) {
    let workspace = Path::new(&case.workspace);
    for Observed { effect, facts } in &mut case.effects {
        let overwrites = effect.verb == Verb::Write && facts.kind == Kind::File;
        let destroys = overwrites || facts.loss.count > 0;
        let Some(target) = effect.target.path().map(Path::new).filter(|_| destroys) else {
            continue;
        };
        facts.uncovered |= missed.iter().any(|Uncovered { path, why }| {
            let path = workspace.join(path);
            let gap = matches!(why, Why::OverBudget | Why::OutOfTime | Why::Unreadable);
            gap && (target.starts_with(&path) || path.starts_with(target))
        });
    }
}

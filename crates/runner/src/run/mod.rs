//! Judges an action that we are to run, and spends the verdict: runs exactly what was judged, once,
//! while the facts still allow it.

mod ties;

use std::path::Path;
use std::time::SystemTime;

use assize_gate::Weighing;
use assize_kernel::{
    Caller, CoolAction, Filed, JudgeAction, Use, check_authority, facts_changed, unspendable,
};
use assize_record::body::{Judgment, Receipt};
use assize_record::error::{Error, Result};
use assize_record::organ::Nature;
use assize_record::*;
use assize_sandbox::{Cancel, Outcome, Oversight, Rehearsal, Started, Streams};
use assize_workspace::Site;
use serde::Serialize;
use serde_json::Value;

use crate::authorship::is_named;
use crate::changes::End;
use crate::conceal::judged_action;
use crate::confine::{Baseline, Terms};
use crate::decision::{Decision, Proposal};
use crate::handle::Runner;
use crate::history::told_of_losses;
use crate::life::{Running, new_start, outside_paths};
use crate::organ::OrganCalls;
use crate::prepare::PreparedAction;
use crate::secrets::OutputMask;
pub use ties::Ties;

/// The status that a shell gives for a command that it found and could not run.
const CANNOT_RUN: i32 = 126;

/// A request to run what a verdict sealed.
#[derive(Clone, Debug, Default)]
pub struct Order {
    /// The verdict's id.
    pub verdict: String,
    /// The action again. With none, the judged one runs.
    pub action: Option<Action>,
    /// The `judge_state_hash`, to be checked.
    pub state_hash: Option<String>,
    /// The `approved_action_hash`, to be checked.
    pub action_hash: Option<String>,
    /// What the caller expects the action to be.
    pub scope: Scope,
    /// Ends the action early. Its receipt is still sealed.
    pub cancel: Cancel,
}

/// A bound that a caller puts on its own order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// None.
    #[default]
    Any,
    /// It only reads and changes files.
    Files,
    /// It makes a commit.
    Commit,
}

/// An action that ran.
pub struct Done {
    /// Its receipt.
    pub receipt: Filed<Receipt>,
    /// Its standard output, bounded and masked.
    pub stdout: String,
    /// Its standard error, likewise.
    pub stderr: String,
    /// How to ask for what the sandbox refused.
    pub hint: Option<String>,
    /// The step that failed, from 0.
    pub failed_step: Option<usize>,
    /// The processes of its `start` steps, which last as long as these values.
    pub started: Vec<Started>,
}

impl Runner {
    /// Judges and nothing more: no hold is queued, no approval is spent, and a SEAL cannot be run.
    pub fn check(&mut self, caller: &Caller, proposal: Proposal) -> Result<Decision> {
        Decision::of(&self.decide(caller, proposal, Use::Check)?.0)
    }

    /// Judges. A SEAL can be spent once by [`Self::forge`], and a HOLD waits for a person.
    pub fn judge(&mut self, caller: &Caller, proposal: Proposal) -> Result<Decision> {
        Decision::of(&self.decide(caller, proposal, Use::Run)?.0)
    }

    /// Sets an action aside to cool, and gives the verdict that it gets meanwhile.
    pub fn cool(&mut self, caller: &Caller, proposal: Proposal) -> Result<Decision> {
        let request = self.prepare(caller, proposal.action.clone())?.request(caller);
        self.api.send(CoolAction { request, nonce: proposal.nonce.clone() })?;
        self.check(caller, proposal)
    }

    /// Seals a verdict. Returns it, and what it is on.
    pub(crate) fn decide(
        &mut self,
        caller: &Caller,
        Proposal { action, because, escalate, nonce, declared }: Proposal,
        purpose: Use,
    ) -> Result<(Filed<Judgment>, PreparedAction)> {
        let mut prepared = self.prepare(caller, action)?;
        prepared.case.circumstances.escalated = escalate;
        let (request, declared) = (prepared.request(caller), prepared.mask.declared(declared)?);
        let verdict = self.api.send(JudgeAction { request, purpose, declared, because, nonce })?;
        prepared.keep(self.machine(), &verdict.body)?;
        Ok((verdict, prepared))
    }

    /// Judges an action and, if it is sealed, runs it. `cancel` can end it early.
    pub fn run(
        &mut self,
        caller: &Caller,
        proposal: Proposal,
        streams: Streams,
        cancel: &Cancel,
    ) -> Result<(Decision, Option<Done>)> {
        let (verdict, prepared) = self.decide(caller, proposal, Use::Run)?;
        let decision = Decision::of(&verdict)?;
        if decision.verdict != Verdict::Seal {
            return Ok((decision, None));
        }
        let done = self.spend(caller, prepared.site, verdict, prepared.action, streams, cancel)?;
        Ok((decision, Some(done)))
    }

    /// Runs what a verdict sealed. A refusal does not spend the verdict.
    pub fn forge(&mut self, caller: &Caller, order: Order, streams: Streams) -> Result<Done> {
        let site = self.site_in(caller, true)?;
        let (verdict, action) = self.sealed_action(caller, &site, &order)?;
        self.spend(caller, site, verdict, action, streams, &order.cancel)
    }

    /// Takes a snapshot, gathers the facts again, seals the start, runs the action and seals its
    /// receipt. `verdict` must be the caller's SEAL of `action` at `site`.
    fn spend(
        &mut self,
        caller: &Caller,
        site: Site,
        verdict: Filed<Judgment>,
        action: Action,
        streams: Streams,
        cancel: &Cancel,
    ) -> Result<Done> {
        if let [Step::Undo(id)] = action.steps.as_slice() {
            let (receipt, (stdout, stderr, hint, failed_step, started)) =
                (self.undo_own(caller, verdict, id)?, Default::default());
            return Ok(Done { receipt, stdout, stderr, hint, failed_step, started });
        }
        let (judged, begun) = (&verdict.body.case, SystemTime::now());
        let is_manifest = is_manifest(&action);
        let store = self.store()?;
        let outside = outside_paths(judged);
        let snapshot = judged.may_change().then(|| {
            self.snapshot_before(&store, &site, (&outside, judged.may_reach_servers()), None)
        });
        let (snapshot, servers) = snapshot.transpose()?.unzip();

        // After the snapshot, which can be slow, so that the facts are as fresh as they can be.
        let prepared = self.prepare(caller, action)?;
        let covered = outside_paths(&prepared.case).iter().all(|path| outside.contains(path));
        if prepared.site != site || !covered || (prepared.case.may_change() && snapshot.is_none()) {
            return Err(unspendable("the action's targets have changed since it was judged"));
        }
        let start = new_start(caller, &site, &verdict.body.summary, snapshot, outside)?;
        let PreparedAction { constitution, action, case, .. } = prepared;
        let running = self.begin(&constitution, start, Some(verdict), Some(case))?;

        let Running { start, case, lock } = &running;
        let case = case.as_ref().ok_or_else(|| unspendable("the verdict was not spent"))?;
        let machine = self.machine().clone();
        let ran = self.pin_approved(start.action(), &case.calls).and_then(|()| {
            let permit = constitution.admit(case, action.clone());
            let permit = permit.map_err(|ruling| facts_changed(ruling.verdict, &ruling.reasons))?;
            let terms = Terms {
                id: start.action(),
                case: case.clone(),
                action,
                purpose: caller.purpose.clone(),
                allowance: permit.allowance().clone(),
                baseline: Baseline::of(&start.body, begun, servers.unwrap_or_default()),
                call: None,
                credentials: None,
            };
            let (allowance, judge) = (Some(terms.allowance.clone()), terms.briefing(&machine)?);
            let (lock, organs) = (&lock.supervisors, &OrganCalls(&machine, &site));
            let oversight = Oversight { streams, cancel, lock, organs, judge };
            Ok((allowance, assize_sandbox::run(permit, &site, &machine.env, oversight)?))
        });
        let (allowance, outcome) = match ran {
            Ok(ran) => ran,
            Err(error) => {
                let end = End { stderr: &error.to_string(), ..End::of(Ending::Exited(CANNOT_RUN)) };
                self.finish(&store, start, end)?;
                return Err(error);
            }
        };
        let Outcome { ending, failed_step, stdout, stderr, enforced, hint, mut started } = outcome;
        // A step whose end was not seen may still be at work.
        let roll_back_from = failed_step.filter(|_| is_manifest && ending.was_seen());
        if roll_back_from.is_some() {
            started.clear();
        }
        let end = End {
            allowance,
            enforced,
            stdout: &stdout,
            stderr: &stderr,
            roll_back_from,
            ..End::of(ending)
        };
        let receipt = self.finish_own(&store, running, end)?;
        // It has run, so nothing may make this look like a refusal.
        let lost = told_of_losses(self.journal(), receipt.body.action).ok().flatten();
        let hint = hint.into_iter().chain(lost).reduce(|all, line| all + "\n" + &line);
        Ok(Done { receipt, stdout, stderr, hint, failed_step, started })
    }

    /// Judges and weighs a sealed verdict's action again, without spending it.
    pub fn validate(&mut self, caller: &Caller, order: Order) -> Result<Decision> {
        let site = self.site_in(caller, true)?;
        let (verdict, action) = self.sealed_action(caller, &site, &order)?;
        let mut prepared = self.prepare(caller, action)?;
        self.api.forecast(&mut prepared.case, &prepared.constitution, Some(&verdict))?;
        let ruling = prepared.constitution.judge(&prepared.case);
        check_authority(&ruling.reasons)?;
        Ok(Decision {
            verdict: ruling.verdict,
            reasons: ruling.reasons,
            weighing: Weighing::of(&prepared.case, &verdict.body.declared),
            ..Decision::of(&verdict)?
        })
    }

    /// The action that a verdict of this session sealed, if it can still be spent.
    pub fn spendable_action(&self, caller: &Caller, verdict: &str) -> Result<Action> {
        let order = Order { verdict: verdict.into(), ..Order::default() };
        Ok(self.sealed_action(caller, &self.site_in(caller, true)?, &order)?.1)
    }

    /// The verdict that an order names and its exact action, if the caller can spend it at `site`.
    fn sealed_action(
        &self,
        caller: &Caller,
        site: &Site,
        order: &Order,
    ) -> Result<(Filed<Judgment>, Action)> {
        let journal = self.journal();
        let verdict = journal.named::<Judgment>(&order.verdict)?;
        let verdict = verdict.ok_or_else(|| unspendable("there is no verdict with that id"))?;
        let Judgment { case, verdict: given, .. } = &verdict.body;
        let decision = Decision::of(&verdict)?;
        let differs = |given: &Option<String>, hash: Hash| {
            given.as_ref().is_some_and(|g| *g != hash.to_string())
        };
        let fault = if case.session != caller.session || case.agent != caller.agent {
            Some("that verdict belongs to another session".into())
        } else if *given != Verdict::Seal {
            Some(format!("that verdict is {given}, not SEAL"))
        } else if site.cwd != Path::new(&case.cwd)
            || case.reported_by != self.machine().name
            || case.circumstances.runner == Executor::Host
        {
            Some("that verdict was given for another place".into())
        } else if differs(&order.state_hash, decision.state_hash) {
            Some("judge_state_hash is not that verdict's".into())
        } else if differs(&order.action_hash, case.action) {
            Some("approved_action_hash is not that verdict's".into())
        } else {
            None
        };
        if let Some(fault) = fault {
            return Err(unspendable(&fault));
        }
        journal.check_spendable(&verdict)?;
        let action = judged_action(journal, &verdict)?;
        if order.action.as_ref().is_some_and(|sent| *sent != action) {
            let fault = "the manifest differs from the action that was judged";
            return Err(Error::Refused(format!("{fault}; send \"@judged\", or judge this one")));
        }
        order.scope.check(&action, case)?;
        Ok((verdict, action))
    }

    /// Judges and makes a call that only reads. Any other is refused, and nothing is sealed.
    pub fn consult(
        &mut self,
        caller: &Caller,
        (organ, tool): (&str, &str),
        arguments: Value,
        cancel: Cancel,
    ) -> Result<(Decision, Option<Done>)> {
        let action = Action::of(Step::Call { organ: organ.into(), tool: tool.into(), arguments });
        let case = self.prepare(caller, action.clone())?.case;
        if let assize_record::Form::Unparsed(fault) = case.form {
            return Err(Error::Input(fault));
        }
        if case.calls.iter().any(|callee| callee.nature != Nature::Reads) {
            return Err(Error::Refused(format!(
                "the gate does not find this call read-only, so it was not made. Send it to \
                 arif_judge as {{\"steps\": [{{\"call\": {{\"organ\": {organ:?}, \"tool\": {tool:?}, \
                 \"arguments\": {{…}}}}}}]}}, then to arif_forge"
            )));
        }
        self.run(caller, action.into(), Streams::default(), &cancel)
    }

    /// Shows what an action would do. One that would be sealed is rehearsed, where the OS allows.
    pub fn dry_run(&mut self, caller: &Caller, proposal: Proposal) -> Result<Preview> {
        let (verdict, PreparedAction { site, constitution, action, .. }) =
            self.decide(caller, proposal, Use::Check)?;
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
        let mask = OutputMask::of(self.machine(), &site, case, &action);
        let masked = |text: String| mask.as_ref().map(|it| it.get().output(&text)).unwrap_or(text);
        if let Ok(permit) = constitution.admit(case, action)
            && let Some(Rehearsal { outcome, changes, diff }) =
                assize_sandbox::rehearse(permit, &site, &self.machine().env)?
        {
            let change = |(path, kind): (String, _)| {
                let file =
                    (!path.starts_with("git:")).then(|| Path::new(&case.workspace).join(&path));
                Change {
                    foreseen: is_named(file.as_deref(), kind, &case.effects),
                    path,
                    kind,
                    rows: None,
                }
            };
            preview.changes =
                changes.into_iter().take(limits::LISTED_CHANGES).map(change).collect();
            (preview.rehearsed, preview.exit_status) = (true, outcome.ending.status());
            (preview.diff, preview.output) =
                (masked(diff), masked(outcome.stdout + &outcome.stderr));
        }
        Ok(preview)
    }
}

/// A lone command that fails keeps what it did, as it would in a shell. Any other action goes back.
fn is_manifest(action: &Action) -> bool {
    !matches!(action.steps.as_slice(), [Step::Run(_) | Step::Start(_) | Step::Commit { .. }])
}

impl Scope {
    fn check(self, action: &Action, case: &Case) -> Result<()> {
        let mut effects = case.effects.iter().map(|seen| &seen.effect);
        let commits = action.steps.iter().any(|step| matches!(step, Step::Commit { .. }));
        let fault = match self {
            Self::Files if !effects.all(|e| e.verb.only_reads() || e.verb.changes_files()) => {
                "mode write only changes files, and this action does more"
            }
            Self::Commit if !commits && !effects.any(|it| it.by.is_directly(&["git commit"])) => {
                "mode commit needs a `commit` step or a `git commit`, and this action has none"
            }
            _ => return Ok(()),
        };
        Err(Error::Refused(format!("{fault}; use mode engineer")))
    }
}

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

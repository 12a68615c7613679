//! Spends a verdict: runs exactly what was judged, once, while the facts still allow it.

use std::path::Path;

use assize_gate::Weighing;
use assize_record::body::{Authority, Judgment, Receipt, Start};
use assize_record::*;
use assize_sandbox::{self as run, Cancel, Outcome, Oversight, Started, Streams};
use assize_workspace::Site;
use serde::{Deserialize, Serialize};

use crate::activity::{self, begin};
use crate::aftermath::{Failure, Trail};
use crate::error::in_a_row;
use crate::journal::{Journal, Tag};
use crate::judge::Use;
use crate::organ::Line;
use crate::policy::Policy;
use crate::receipt::End;
use crate::relay::{Errand, Sender};
use crate::{Caller, Decision, Error, Filed, Kernel, Proposal, Result, drift};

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
    /// Its standard output, bounded and not masked.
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

impl Kernel {
    /// Judges an action and, if it is sealed, runs it.
    pub fn run(
        &mut self,
        caller: &Caller,
        proposal: Proposal,
        streams: Streams,
    ) -> Result<(Decision, Option<Done>)> {
        self.run_until(caller, proposal, streams, &Cancel::default())
    }

    /// The same, and `cancel` can end it early.
    pub(crate) fn run_until(
        &mut self,
        caller: &Caller,
        proposal: Proposal,
        streams: Streams,
        cancel: &Cancel,
    ) -> Result<(Decision, Option<Done>)> {
        let (verdict, matter) = self.decide(caller, proposal, Use::Run)?;
        let decision = Decision::of(&verdict)?;
        if decision.verdict != Verdict::Seal {
            return Ok((decision, None));
        }
        let done = self.spend(caller, matter.site, verdict, matter.action, streams, cancel)?;
        Ok((decision, Some(done)))
    }

    /// Runs what a verdict sealed. A refusal does not spend the verdict.
    pub fn forge(&mut self, caller: &Caller, order: Order, streams: Streams) -> Result<Done> {
        let site = self.machine.site(&caller.cwd)?;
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
            return self.undo_own(caller, &verdict, id);
        }
        let (judged, mut trail) = (&verdict.body.case, Trail::of(&action));
        let store = self.snapshots(&self.base_constitution()?)?;
        let outside = activity::outside(judged);
        let snapshot =
            judged.may_change().then(|| self.snapshot_before(&store, &site, &outside, None));
        let snapshot = snapshot.transpose()?;

        // After the snapshot, which can be slow, so that the facts are as fresh as they can be.
        let matter = self.gather(caller, action)?;
        let covered = activity::outside(&matter.case).iter().all(|path| outside.contains(path));
        if matter.site != site || !covered || (matter.case.may_change() && snapshot.is_none()) {
            return Err(refused("the action's targets have changed since it was judged"));
        }
        let authority = activity::authority(&verdict.body.cites);
        let start = Start {
            verdict: Some(verdict.id),
            before: snapshot.as_ref().map(|snapshot| snapshot.id),
            uncovered: snapshot.map(|snapshot| snapshot.uncovered).unwrap_or_default(),
            outside,
            ..activity::start(caller, &site, &verdict.body.summary, authority)?
        };
        let running = self.machine.running(&site, &caller.session)?;
        let policy = Policy::of(&matter.constitution);
        let (id, fresh, verdict) = (verdict.id, Some(matter.case), Some(verdict));
        let (start, case) = self.transact(Spending { start, fresh, policy, verdict })?;

        let case = case.ok_or_else(|| refused("the verdict was not spent"))?;
        let ran = self.pin_approved(id, &case.calls).and_then(|()| {
            let permit = matter.constitution.admit(&case, matter.action);
            let permit = permit.map_err(|ruling| changed(ruling.verdict, &ruling.reasons))?;
            let (allowance, env) = (Some(permit.allowance().clone()), &self.machine.env);
            let oversight = Oversight {
                streams,
                cancel,
                lock: &running.wardens,
                organs: &Line(&self.machine, &site),
                before_step: &mut |step| {
                    if let Some(trail) = &mut trail {
                        self.begin_stage(trail, step, caller, &store, &site, &start.body);
                    }
                },
            };
            let outcome = run::run(permit, &site, env, oversight)?;
            Ok((allowance, outcome))
        });
        let (allowance, outcome) = match ran {
            Ok(ran) => ran,
            Err(error) => {
                let end = End { stderr: &error.to_string(), ..End::of(Ending::Exited(CANNOT_RUN)) };
                self.finish(&store, &start, end)?;
                return Err(error);
            }
        };
        let Outcome { ending, failed_step, stdout, stderr, enforced, hint, mut started } = outcome;
        // A step whose end was not seen may still be at work.
        let roll_back_from = trail.zip(failed_step).filter(|_| ending.was_seen());
        let roll_back_from = roll_back_from.map(|(trail, step)| Failure { step, trail });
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
        let receipt = self.finish_own(&store, &start, end)?;
        Ok(Done { receipt, stdout, stderr, hint, failed_step, started })
    }

    /// Judges and weighs a sealed verdict's action again, without spending it.
    pub fn validate(&mut self, caller: &Caller, order: Order) -> Result<Decision> {
        let site = self.machine.site(&caller.cwd)?;
        let (verdict, action) = self.sealed_action(caller, &site, &order)?;
        let mut matter = self.gather(caller, action)?;
        self.forecast(&mut matter.case, &matter.constitution, Some(&verdict))?;
        let ruling = matter.constitution.judge(&matter.case);
        Ok(Decision {
            verdict: ruling.verdict,
            reasons: ruling.reasons,
            weighing: Weighing::of(&matter.case, &verdict.body.declared),
            ..Decision::of(&verdict)?
        })
    }

    /// The action that a verdict of this session sealed, if it can still be spent.
    pub fn judged_action(&self, caller: &Caller, verdict: &str) -> Result<Action> {
        let order = Order { verdict: verdict.into(), ..Order::default() };
        Ok(self.sealed_action(caller, &self.machine.site(&caller.cwd)?, &order)?.1)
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
        let verdict = verdict.ok_or_else(|| refused("there is no verdict with that id"))?;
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
            || case.reported_by != self.machine.name
            || case.circumstances.runner == Runner::Host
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
            return Err(refused(&fault));
        }
        journal.check_spendable(&verdict)?;
        let action = self.machine.exact(case.action, journal.attachment(verdict.seq, "action")?)?;
        if order.action.as_ref().is_some_and(|sent| *sent != action) {
            let fault = "the manifest differs from the action that was judged";
            return Err(Error::Refused(format!("{fault}; send \"@judged\", or judge this one")));
        }
        order.scope.check(&action, case)?;
        Ok((verdict, action))
    }
}

/// The start of an action that the kernel runs itself. It spends the verdict, if there is one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Spending {
    pub start: Start,
    /// The facts as they are now. None for an undo, which goes by the case that was judged.
    pub fresh: Option<Case>,
    #[serde(rename = "project")]
    pub policy: Policy,
    /// None for an undo at the command line.
    #[serde(skip)]
    pub verdict: Option<Filed<Judgment>>,
}

impl Errand for Spending {
    const NAME: &'static str = "start";
    /// The start, and the case that let it go ahead.
    type Done = (Filed<Start>, Option<Case>);

    fn vet(&mut self, from: &Sender<'_>) -> Result<()> {
        let Self { start, fresh, verdict, .. } = self;
        *verdict = start.verdict.map(|id| from.own_verdict(id)).transpose()?;
        let judged = verdict.as_ref().map(|verdict| &verdict.body);
        start.hosted = false;
        start.authority = judged.map_or(Authority::Person, |it| activity::authority(&it.cites));
        if judged.is_some_and(|judged| judged.verdict != Verdict::Seal) {
            return Err(refused("that verdict is not SEAL"));
        }
        let sound = match (judged, fresh.as_mut()) {
            (Some(Judgment { case, summary, .. }), Some(fresh)) => {
                from.vet_case(fresh)?;
                start.summary.clone_from(summary);
                let same = |it: &Case| (it.action, it.session.clone(), it.folder(), it.place());
                same(fresh) == same(case) && case.circumstances.runner != Runner::Host
            }
            (_, fresh) => fresh.is_none() && !start.undoes.is_empty(),
        };
        if !sound {
            return Err(refused("that is not the action that was judged"));
        }
        // An undo starts where the action that it reverts did.
        from.vet_start(start, fresh.as_ref())
    }

    fn carry_out(self, kernel: &mut Kernel) -> Result<Self::Done> {
        let Self { start, fresh, mut policy, verdict } = self;
        let constitution = policy.take(kernel)?;
        kernel.ledger.write(|tx| {
            let journal = Journal(tx.reader());
            let admit = |verdict: Filed<Judgment>| {
                journal.check_spendable(&verdict)?;
                let mut case = fresh.unwrap_or_else(|| verdict.body.case.clone());
                journal.carry_over(&verdict.body.case, &mut case, &constitution.limits)?;
                kernel.machine.reweigh(journal, &mut case.grounds)?;
                let ruling = constitution.judge(&case);
                match ruling.verdict {
                    Verdict::Seal => Ok(case),
                    other => Err(changed(other, &ruling.reasons)),
                }
            };
            let case = verdict.map(admit).transpose()?;
            Ok((begin(tx, start, &[])?, case))
        })
    }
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

impl Journal<'_> {
    pub fn check_spendable(self, verdict: &Filed<Judgment>) -> Result<()> {
        let fault = match verdict.body.expires {
            _ if self.has(Tag::Action(verdict.id))? => "that verdict has already been used",
            None => "that verdict was only a check, and cannot be run",
            Some(expires) if expires <= Timestamp::now() => "that verdict has expired",
            Some(_) => return Ok(()),
        };
        Err(refused(fault))
    }

    /// Completes a fresh case for a sealed one. The approvals that the verdict spent still count.
    pub fn carry_over(
        self,
        judged: &Case,
        fresh: &mut Case,
        limits: &assize_gate::Limits,
    ) -> Result<()> {
        fresh.grounds.clone_from(&judged.grounds);
        fresh.approvals.clone_from(&judged.approvals);
        fresh.circumstances.escalated = judged.circumstances.escalated;
        fresh.circumstances.changed =
            drift::moved(judged, fresh).map(|change| format!("Since the verdict, {change}."));
        self.add_circumstances(fresh, limits)
    }
}

fn refused(fault: &str) -> Error {
    Error::Refused(format!("{fault}; judge the action again to get a verdict for it"))
}

pub(crate) fn changed(verdict: Verdict, reasons: &[Reason]) -> Error {
    let reasons = in_a_row(reasons);
    Error::Refused(format!(
        "the facts have changed since the verdict, and now give {verdict}.{reasons}"
    ))
}

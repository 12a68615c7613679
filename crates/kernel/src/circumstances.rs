//! The facts about a proposal that lie in the ledger: stops, failures, its hold, grants.

use assize_gate::{Constitution, Limits};
use assize_ledger::Sealed;
use assize_record::body::*;
use assize_record::error::{Error, Result};
use assize_record::{
    Case, Ending, Executor, Ground, Hash, Observed, Role, Target, Verb, Verdict, Veto, drift,
};

use crate::holds::{Stakes, denied_in};
use crate::journal::{Filed, Journal, Tag, is_alarm, offset};

/// The key of one agent's exact action in one folder, whatever the session. What its running code
/// tries has a key of its own, so that a hold of that does not stop the action from starting.
pub fn proposal_key(case: &Case) -> Hash {
    let key = Hash::of_parts(&[&case.action.0, &Hash::of(&case.agent).0, case.folder().as_bytes()]);
    case.circumstances.during.map_or(key, |_| Hash::of_parts(&[&key.0, b"running"]))
}

/// The key of a proposal's hold. The same command for another branch or cluster is another hold,
/// so that the id of a hold never comes to mean something else.
pub(crate) fn hold_key(case: &Case) -> Hash {
    drift::addressed(case).fold(proposal_key(case), |key, seen| {
        let settings = serde_json::json!(seen.facts.destination.settings).to_string();
        Hash::of_parts(&[&key.0, settings.as_bytes()])
    })
}

/// The words of a target that is named by its command, but for the options.
fn operands(name: &str) -> impl Iterator<Item = &str> {
    name.split([' ', '`']).filter(|word| !word.is_empty() && !word.starts_with('-'))
}

/// Whether `now` does what `denied` would have, or a part of it, by whatever command.
fn is_same_harm(denied: &Observed, now: &Observed) -> bool {
    let ((was, then), (is, facts)) = ((&denied.effect, &denied.facts), (&now.effect, &now.facts));
    let is_lost_again =
        |it: &assize_record::Lost| then.loss.items.iter().any(|lost| lost.name == it.name);
    let is_there = match (&was.target, &is.target) {
        (Target::Path(old), Target::Path(new)) => std::path::Path::new(new).starts_with(old),
        (Target::Named(old), Target::Named(new)) => {
            // A push is known by where it lands. Many other commands may land on one server.
            let is_push = [was, is].iter().all(|it| it.by.git_command() == Some("push"));
            let mut words = operands(new);
            then.destination.settings == facts.destination.settings
                && (is_push || operands(old).all(|word| words.any(|it| it == word)))
        }
        (old, new) => old == new && then.destination.settings == facts.destination.settings,
    };
    was.verb == is.verb
        && (facts.loss.items.iter().any(is_lost_again)
            && then.destination.settings == facts.destination.settings
            || is_there && (then.loss.count == 0 || facts.loss.count > 0))
}

impl Journal<'_> {
    /// Adds to `case` all that the ledger knows. Returns the proposal's hold, if it has one.
    pub fn complete(self, case: &mut Case, limits: &Limits) -> Result<Option<Hash>> {
        self.add_circumstances(case, limits)?;
        let hold = self.add_hold(case, limits)?;
        if case.veto.is_none() && case.approvals.is_empty() {
            case.veto = self.veto_on_target(case, limits)?;
        }
        Ok(hold)
    }

    /// The denial of another proposal that would have done the same to the same thing.
    fn veto_on_target(self, case: &Case, limits: &Limits) -> Result<Option<Veto>> {
        let is_plain = |Observed { effect, facts }: &Observed| {
            facts.role == Role::Ordinary
                && matches!(effect.verb, Verb::Inspect | Verb::Read | Verb::Write | Verb::Execute)
        };
        if case.effects.iter().all(is_plain) {
            return Ok(None);
        }
        let oldest = offset(self.now(), -i64::from(limits.hold_seconds))?;
        for denial in self.since::<Denial>(denied_in(&case.place()), oldest)? {
            let Some(hold) = self.get::<Judgment>(denial.body.hold)? else { continue };
            let (denied, is_live) = (self.latest(&hold)?.body, self.is_live(&hold, limits)?);
            let pairs = || {
                denied
                    .case
                    .effects
                    .iter()
                    .filter(|it| case.effects.iter().any(|now| is_same_harm(it, now)))
            };
            if !is_live || pairs().next().is_none() {
                continue;
            }
            // It was denied for what was held, and not for all else that it did.
            let held = self.constitution(denied.constitution)?.judge(&denied.case).held;
            if pairs().any(|seen| held.iter().any(|it| it.target == seen.effect.target))
                && let Some(mut veto) = self.answers(hold.id)?.1
            {
                if !self.may_quote(&case.session, veto.entry)? {
                    veto.note.clear();
                }
                return Ok(Some(veto));
            }
        }
        Ok(None)
    }

    fn add_hold(self, case: &mut Case, limits: &Limits) -> Result<Option<Hash>> {
        let (key, mut own) = (hold_key(case), None);
        if let Some(sealed) = self.last_sealed::<Judgment>(Tag::Hold(key))? {
            match self.typed::<Judgment>(&sealed)? {
                Some(hold) => own = self.is_live(&hold, limits)?.then_some(hold),
                None => case.veto = self.withheld_veto(&sealed, limits)?,
            }
        }
        let hold = match &own {
            Some(hold) => Some(hold.clone()),
            None if key == proposal_key(case) => None,
            None => self.hold_elsewhere(case, limits)?,
        };
        let Some(hold) = hold else { return Ok(None) };
        let (approvals, veto) = self.answers(hold.id)?;
        let held = self.latest(&hold)?.body.case;
        // A person who denied what running code tried has not seen what else it may try.
        let is_denied = |seen: &Observed| {
            let is_it = |it: &Observed| match (it.effect.target.path(), seen.effect.target.path()) {
                (Some(denied), Some(path)) => std::path::Path::new(path).starts_with(denied),
                _ => it.effect.target == seen.effect.target,
            };
            held.effects.iter().any(is_it)
        };
        let is_running = case.circumstances.during.is_some();
        if veto.is_some() && is_running && !case.effects.iter().any(is_denied) {
            return Ok(None);
        }
        if let Some(approval) = approvals.last() {
            let signed = self.get::<Signed<Approval>>(approval.entry)?;
            let shown = signed.map(|it| it.body.statement.says.shown).unwrap_or_default();
            let change = drift::moved(&held, case).or_else(|| drift::further_losses(&shown, case));
            case.circumstances.changed = change.map(|change| {
                format!("The approval of hold {} does not cover this: {change}.", hold.id.short())
            });
        }
        // An agent cannot take back a risk that it raised.
        case.circumstances.escalated |= held.circumstances.escalated;
        // Nor can it drop the grounds on which it asked. Other grounds are other stakes.
        if case.grounds.is_empty() {
            case.grounds = held.grounds;
        }
        if own.is_some() {
            (case.approvals, case.veto) = (approvals, veto);
        }
        Ok(own.map(|hold| hold.id))
    }

    /// The newest hold of the same proposal for another destination, if it is live.
    fn hold_elsewhere(self, case: &Case, limits: &Limits) -> Result<Option<Filed<Judgment>>> {
        let sealed = self.last_sealed::<Judgment>(Tag::Hold(proposal_key(case)))?;
        let hold = sealed.as_ref().map(|it| self.typed::<Judgment>(it)).transpose()?.flatten();
        let Some(hold) = hold else { return Ok(None) };
        Ok(self.is_live(&hold, limits)?.then_some(hold))
    }

    /// The denial that stands against a hold which this home cannot read.
    fn withheld_veto(self, hold: &Sealed, limits: &Limits) -> Result<Option<Veto>> {
        let about = Tag::About(hold.id);
        let approved = self.last_sealed::<Signed<Approval>>(about)?.map(|it| it.entry.seq);
        let denial = self.last_sealed::<Denial>(about)?.filter(|it| Some(it.entry.seq) > approved);
        let live = self.is_live(&Filed::at(hold, ()), limits)?;
        Ok(denial.filter(|_| live).map(|denial| Veto { entry: denial.id, note: String::new() }))
    }

    /// Adds the facts that do not depend on a hold: stops, alarms, cooling, failures, grants and the
    /// session's authority.
    pub fn add_circumstances(self, case: &mut Case, limits: &Limits) -> Result<()> {
        // A host's session asked for none.
        if case.circumstances.runner != Executor::Host {
            case.circumstances.authority = self.authority(&case.session)?;
        }
        let now = self.now();
        let stop = self.stop()?.map(|it| it.body.note);
        (case.circumstances.stopped, case.circumstances.stop_note) =
            (stop.is_some(), stop.unwrap_or_default());
        case.circumstances.alarm = self.alarm(&case.place())?.is_some();
        let cooling = self.last::<Cooling>(Tag::Proposal(proposal_key(case)))?;
        case.circumstances.cooling = cooling.is_some_and(|entry| entry.body.until > now);
        case.circumstances.failures = self.failures(case, limits)?;
        case.grants = self.waivers(case)?;
        Ok(())
    }

    /// The stop that is in force.
    pub fn stop(self) -> Result<Option<Filed<Stop>>> {
        self.unless_resumed(self.last(None)?)
    }

    /// Refuses, while a stop is in force, what no rule of the constitution judges.
    pub fn check_not_stopped(self) -> Result<()> {
        let stopped = "F13 Sovereign: an operator has stopped all work; tell the user";
        self.stop()?.map_or(Ok(()), |stop| {
            Err(Error::Refused(match stop.body.note.as_str() {
                "" => stopped.into(),
                note => format!("{stopped}. Their note: {note}"),
            }))
        })
    }

    /// The notice that holds changes in this workspace.
    pub fn alarm(self, workspace: &str) -> Result<Option<Filed<Notice>>> {
        let sealed = self.last_sealed::<Notice>(Tag::Alarm(workspace))?;
        self.unless_resumed(sealed.as_ref().map(|it| self.notice(it)).transpose()?)
    }

    fn unless_resumed<B>(self, entry: Option<Filed<B>>) -> Result<Option<Filed<B>>> {
        let Some(entry) = entry else { return Ok(None) };
        let Some(resume) = self.last::<Signed<Resume>>(None)? else { return Ok(Some(entry)) };
        let seen = self.roster()?.check(resume.body)?.says.seen;
        Ok((entry.seq >= seen).then_some(entry))
    }

    /// How often the proposal has failed since the workspace last changed, unless it has cooled.
    fn failures(self, case: &Case, limits: &Limits) -> Result<u32> {
        let (mut newer, mut changed) = (self.now(), None);
        let failed = self.back_while::<Receipt>(Tag::Proposal(proposal_key(case)), |receipt| {
            let warm = offset(receipt.time, limits.cooling_seconds)? > newer;
            newer = receipt.time;
            if !warm || !matches!(receipt.body.ending, Ending::Exited(1..) | Ending::TimedOut) {
                return Ok(false);
            }
            // Most proposals have not failed, and are spared this query.
            if changed.is_none() {
                let last = self.last::<Receipt>(Tag::Changes(&case.place()))?;
                changed = Some(last.map_or(0, |last| last.seq));
            }
            Ok(Some(receipt.seq) > changed)
        })?;
        Ok(failed.len().try_into().unwrap_or(u32::MAX))
    }

    /// A notice, even one of which this home has only the hash.
    pub fn notice(self, sealed: &Sealed) -> Result<Filed<Notice>> {
        Ok(self.typed(sealed)?.unwrap_or_else(|| {
            let text =
                "Its session opted out, so only the home that sealed it has the text.".into();
            let alarm = is_alarm(sealed);
            Filed::at(sealed, Notice { action: None, workspace: String::new(), text, alarm })
        }))
    }

    /// Adds to `case` what the ledger would, were it judged now or, after the verdict on `judged`,
    /// started now. The approvals that such a verdict spent still count.
    pub fn forecast(self, case: &mut Case, judged: Option<&Case>, limits: &Limits) -> Result<()> {
        let Some(judged) = judged else { return self.complete(case, limits).map(drop) };
        case.grounds.clone_from(&judged.grounds);
        case.approvals.clone_from(&judged.approvals);
        case.circumstances.escalated = judged.circumstances.escalated;
        case.circumstances.changed =
            drift::moved(judged, case).map(|change| format!("Since the verdict, {change}."));
        self.add_circumstances(case, limits)?;
        self.reweigh(&mut case.grounds)
    }

    /// What is at stake in a hold whose `latest` verdict has been given fresh facts. One that no
    /// approval could let through is refused.
    pub fn stakes(
        self,
        hold: &Filed<Judgment>,
        mut latest: Judgment,
        constitution: &Constitution,
    ) -> Result<Stakes> {
        self.add_circumstances(&mut latest.case, &constitution.limits)?;
        self.reweigh(&mut latest.case.grounds)?;
        // Judged with no answer or grant, so that the reasons show all that is at stake.
        let (approvals, veto, grants) = Default::default();
        let ruling = constitution.judge(&Case { approvals, veto, grants, ..latest.case.clone() });
        if let (Verdict::Void, Some(reason)) = (ruling.verdict, ruling.reasons.first()) {
            return Err(Error::Refused(format!("no approval can let this through now. {reason}")));
        }
        if self.is_revoked(hold)? {
            return Err(Error::Refused(format!(
                "no approval can let this through: the agent {} is revoked",
                latest.case.agent
            )));
        }
        if let Some(fallen) = latest.case.grounds.iter().find(|ground| !ground.is_sound()) {
            let fallen = Ground::short(&fallen.id);
            return Err(Error::Refused(format!(
                "no approval can let this through now: it rests on {fallen}, which no longer \
                 stands (see `assize why {fallen}`). The agent can propose it again, citing an act \
                 that stands, and you can then approve that"
            )));
        }
        self.answered(hold, Judgment { reasons: ruling.reasons, ..latest }, None, constitution)
    }
}

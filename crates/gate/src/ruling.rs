//! From the rules that fire, and the signatures that lift them, to a verdict.

use std::collections::{BTreeSet, HashSet};

use assize_record::body::Charter;
use assize_record::organ::Callee;
use assize_record::{
    Case, Destination, Effect, Facts, Floor, Form, Ground, Hash, Observed, Place, Reason, Role,
    Target, Verb, Verdict, Waiver, limits, text,
};

use crate::rule::reason;
use crate::view::View;
use crate::{BUILT_IN, Constitution, Rule};

/// How many targets one reason names.
const NAMED_TARGETS: usize = 5;

const STOP_RULE: &str = "stopped";

/// What the gate decided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ruling {
    /// The strictest finding.
    pub verdict: Verdict,
    /// One reason for each rule behind that verdict.
    pub reasons: Vec<Reason>,
    /// The approvals and grants on which a SEAL rests.
    pub cites: Vec<Hash>,
    /// Each thing that takes a person's yes, whether it has one or not.
    pub held: Vec<Held>,
    /// A digest of the grounds, of `held`, of each destination and of all that would be lost. An
    /// approval is good for these stakes only.
    pub stakes: Hash,
    /// It is sealed, every effect is known, and each is a harmless read or an undoable change.
    pub assured: bool,
}

/// A rule that holds an action on a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Held {
    /// The rule.
    pub rule: String,
    /// The target, which is the workspace if the rule is about the whole proposal.
    pub target: Target,
    /// Where that target is now.
    pub destination: Destination,
    /// How many operators must sign.
    pub approvals: usize,
}

/// A rule that fired.
struct Finding<'a> {
    rule: &'a Rule,
    view: View,
    seen: Option<&'a Observed>,
    callee: Option<&'a Callee>,
    /// A rule that cannot be evaluated counts as fired.
    error: Option<String>,
}

/// Reads the built-in constitution, and compiles the rules that nearly every verdict needs.
pub fn warm_up() {
    let target = Target::Named(String::new());
    let effect = Effect { verb: Verb::Read, target, by: "".into(), address: None };
    let effects = vec![Observed { effect, facts: Facts::default() }];
    if let Ok(built_in) = Constitution::new(Charter { base: BUILT_IN.into(), project: None }) {
        built_in.judge(&Case { effects, ..Case::default() });
    }
}

impl Constitution {
    /// Decides a case.
    pub fn judge(&self, case: &Case) -> Ruling {
        let findings = self.findings(case);
        let holds = || findings.iter().filter(|finding| finding.rule.verdict == Verdict::Hold);
        let rest_on = |digest: Hash, it: &Ground| Hash::of_parts(&[&digest.0, it.id.as_bytes()]);
        let grounded = case.grounds.iter().fold(case.action, rest_on);
        let stakes = holds().fold(grounded, |digest, finding| finding.add_to(digest, case));
        let stakes = addressed(case).fold(stakes, |digest, Observed { facts, .. }| {
            let settings = serde_json::json!(facts.destination.settings).to_string();
            Hash::of_parts(&[&digest.0, &facts.loss.digest.0, settings.as_bytes()])
        });

        let mut signatures = BTreeSet::new();
        let mut shortfall = None;
        let mut standing = Vec::new();
        for finding in &findings {
            let signed = finding.signatures(case, stakes);
            let have = signed.iter().map(|(operator, _)| operator).collect::<BTreeSet<_>>().len();
            let need = finding.rule.approvals;
            if have >= need {
                signatures.extend(signed);
                continue;
            }
            if need > 1 {
                shortfall = shortfall.max(Some((need - have, need)));
            }
            standing.push(finding);
        }

        let mut verdict = standing.iter().map(|f| f.rule.verdict).max().unwrap_or(Verdict::Seal);
        let mut reasons = self.reasons(&standing, verdict, case);
        match (verdict, &case.veto, shortfall) {
            (Verdict::Hold, Some(veto), _) => {
                verdict = Verdict::Void;
                let fact = format!("An operator denied this. {}", veto.note);
                reasons = vec![reason(Floor::F13, "denied", fact.trim_end(), "Find another way.")];
            }
            (Verdict::Hold, _, Some((missing, need))) => {
                let fact = format!("It takes {need} operators, and {missing} must still approve.");
                reasons.push(reason(Floor::F3, "approvals", &fact, "Wait for them."));
            }
            (Verdict::Seal, ..) if !signatures.is_empty() => {
                let names: BTreeSet<&str> = signatures.iter().map(|(name, _)| *name).collect();
                let fact = format!("Approved by {}.", Vec::from_iter(names).join(" and "));
                reasons.push(reason(Floor::F3, "approved", &fact, "Go ahead."));
            }
            _ => {}
        }
        let note = &case.circumstances.stop_note;
        for reason in reasons.iter_mut().filter(|it| it.rule == STOP_RULE && !note.is_empty()) {
            reason.fact += &format!(" Their note: {note}");
        }
        if verdict == Verdict::Hold {
            reasons.extend(unnamed_destinations(&standing, case));
            let lapsed = standing.iter().filter_map(|finding| finding.lapsed_grant(case));
            let changes = BTreeSet::from_iter(lapsed.chain(case.circumstances.changed.clone()));
            let next = "A person must look at it again.";
            reasons.extend(changes.iter().map(|fact| reason(Floor::F3, "changed", fact, next)));
        }
        if let Some(reason) = crate::authority::beyond_authority(case) {
            (verdict, reasons) = (Verdict::Void, vec![reason]);
        }
        let sealed = verdict == Verdict::Seal;
        Ruling {
            verdict,
            reasons,
            cites: signatures.iter().map(|(_, entry)| *entry).filter(|_| sealed).collect(),
            held: holds().map(|finding| finding.held(case)).collect(),
            stakes,
            assured: sealed && case.effects.iter().all(is_assured),
        }
    }

    fn findings<'a>(&'a self, case: &'a Case) -> Vec<Finding<'a>> {
        let whole = View::of_proposal(case);
        let effects = case.effects.iter().map(|seen| (whole.of_effect(seen), Some(seen), None));
        let calls = case.calls.iter().map(|callee| (whole.of_call(callee), None, Some(callee)));
        let mut findings = Vec::new();
        for (view, seen, callee) in
            [(whole.clone(), None, None)].into_iter().chain(effects).chain(calls)
        {
            for (rule, error) in self.fired(&view) {
                findings.push(Finding { rule, view: view.clone(), seen, callee, error });
            }
        }
        findings
    }

    fn reasons(&self, standing: &[&Finding<'_>], verdict: Verdict, case: &Case) -> Vec<Reason> {
        let rules = self.rules().iter().filter(|rule| rule.verdict == verdict);
        let explain = |rule: &Rule| {
            let own = standing.iter().copied().filter(|finding| finding.rule.id == rule.id);
            explain(&own.collect::<Vec<_>>(), case)
        };
        rules.filter_map(explain).collect()
    }
}

impl Finding<'_> {
    fn held(&self, case: &Case) -> Held {
        let target = match (self.seen, self.callee) {
            (Some(seen), _) => seen.effect.target.clone(),
            (_, Some(callee)) => Target::Named(callee.name()),
            (None, None) => Target::Path(case.workspace.clone()),
        };
        let destination = self.seen.map(|seen| seen.facts.destination.clone()).unwrap_or_default();
        Held { rule: self.rule.id.clone(), target, destination, approvals: self.rule.approvals }
    }

    /// Why the newest grant for this rule and target does not hold here, if there is such a grant.
    fn lapsed_grant(&self, case: &Case) -> Option<String> {
        let Held { rule, target, destination, .. } = self.held(case);
        let is_its = |it: &&Waiver| {
            it.lifted.rule.as_ref() == Some(&rule) && it.lifted.target.as_ref() == Some(&target)
        };
        let Waiver { entry, lifted: grant, .. } = case.grants.iter().rfind(is_its)?;
        let why = match grant.destination.without_inputs().changes(&destination.without_inputs()) {
            _ if grant.destination.covers(&destination) => return None,
            changes if !changes.is_empty() => changes.join("; "),
            _ if destination.unleased && !grant.destination.unleased => {
                "the grant is for a push with a lease, and this one has none that holds, so it \
                 could drop commits that nobody here has seen"
                    .into()
            }
            _ => "it would now drop commits that were not pushed from here".into(),
        };
        Some(format!("Grant {} does not cover this: {why}.", entry.short()))
    }

    fn add_to(&self, digest: Hash, case: &Case) -> Hash {
        let target = serde_json::json!([self.rule.id, self.held(case).target]).to_string();
        let loss = self.seen.map(|seen| seen.facts.loss.digest);
        let shown = loss.or(self.callee.map(|callee| callee.definition)).unwrap_or_default();
        Hash::of_parts(&[&digest.0, &shown.0, target.as_bytes()])
    }

    /// The operators who let this through, each with the entry that says so.
    fn signatures<'c>(&self, case: &'c Case, stakes: Hash) -> Vec<(&'c str, Hash)> {
        if self.rule.verdict != Verdict::Hold {
            return Vec::new();
        }
        let held = self.held(case);
        let approvals = case.approvals.iter().filter(|approval| approval.stakes == stakes);
        let (by, is_plain) = (
            self.view.by.as_str().into(),
            self.seen.map_or(self.callee.is_some(), |it| it.facts.role == Role::Ordinary),
        );
        let grants = case.grants.iter().filter(|Waiver { lifted, .. }| {
            lifted.is_for_rule(&self.rule.id, self.rule.floor, is_plain)
                && lifted.is_for(&by, &held.target, &held.destination)
                && (lifted.target.is_none() || lifted.destination.covers(&held.destination))
        });
        let approvals = approvals.map(|approval| (approval.operator.as_str(), approval.entry));
        approvals.chain(grants.map(|grant| (grant.operator.as_str(), grant.entry))).collect()
    }
}

/// The one reason for all the findings of one rule.
fn explain(findings: &[&Finding<'_>], case: &Case) -> Option<Reason> {
    let Finding { rule, error, .. } = findings.first()?;
    if let Some(error) = error {
        return Some(rule.unevaluated(error));
    }
    let cause = match &case.form {
        Form::Unparsed(cause) => cause,
        _ => "",
    };
    let by = list(findings.iter().map(|finding| finding.view.by.as_str()));
    let targets = list(findings.iter().map(|finding| finding.view.target.as_str()));
    let unsound = case.grounds.iter().filter(|ground| !ground.is_sound());
    let unsound = Vec::from_iter(unsound.map(|ground| Ground::short(&ground.id)));
    let unsound = list(unsound.iter().map(String::as_str));
    let blanks =
        [("{by}", &*by), ("{target}", &targets), ("{cause}", cause), ("{grounds}", &unsound)];
    let mut reason = rule.reason(&blanks);
    if let Some(affected) = affected(findings.iter().filter_map(|finding| finding.seen)) {
        reason.fact += &format!(" It affects {affected}.");
    }

    let losses = || findings.iter().filter_map(|finding| Some(&finding.seen?.facts.loss));
    let items = losses().flat_map(|loss| &loss.items).take(limits::LISTED_LOSSES);
    let mut lost: Vec<String> = items.map(ToString::to_string).collect();
    let more = losses().map(|loss| loss.count).sum::<u64>().saturating_sub(lost.len() as u64);
    if more > 0 {
        lost.push(format!("and {more} more"));
    }
    Some(Reason { lost, ..reason })
}

/// The effects that say where they land.
fn addressed(case: &Case) -> impl Iterator<Item = &Observed> {
    case.effects.iter().filter(|seen| !seen.facts.destination.is_empty())
}

/// All the destinations of these effects. Each is signed for, so none is left out.
fn affected<'a>(effects: impl Iterator<Item = &'a Observed>) -> Option<String> {
    let destinations = effects.map(|seen| &seen.facts.destination).filter(|it| !it.is_empty());
    let all = BTreeSet::from_iter(destinations.map(ToString::to_string));
    (!all.is_empty()).then(|| Vec::from_iter(all).join("; and "))
}

/// Where the effects land that no rule holds, such as a plain push after a delete.
fn unnamed_destinations(standing: &[&Finding<'_>], case: &Case) -> Option<Reason> {
    let named = HashSet::<&Destination>::from_iter(
        standing.iter().filter_map(|finding| Some(&finding.seen?.facts.destination)),
    );
    let others = affected(addressed(case).filter(|it| !named.contains(&it.facts.destination)))?;
    let fact = format!("The action also affects {others}.");
    Some(reason(Floor::F4, "affects", &fact, "An approval holds only while that stays the same."))
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: BTreeSet<&str> = names.collect();
    let shown: Vec<_> =
        names.iter().take(NAMED_TARGETS).map(|name| text::clip(name, 200)).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn is_assured(Observed { effect, facts }: &Observed) -> bool {
    match (effect.verb, facts.place) {
        (_, Place::Unknown) => false,
        (Verb::Inspect, _) | (Verb::Read | Verb::Write, Place::Stream) => true,
        (Verb::Read, place) => matches!(place, Place::Workspace | Place::Scratch),
        (Verb::Write | Verb::Chmod | Verb::Move | Verb::Delete, Place::Workspace) => {
            !facts.uncovered && !facts.rebuildable && !facts.clears_build_folder && !facts.linked
        }
        _ => false,
    }
}

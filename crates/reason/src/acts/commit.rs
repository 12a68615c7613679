//! The last pass: the gate judges a completion, and the act or its refusal is sealed. One that is
//! held commits once a person has read it and signed.

use std::collections::BTreeSet;

use assize_gate::{ActCase, Admitted, Binding, Constitution, EarlierClaim};
use assize_kernel::{Chain, Filed, Hold, Journal, Kernel, OpenHold, Signer, Tag, Tx, spell};
use assize_ledger::ERASED;
use assize_record::act::*;
use assize_record::error::{Error, Result, in_a_row};
use assize_record::{Ground, Hash, Reason, Verdict, canonical};
use assize_runner::mask_for_prose;
use serde::{Deserialize, Serialize};

use super::turn::{Turn, check_open, drop_turn, open_turn};
use super::{Briefing, Reasoner};
use crate::encoder::LazyEncoder;

/// Rough figures for a mid-sized model in a data centre, applied to any model.
const MICROWATT_HOURS_READ: u64 = 60;
const MICROWATT_HOURS_WRITTEN: u64 = 600;

/// The gate's answer to a framing or a completion.
#[derive(Clone, Debug, Serialize)]
pub struct ActDecision {
    /// The id of the turn, the act or the refusal.
    pub id: Hash,
    /// The verdict.
    pub verdict: Verdict,
    /// Why, and what to mend.
    pub reasons: Vec<Reason>,
    /// The hold, where the act waits for a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold_id: Option<Hash>,
    /// The searches and probes that failed, so that no evidence is not taken for evidence of none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<String>,
    /// For a framing that passed: all that the last pass is given.
    #[serde(flatten)]
    pub briefing: Option<Briefing>,
    /// For an act that committed: what it concluded.
    #[serde(flatten)]
    pub conclusion: Option<Conclusion>,
}

/// What an act concluded.
#[derive(Clone, Debug, Serialize)]
pub struct Conclusion {
    /// Its judgment. None where the evidence does not settle it.
    pub holds: Option<bool>,
    /// Its answer and confidence.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Its name in the graph.
    pub judgment_node_id: String,
}

/// A whole act, not yet sealed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Draft {
    pub turn: Turn,
    pub completion: Completion,
}

impl ActDecision {
    pub(crate) fn of(id: Hash, verdict: Verdict, reasons: Vec<Reason>) -> Self {
        let hold_id = (verdict == Verdict::Hold).then_some(id);
        Self { id, verdict, reasons, hold_id, faults: Vec::new(), briefing: None, conclusion: None }
    }

    pub(crate) fn committed(Filed { id, body, .. }: Filed<Act>) -> Self {
        let Completion { judgment, outcome, .. } = body.reasoning.completion;
        let (holds, judgment_node_id) = (judgment.holds, body.seal.judgment_node_id);
        let conclusion = Conclusion { holds, outcome, judgment_node_id };
        Self { conclusion: Some(conclusion), ..Self::of(id, Verdict::Seal, Vec::new()) }
    }
}

impl Reasoner<'_> {
    /// Completes the caller's own turn, and commits the act on SEAL. After SABAR the turn stays open.
    pub fn submit(&mut self, turn: &str, json: &str) -> Result<ActDecision> {
        let turn = open_turn(self.runner.kernel(), &self.caller.agent, turn)?;
        turn.check_is_callers()?;
        self.complete(turn, json)
    }

    pub(crate) fn complete(&mut self, turn: Turn, json: &str) -> Result<ActDecision> {
        match self.read_completion(turn, json)? {
            Ok(draft) => commit(self.runner.kernel_mut(), &draft, self.encoder, |_| Ok(())),
            Err(decision) => Ok(decision),
        }
    }

    /// The whole act. Or else the refusal of a completion that does not fit the grammar, or the
    /// further evidence that it asks for.
    pub(crate) fn read_completion(
        &mut self,
        mut turn: Turn,
        json: &str,
    ) -> Result<Result<Draft, ActDecision>> {
        let read = Search::asked_in(json).and_then(|searches| match searches.is_empty() {
            false if turn.searches.is_empty() => Ok(Err(searches)),
            false => Completion::parse(json).map(Ok).map_err(|_| FormError {
                path: "search".into(),
                fault: "a turn has one further search, and this has had it; complete it".into(),
            }),
            true => Completion::parse(json).map(Ok),
        });
        let kernel = self.runner.kernel_mut();
        let mut completion = match read {
            Ok(Ok(completion)) => mask_for_prose(kernel.machine(), &turn.cwd).fields(completion)?,
            Ok(Err(searches)) => return self.search_again(turn, searches).map(Err),
            Err(error) => {
                let (constitution, ruling) =
                    (kernel.base_constitution()?, (Verdict::Sabar, vec![error.reason()]));
                return refuse(kernel, &turn.agent, Some(&turn), &constitution, ruling, None)
                    .map(Err);
            }
        };
        completion.search.clear();
        spell_out_claims(kernel.journal(), &mut completion)?;
        turn.drafted = None;
        turn.cost.milliseconds =
            kernel.now().duration_since(turn.began).as_millis().try_into().unwrap_or(0);
        Ok(Ok(Draft { turn, completion }))
    }
}

/// Runs the gate and, on SEAL, seals the act, in one transaction with what `also` writes.
pub(crate) fn commit(
    kernel: &mut Kernel,
    draft: &Draft,
    encoder: &LazyEncoder,
    also: impl FnOnce(&mut Tx<'_, '_>) -> Result<()>,
) -> Result<ActDecision> {
    let (constitution, turn) = (kernel.base_constitution()?, &draft.turn);
    let admitted = match run_gate(kernel, &constitution, draft, encoder)? {
        Ok(admitted) => admitted,
        Err(refusal) => return Ok(refusal),
    };
    Ok(ActDecision::committed(kernel.write(|tx| {
        check_open(tx.journal(), turn)?;
        let act = seal(tx, &constitution, turn, admitted, None)?;
        also(tx)?;
        drop_turn(tx.machine, turn).map(|()| act)
    })?))
}

/// Runs the gate, and seals the refusal if there is one.
pub(crate) fn run_gate(
    kernel: &mut Kernel,
    constitution: &Constitution,
    draft: &Draft,
    encoder: &LazyEncoder,
) -> Result<Result<Admitted, ActDecision>> {
    let ruling = match admit(kernel, constitution, draft, false, encoder)? {
        Ok(admitted) => return Ok(Ok(admitted)),
        Err(ruling) => ruling,
    };
    let (turn, verdict) = (&draft.turn, ruling.verdict);
    let held = (verdict == Verdict::Hold).then(|| serde_json::to_string(draft)).transpose()?;
    refuse(kernel, &turn.agent, Some(turn), constitution, (verdict, ruling.reasons), held).map(Err)
}

/// Runs the gate, which alone can admit an act.
fn admit(
    kernel: &Kernel,
    constitution: &Constitution,
    Draft { turn, completion }: &Draft,
    attested: bool,
    encoder: &LazyEncoder,
) -> Result<Result<Admitted, Box<assize_gate::ActRuling>>> {
    let (journal, mut cited) = (kernel.journal(), BTreeSet::new());
    for claim in completion.cited() {
        let Some(Examined { claim, .. }) = committed_claim(journal, claim)? else { continue };
        // An act seals what it examines, so a claim that another session withheld is unknown.
        let act = Ground::parse(&claim).map(|(act, _)| act).unwrap_or_default();
        cited.extend(journal.may_quote(&turn.session, act)?.then_some(claim));
    }
    let claims = kernel.weigh_afresh(&Vec::from_iter(cited))?;
    let served = kernel.weigh_afresh(&turn.served)?.into_iter().filter(Ground::is_sound);
    let served = BTreeSet::from_iter(served.map(|it| it.id));
    let examined = claims
        .iter()
        .map(|it| &it.id)
        .filter(|id| completion.examinations.iter().any(|it| it.claim == **id));
    let (wanted, mut earlier) = (BTreeSet::from_iter(served.iter().chain(examined)), Vec::new());
    for act in BTreeSet::from_iter(wanted.iter().filter_map(|id| Some(Ground::parse(id)?.0))) {
        let reasoning = journal.known::<Act>(act)?.body.reasoning;
        let own = EarlierClaim::all_of(act, &reasoning)
            .filter(|it| wanted.contains(&it.id) && it.sub.prompt != ERASED);
        earlier.extend(own.map(|it| EarlierClaim { served: served.contains(&it.id), ..it }));
    }
    let models = encoder.models()?;
    let binding = Some(Binding { scores: &models, earlier: &earlier });
    let (framing, signals, coherence) =
        (&turn.framing, &turn.signals, encoder.coherence(&turn.framing, turn.model.as_deref())?);
    Ok(constitution.admit_act(&ActCase {
        agent: &turn.agent,
        framing,
        completion,
        signals,
        claims: &claims,
        coherence,
        attested,
        binding,
    }))
}

/// Seals a refusal, with the act itself if that is `held` for review.
pub(crate) fn refuse(
    kernel: &mut Kernel,
    agent: &str,
    turn: Option<&Turn>,
    constitution: &Constitution,
    (verdict, reasons): (Verdict, Vec<Reason>),
    held: Option<String>,
) -> Result<ActDecision> {
    let id = turn.map(|turn| turn.id);
    let refusal = Refusal {
        agent: agent.into(),
        turn: id,
        verdict,
        lessons: lessons(&reasons),
        constitution: constitution.hash(),
    };
    let mut tags = vec![Tag::Refused, Tag::Agent(agent)];
    tags.extend(turn.map(|turn| Tag::Session(&turn.session)));
    tags.extend(id.map(Tag::About).into_iter().chain(held.is_some().then_some(Tag::AnyHold)));
    let entry = kernel.write(|tx| {
        if let Some(turn) = turn {
            check_open(tx.journal(), turn)?;
            if verdict != Verdict::Sabar {
                drop_turn(tx.machine, turn)?;
            }
        }
        tx.seal_constitution(constitution)?;
        tx.append(Chain::Refusals, &tags, refusal, &[("act", &held.unwrap_or_default())])
    })?;
    Ok(ActDecision::of(entry.id, verdict, reasons))
}

/// What is sealed of some reasons: nothing of what they are about.
pub(crate) fn lessons(reasons: &[Reason]) -> Vec<Lesson> {
    let lesson = |reason: &Reason| Lesson {
        floor: reason.floor,
        rule: reason.rule.clone(),
        next: reason.next.clone(),
    };
    let mut lessons: Vec<Lesson> = reasons.iter().map(lesson).collect();
    lessons.dedup();
    lessons
}

/// Seals an act that the gate admitted.
pub(crate) fn seal(
    tx: &mut Tx<'_, '_>,
    constitution: &Constitution,
    turn: &Turn,
    admitted: Admitted,
    attested: Option<(Hash, Attested)>,
) -> Result<Filed<Act>> {
    let (hold, attested) = attested.unzip();
    let journal = tx.journal();
    let (grounds, served) = (admitted.grounds().to_vec(), admitted.served().to_vec());
    let mut abandoned = Vec::new();
    for earlier in &turn.abandoned {
        abandoned.extend((!journal.has(Tag::Settles(earlier.turn))?).then(|| earlier.clone()));
    }
    let (framing, completion, metrics, _) = admitted.spend();
    let examined = completion.examinations.iter();
    let examined = examined.filter_map(|one| committed_claim(journal, &one.claim).transpose());
    let Cost { input_tokens, output_tokens, .. } = turn.cost;
    let energy = |(read, written): (u64, u64)| {
        read * MICROWATT_HOURS_READ + written * MICROWATT_HOURS_WRITTEN
    };
    let has_probe = framing.logic.sub_questions.iter().any(|sub| sub.probe.is_some());
    let mut act = Act {
        examined: examined.collect::<Result<_>>()?,
        reasoning: Reasoning { framing, signals: turn.cited(), completion },
        turn: turn.id,
        salt: turn.salt,
        agent: turn.agent.clone(),
        session: turn.session.clone(),
        previous: journal.last::<Act>(Tag::Agent(&turn.agent))?.map(|previous| previous.id),
        model: turn.model.clone(),
        priors: turn.priors.iter().map(|prior| prior.id).collect(),
        grounds,
        faults: turn.faults.clone(),
        metrics,
        encoder: assize_encoder::ID.into(),
        entailment: Some(assize_encoder::Entailment::ID.into()),
        project: turn.project.clone(),
        cwd: has_probe.then(|| spell(&turn.cwd)).transpose()?,
        node: tx.ledger.node(),
        served,
        searches: turn.searches.clone(),
        abandoned,
        constitution: constitution.hash(),
        cost: Cost {
            estimated_microwatt_hours: input_tokens.zip(output_tokens).map(energy),
            ..turn.cost
        },
        attested,
        seal: Seal::default(),
    };
    act.seal = act.expected_seal()?;

    let mut tags =
        vec![Tag::Agent(&turn.agent), Tag::Session(&turn.session), Tag::Settles(turn.id)];
    tags.extend(hold.into_iter().flat_map(|hold| [Tag::Attested, Tag::About(hold)]));
    let priors =
        if turn.priors.is_empty() { String::new() } else { serde_json::to_string(&turn.priors)? };
    let names: Vec<String> = act.reasoning.signals.iter().map(Cited::attachment).collect();
    let texts =
        names.iter().zip(&turn.signals).map(|(name, signal)| (name.as_str(), signal.text.as_str()));
    let attachments: Vec<(&str, &str)> = texts.chain([("priors", priors.as_str())]).collect();
    tx.seal_constitution(constitution)?;
    // A writer that shared this commit could copy the act to the graph's index while it might
    // still be rolled back.
    tx.ledger.commit_before_others();
    tx.append(Chain::Agent(&turn.agent), &tags, act, &attachments)
}

/// The committed claim `<act id>#<sub-question>`. The id may be cut short.
fn committed_claim(journal: Journal<'_>, claim: &str) -> Result<Option<Examined>> {
    let Some((id, name)) = claim.split_once('#') else { return Ok(None) };
    Ok(journal.named::<Act>(id)?.and_then(|act| examined(act.id, &act.body, name)))
}

/// How the claim `name` stands in its own act, which has the id `id`.
fn examined(id: Hash, act: &Act, name: &str) -> Option<Examined> {
    let Reasoning { framing, completion, .. } = &act.reasoning;
    let asked = framing.logic.sub_questions.iter().find(|asked| asked.id == name)?;
    let holds = completion.finding(name)?.holds;
    // The judgment rests on the findings that agree with it, in equal shares.
    let agreeing =
        completion.findings.iter().filter(|finding| finding.holds == completion.judgment.holds);
    let shares =
        i32::try_from(agreeing.count()).ok().filter(|_| holds == completion.judgment.holds);
    Some(Examined {
        claim: format!("{id}#{name}"),
        criterion: asked.standard.clone(),
        weight: shares.and_then(|shares| WHOLE.checked_div(shares)).unwrap_or(0),
        strength: holds.map_or(0, |_| act.metrics.grounding),
    })
}

/// Gives each citation its whole id, since a short one may come to mean two acts.
fn spell_out_claims(journal: Journal<'_>, completion: &mut Completion) -> Result<()> {
    let examined = completion.examinations.iter_mut().map(|examination| &mut examination.claim);
    for cited in completion.relies_on.iter_mut().chain(examined) {
        if let Some(found) = committed_claim(journal, cited)? {
            *cited = found.claim;
        }
    }
    Ok(())
}

/// What an operator reads before attesting.
pub struct ActReview {
    /// The hold.
    pub hold: Hold,
    /// Why it was held.
    pub branch: Branch,
    /// The act.
    pub reasoning: Reasoning,
    /// Its evidence.
    pub signals: Vec<Signal>,
    turn: Turn,
    admitted: Admitted,
    constitution: Constitution,
}

/// Opens a held act.
pub fn review_act(
    kernel: &Kernel,
    refusal: Filed<Refusal>,
    encoder: &LazyEncoder,
) -> Result<ActReview> {
    let (journal, constitution) = (kernel.journal(), kernel.base_constitution()?);
    let erased = || Error::Refused("that act has been erased; deny its hold".into());
    let draft: Draft =
        serde_json::from_str(&journal.attachment(refusal.seq, "act")?.ok_or_else(erased)?)?;
    let admitted = admit(kernel, &constitution, &draft, true, encoder)?.map_err(|ruling| {
        let (verdict, reasons) = (ruling.verdict, in_a_row(&ruling.reasons));
        Error::Refused(format!("even attested, that act gets {verdict}, so deny it.{reasons}"))
    })?;
    let unheld =
        || Error::Refused("that act no longer needs a person; have it framed again".into());
    let Draft { turn, completion } = draft;
    Ok(ActReview {
        hold: journal.describe(&OpenHold::Act(refusal))?.0,
        branch: admitted.branch().ok_or_else(unheld)?,
        reasoning: Reasoning { framing: turn.framing.clone(), signals: turn.cited(), completion },
        signals: turn.signals.clone(),
        turn,
        admitted,
        constitution,
    })
}

/// Signs for what was reviewed, and commits it with that signature on it.
pub fn attest(kernel: &mut Kernel, signer: &Signer, review: ActReview) -> Result<ActDecision> {
    let ActReview { hold, branch, reasoning, turn, admitted, constitution, .. } = review;
    let (hold, der_hash) = (hold.id, canonical::hash(&reasoning)?);
    let signed = kernel.sign(signer, Attestation { hold, branch, der_hash })?;
    let act = kernel.write(|tx| {
        tx.journal().live_hold(&hold.to_string(), &constitution.limits)?;
        let Filed { id: entry, body: statement, .. } =
            tx.append_signed(&[Tag::About(hold), Tag::Settles(hold)], signed)?;
        let attested =
            Attested { entry, operator: statement.operator, branch, time: statement.time };
        seal(tx, &constitution, &turn, admitted, Some((hold, attested)))
    })?;
    Ok(ActDecision::committed(act))
}

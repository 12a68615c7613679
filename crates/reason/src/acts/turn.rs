//! The first two passes: a framing is committed to, and only then is evidence retrieved. The processor
//! sees the briefing, and nothing else.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use assize_encoder::Encoder;
use assize_gate::Constitution;
use assize_graph::{Node, Ranking};
use assize_kernel::{
    Caller, Chain, Filed, Journal, Kernel, Machine, Tag, offset, random, remove_if_present, topic,
};
use assize_record::act::{
    Act, Cited, Completion, Cost, Framed, Framing, Lesson, Reasoning, Refusal, Retrieved, Signal,
    Standard, commitment,
};
use assize_record::error::{Error, Result};
use assize_record::{Hash, Standing, Timestamp, Verdict};
use assize_runner::mask_for_prose;
use serde::{Deserialize, Serialize};

use super::commit::{ActDecision, refuse};
use crate::encoder::LazyEncoder;
use crate::graph::{bearing_on, node_of};
use crate::sources::open_sources;

/// An open turn. It stays outside the ledger, which must show nothing of an act that is refused.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub id: Hash,
    pub agent: String,
    pub session: String,
    pub cwd: PathBuf,
    pub model: Option<String>,
    pub began: Timestamp,
    pub salt: Hash,
    pub framing: Framing,
    pub signals: Vec<Signal>,
    pub faults: Vec<String>,
    pub priors: Vec<Earlier>,
    pub cost: Cost,
    /// The completion of its draft, which waits to be judged and committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drafted: Option<Completion>,
}

/// Who writes the act, and what that has taken so far.
pub(crate) struct Processor {
    /// The model that the kernel calls, or none for the caller.
    pub model: Option<String>,
    /// The question that the model was given. The act answers that one, however it is reworded.
    pub question: Option<String>,
    pub began: Timestamp,
    pub cost: Cost,
}

/// Opens a turn with the caller as its processor. This abandons the agent's open turn.
pub fn frame(
    kernel: &mut Kernel,
    caller: &Caller,
    json: &str,
    encoder: &LazyEncoder,
) -> Result<ActDecision> {
    let processor =
        Processor { model: None, question: None, began: kernel.now(), cost: Cost::default() };
    frame_as(kernel, caller, json, &processor, encoder)
}

pub(crate) fn frame_as(
    kernel: &mut Kernel,
    caller: &Caller,
    json: &str,
    processor: &Processor,
    encoder: &LazyEncoder,
) -> Result<ActDecision> {
    let (constitution, agent) = (kernel.base_constitution()?, caller.agent.as_str());
    kernel.journal().check_not_stopped()?;
    let mask = mask_for_prose(kernel.machine(), &caller.cwd);
    let mut framing = match Framing::parse(json) {
        Ok(framing) => mask.fields(framing)?,
        Err(error) => {
            let ruling = (Verdict::Sabar, vec![error.reason()]);
            return refuse(kernel, agent, None, &constitution, ruling, None);
        }
    };
    if let Some(question) = &processor.question {
        framing.logic.question.clone_from(question);
    }
    // An act that is refused on safety never has its quality computed, or the encoder fetched.
    let mut coherence = Ok(0);
    let ruling = constitution.judge_framing(&framing, || {
        coherence = encoder.coherence(&framing, processor.model.as_deref());
        *coherence.as_ref().unwrap_or(&0)
    });
    coherence?;
    if ruling.verdict != Verdict::Seal {
        return refuse(kernel, agent, None, &constitution, (ruling.verdict, ruling.reasons), None);
    }

    let sources = open_sources(kernel, caller)?;
    let (id, salt) = commit_to(kernel, agent, &framing, &constitution)?;
    encoder.tell("retrieving evidence");
    let (signals, faults) = sources.retrieve(&mask, id, &framing, encoder.get()?)?;
    let (priors, thread) = earlier_acts(kernel, caller, &framing, encoder.get()?)?;
    let Processor { model, began, cost, .. } = processor;
    let situation = situation_of(kernel, agent, model.as_deref())?;
    let (Caller { agent, session, cwd, .. }, model) = (caller.clone(), model.clone());
    let turn = Turn {
        id,
        agent,
        session,
        cwd,
        model,
        began: *began,
        salt,
        framing,
        signals,
        faults,
        priors,
        cost: *cost,
        drafted: None,
    };

    let retrieved = Retrieved { turn: id, commitment: commitment(salt, &turn.cited())? };
    kernel.write(|tx| {
        check_open(tx.journal(), &turn)?;
        keep_turn(tx.machine, &turn)?;
        tx.append(Chain::Agent(&turn.agent), &[Tag::About(id)], retrieved, &[])
    })?;
    let Turn { framing, signals, faults, priors, .. } = turn;
    let briefing = Some(Briefing { turn: id, situation, thread, priors, framing, signals });
    Ok(ActDecision { briefing, faults, ..ActDecision::of(id, Verdict::Seal, Vec::new()) })
}

/// Seals the framing's salted hash. Returns the turn's id and the salt.
fn commit_to(
    kernel: &mut Kernel,
    agent: &str,
    framing: &Framing,
    constitution: &Constitution,
) -> Result<(Hash, Hash)> {
    let salt = random()?;
    let expires = offset(kernel.now(), constitution.acts.turn_seconds)?;
    let framed = Framed { agent: agent.into(), commitment: commitment(salt, framing)?, expires };
    let entry =
        kernel.write(|tx| tx.append(Chain::Agent(agent), &[Tag::Agent(agent)], framed, &[]))?;
    Ok((entry.id, salt))
}

/// The agent's turn with this id, if it is open.
pub(crate) fn open_turn(kernel: &Kernel, agent: &str, id: &str) -> Result<Turn> {
    let journal = kernel.journal();
    let framed =
        journal.get::<Framed>(journal.entry(id)?.id)?.filter(|framed| framed.body.agent == agent);
    let framed = framed
        .ok_or_else(|| Error::Input(format!("{id} is not a turn of yours; frame one first")))?;
    check_open_id(journal, agent, framed.id)?;
    let turn = kept_turn(kernel.machine(), agent)?.filter(|turn| turn.id == framed.id);
    turn.ok_or_else(|| over("its retrieval did not finish"))
}

impl Turn {
    /// The record must not say that a model wrote what the caller did.
    pub fn check_is_callers(&self) -> Result<()> {
        let theirs = || Error::Refused("that turn is a model's; frame one of your own".into());
        self.model.as_ref().map_or(Ok(()), |_| Err(theirs()))
    }

    pub fn cited(&self) -> Vec<Cited> {
        self.signals.iter().map(Cited::of).collect()
    }
}

/// Refuses a turn that is abandoned, lapsed or ended.
pub(crate) fn check_open(journal: Journal<'_>, turn: &Turn) -> Result<()> {
    check_open_id(journal, &turn.agent, turn.id)
}

fn check_open_id(journal: Journal<'_>, agent: &str, turn: Hash) -> Result<()> {
    journal.check_not_stopped()?;
    let refusal = journal.last::<Refusal>(Tag::About(turn))?;
    match journal.last::<Framed>(Tag::Agent(agent))? {
        _ if journal.has(Tag::Settles(turn))? => Err(over("it has been committed")),
        _ if refusal.is_some_and(|refusal| refusal.body.verdict != Verdict::Sabar) => {
            Err(over("it was stopped"))
        }
        Some(last) if last.id != turn => Err(over("a newer framing took its place")),
        Some(last) if last.body.expires > journal.now() => Ok(()),
        _ => Err(over("it has lapsed")),
    }
}

/// One file for each agent, so that a new turn leaves nothing of the last.
fn turn_file(machine: &Machine, agent: &str) -> Result<PathBuf> {
    Ok(machine.folder("turns")?.join(Hash::of(agent).to_string()))
}

pub(crate) fn keep_turn(machine: &Machine, turn: &Turn) -> Result<()> {
    drop_turn(machine, &turn.agent)?;
    machine.write_once("turns", &Hash::of(&turn.agent).to_string(), &serde_json::to_vec(turn)?)
}

/// The agent's last turn, which may be over.
pub(crate) fn kept_turn(machine: &Machine, agent: &str) -> Result<Option<Turn>> {
    let kept = fs::read_to_string(turn_file(machine, agent)?).ok();
    Ok(kept.and_then(|text| serde_json::from_str(&text).ok()))
}

/// Call it in a transaction that has found the turn open, so that it is not a newer one.
pub(crate) fn drop_turn(machine: &Machine, agent: &str) -> Result<()> {
    remove_if_present(&turn_file(machine, agent)?)
}

fn over(why: &str) -> Error {
    Error::Refused(format!("that turn is over: {why}; frame a new one"))
}

/// How many earlier acts are served as priors.
const PRIORS: usize = 5;
const THREAD: usize = 3;
/// How many of the agent's last refusals it is reminded of.
const REFUSALS: usize = 5;

/// What a processor knows before it frames. None of it is evidence.
#[derive(Clone, Debug, Serialize)]
pub struct Situation {
    /// The time now.
    pub utc: Timestamp,
    /// What the processor is.
    pub substrate: String,
    /// What the agent's last refusals teach.
    pub lessons: Vec<String>,
}

/// What a processor is given for the last pass.
#[derive(Clone, Debug, Serialize)]
pub struct Briefing {
    /// The turn's id.
    pub turn: Hash,
    /// The time, the substrate and lessons.
    #[serde(flatten)]
    pub situation: Situation,
    /// The agent's last acts, oldest first, unless they are among the priors.
    pub thread: Vec<Earlier>,
    /// The standing acts that bear on the intent, the best first.
    pub priors: Vec<Earlier>,
    /// Its own framing.
    pub framing: Framing,
    /// The evidence.
    pub signals: Vec<Signal>,
}

/// An earlier act, in the form in which the next one will give its own verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Earlier {
    /// Its id.
    pub id: Hash,
    /// Its question.
    pub question: String,
    /// Its verdict, in prose. Empty once a claim that it makes or relies on has fallen, which the
    /// prose would repeat.
    pub conjunction_prose: String,
    /// Its findings that stand, which can be cited.
    pub claims: Vec<Claim>,
    /// It relies on a claim that has fallen.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undermined: bool,
    /// What its defeats of other claims leave to be shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Standard>,
    /// Why it is among the priors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranking: Option<Ranking>,
}

/// One finding of an earlier act.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    claim: String,
    standard: Standard,
    holds: Option<bool>,
    standing: Standing,
    examined: bool,
}

impl Earlier {
    fn of(act: Filed<Act>, node: &Node, ranking: Option<Ranking>) -> Self {
        let Reasoning { framing, completion, .. } = act.body.reasoning;
        let claims = node.claims.iter().zip(framing.logic.sub_questions);
        let claims = claims.filter(|(claim, _)| claim.stands()).map(|(claim, asked)| Claim {
            claim: format!("{}#{}", node.id.short(), claim.name),
            standard: asked.standard,
            holds: claim.holds,
            standing: claim.standing(),
            examined: claim.tally.examined,
        });
        let claims: Vec<Claim> = claims.collect();
        let whole = claims.len() == node.claims.len() && !node.undermined();
        let prose = completion.judgment.conjunction_prose;
        let stands = |name: &str| node.claim(name).is_some_and(|(_, claim)| claim.stands());
        let in_force = completion.examinations.into_iter().filter(|it| stands(&it.finding));
        Self {
            id: node.id,
            question: framing.logic.question,
            conjunction_prose: if whole { prose } else { String::new() },
            claims,
            undermined: node.undermined(),
            doubts: in_force.filter_map(|examination| examination.residual_doubt).collect(),
            ranking,
        }
    }
}

pub(crate) fn situation_of(kernel: &Kernel, agent: &str, model: Option<&str>) -> Result<Situation> {
    let refusals = kernel.journal().newest::<Refusal>(Tag::Agent(agent), REFUSALS)?;
    let mut seen = HashSet::new();
    let lessons =
        refusals.iter().flat_map(|refusal| &refusal.body.lessons).filter(|l| seen.insert(&l.rule));
    let told = |it: &Lesson| format!("An earlier act was stopped on `{}`. {}", it.rule, it.next);
    let (utc, substrate) =
        (kernel.now().round(jiff::Unit::Second)?, model.unwrap_or("the caller").into());
    Ok(Situation { utc, substrate, lessons: lessons.map(told).collect() })
}

/// The priors for a framing, and the rest of the agent's thread.
fn earlier_acts(
    kernel: &Kernel,
    Caller { agent, session, .. }: &Caller,
    framing: &Framing,
    encoder: &Encoder,
) -> Result<(Vec<Earlier>, Vec<Earlier>)> {
    let mut priors = Vec::new();
    for (act, node, ranking) in bearing_on(kernel, &topic(framing), encoder, PRIORS)? {
        if kernel.journal().may_quote(session, act.id)? {
            priors.push(Earlier::of(act, &node, Some(ranking)));
        }
    }

    let mut thread = Vec::new();
    for act in kernel.journal().newest::<Act>(Tag::Agent(agent), THREAD)?.into_iter().rev() {
        let node = node_of(kernel, act.id)?;
        let served = priors.iter().any(|prior| prior.id == act.id);
        if node.stands() && !served && kernel.journal().may_quote(session, act.id)? {
            thread.push(Earlier::of(act, &node, None));
        }
    }
    Ok((priors, thread))
}

//! The first two passes: a framing is committed to, and only then is evidence retrieved.

use std::fs;
use std::path::PathBuf;

use assize_gate::Constitution;
use assize_kernel::{
    Caller, Chain, Journal, Kernel, Machine, Tag, offset, random, remove_if_present,
};
use assize_record::act::{
    Cited, Completion, Cost, Framed, Framing, Refusal, Retrieved, Signal, commitment,
};
use assize_record::error::{Error, Result};
use assize_record::{Hash, Timestamp, Verdict};
use assize_runner::mask_for_prose;
use serde::{Deserialize, Serialize};

use super::briefing::{Briefing, Earlier, earlier_acts, situation_of};
use super::commit::{ActDecision, refuse};
use crate::encoder::LazyEncoder;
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
            return refuse(
                kernel,
                agent,
                None,
                &constitution,
                Verdict::Sabar,
                vec![error.reason()],
                None,
            );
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
        return refuse(kernel, agent, None, &constitution, ruling.verdict, ruling.reasons, None);
    }

    let sources = open_sources(kernel, caller)?;
    let (id, salt) = commit_to(kernel, agent, &framing, &constitution)?;
    encoder.tell("retrieving evidence");
    let (signals, faults) = sources.retrieve(&mask, id, &framing, encoder.get()?)?;
    let (priors, thread) = earlier_acts(kernel, caller, &framing, encoder.get()?)?;
    let Processor { model, began, cost, .. } = processor;
    let situation = situation_of(kernel, agent, model.as_deref())?;
    let (agent, session, model) = (agent.to_owned(), caller.session.clone(), model.clone());
    let turn = Turn {
        id,
        agent,
        session,
        cwd: caller.cwd.clone(),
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

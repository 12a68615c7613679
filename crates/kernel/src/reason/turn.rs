//! The first two passes: a framing is committed to, and only then is evidence retrieved.

use std::fs;
use std::path::PathBuf;

use assize_gate::Constitution;
use assize_record::act::{
    Cited, Completion, Cost, Framed, Framing, Refusal, Retrieved, Signal, commitment,
};
use assize_record::{Hash, Timestamp, Verdict};

use serde::{Deserialize, Serialize};

use super::{ActDecision, Briefing, Earlier, LazyEncoder};
use crate::journal::{Chain, Journal, Tag, append, offset};
use crate::machine::{random, remove_if_present};
use crate::{Caller, Error, Kernel, Machine, Result};

/// An open turn. It stays outside the ledger, which must show nothing of an act that is refused.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Turn {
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
pub(super) struct Processor {
    /// The model that the kernel calls, or none for the caller.
    pub model: Option<String>,
    /// The question that the model was given. The act answers that one, however it is reworded.
    pub question: Option<String>,
    pub began: Timestamp,
    pub cost: Cost,
}

impl Kernel {
    /// Opens a turn with the caller as its processor. This abandons the agent's open turn.
    pub fn frame(
        &mut self,
        caller: &Caller,
        json: &str,
        encoder: &LazyEncoder,
    ) -> Result<ActDecision> {
        let processor = Processor {
            model: None,
            question: None,
            began: Timestamp::now(),
            cost: Cost::default(),
        };
        self.frame_as(caller, json, &processor, encoder)
    }

    pub(super) fn frame_as(
        &mut self,
        caller: &Caller,
        json: &str,
        processor: &Processor,
        encoder: &LazyEncoder,
    ) -> Result<ActDecision> {
        let (constitution, agent) = (self.base_constitution()?, caller.agent.as_str());
        self.journal().check_not_stopped()?;
        let mask = self.machine.mask_for_prose(&caller.cwd);
        let mut framing = match Framing::parse(json) {
            Ok(framing) => mask.fields(framing)?,
            Err(error) => {
                return self.refuse(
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
            return self.refuse(agent, None, &constitution, ruling.verdict, ruling.reasons, None);
        }

        let sources = self.sources(caller)?;
        let (id, salt) = self.commit_to(agent, &framing, &constitution)?;
        encoder.tell("retrieving evidence");
        let (signals, faults) = sources.retrieve(&mask, id, &framing, encoder.get()?)?;
        let (priors, thread) = self.earlier(caller, &framing, encoder.get()?)?;
        let Processor { model, began, cost, .. } = processor;
        let situation = self.situation(agent, model.as_deref())?;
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
        self.ledger.write(|tx| {
            Journal(tx.reader()).check_open(&turn)?;
            self.machine.keep_turn(&turn)?;
            append(tx, Chain::Agent(&turn.agent), &[Tag::About(id)], retrieved, &[])
        })?;
        let Turn { framing, signals, faults, priors, .. } = turn;
        let briefing = Some(Briefing { turn: id, situation, thread, priors, framing, signals });
        Ok(ActDecision { briefing, faults, ..ActDecision::of(id, Verdict::Seal, Vec::new()) })
    }

    /// Seals the framing's salted hash. Returns the turn's id and the salt.
    fn commit_to(
        &mut self,
        agent: &str,
        framing: &Framing,
        constitution: &Constitution,
    ) -> Result<(Hash, Hash)> {
        let salt = random()?;
        let expires = offset(Timestamp::now(), constitution.acts.turn_seconds)?;
        let framed =
            Framed { agent: agent.into(), commitment: commitment(salt, framing)?, expires };
        let entry = self
            .ledger
            .write(|tx| append(tx, Chain::Agent(agent), &[Tag::Agent(agent)], framed, &[]))?;
        Ok((entry.id, salt))
    }

    /// The agent's turn with this id, if it is open.
    pub(super) fn open_turn(&self, agent: &str, id: &str) -> Result<Turn> {
        let journal = self.journal();
        let framed = journal
            .get::<Framed>(journal.entry(id)?.id)?
            .filter(|framed| framed.body.agent == agent);
        let framed = framed
            .ok_or_else(|| Error::Input(format!("{id} is not a turn of yours; frame one first")))?;
        journal.check_open_id(agent, framed.id)?;
        let turn = self.machine.kept_turn(agent)?.filter(|turn| turn.id == framed.id);
        turn.ok_or_else(|| over("its retrieval did not finish"))
    }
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

impl Journal<'_> {
    /// Refuses a turn that is abandoned, lapsed or ended.
    pub(super) fn check_open(self, turn: &Turn) -> Result<()> {
        self.check_open_id(&turn.agent, turn.id)
    }

    fn check_open_id(self, agent: &str, turn: Hash) -> Result<()> {
        self.check_not_stopped()?;
        let refusal = self.last::<Refusal>(Tag::About(turn))?;
        match self.last::<Framed>(Tag::Agent(agent))? {
            _ if self.has(Tag::Settles(turn))? => Err(over("it has been committed")),
            _ if refusal.is_some_and(|refusal| refusal.body.verdict != Verdict::Sabar) => {
                Err(over("it was stopped"))
            }
            Some(last) if last.id != turn => Err(over("a newer framing took its place")),
            Some(last) if last.body.expires > Timestamp::now() => Ok(()),
            _ => Err(over("it has lapsed")),
        }
    }
}

impl Machine {
    /// One file for each agent, so that a new turn leaves nothing of the last.
    fn turn_file(&self, agent: &str) -> Result<PathBuf> {
        Ok(self.folder("turns")?.join(Hash::of(agent).to_string()))
    }

    pub(super) fn keep_turn(&self, turn: &Turn) -> Result<()> {
        self.drop_turn(&turn.agent)?;
        self.write_once("turns", &Hash::of(&turn.agent).to_string(), &serde_json::to_vec(turn)?)
    }

    /// The agent's last turn, which may be over.
    pub(super) fn kept_turn(&self, agent: &str) -> Result<Option<Turn>> {
        let kept = fs::read_to_string(self.turn_file(agent)?).ok();
        Ok(kept.and_then(|text| serde_json::from_str(&text).ok()))
    }

    /// Call it in a transaction that has found the turn open, so that it is not a newer one.
    pub(super) fn drop_turn(&self, agent: &str) -> Result<()> {
        remove_if_present(&self.turn_file(agent)?)
    }
}

fn over(why: &str) -> Error {
    Error::Refused(format!("that turn is over: {why}; frame a new one"))
}

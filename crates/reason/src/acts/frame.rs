//! The first two passes: a framing is committed to, and only then is evidence retrieved. The processor
//! sees the briefing, and nothing else.

use assize_evidence::Passage;
use assize_gate::Constitution;
use assize_kernel::{Chain, Kernel, Mask, Tag, offset, random};
use assize_record::act::{Abandoned, Cost, Framed, Framing, Retrieved, Search, Signal, commitment};
use assize_record::error::{Error, Result};
use assize_record::{Floor, Hash, Reason, Timestamp, Verdict};
use assize_runner::mask_for_prose;

use super::Reasoner;
use super::briefing::{Briefing, Earlier, earlier_acts, situation_of};
use super::commit::{ActDecision, refuse};
use super::probe::{abridged, run_probe};
use super::turn::{Turn, check_open, keep_turn, kept_turns};
use crate::sources::{Sources, open_sources};

/// At this closeness, in millionths, two framings are of one question.
const SAME_QUESTION: i32 = 850_000;
/// How many abandoned framings an act shows.
const ABANDONED: usize = 8;

/// Who writes the act, and what that has taken so far.
pub(crate) struct Processor {
    /// The model that the kernel calls, or none for the caller.
    pub model: Option<String>,
    /// The question that the model was given. The act answers that one, however it is reworded.
    pub question: Option<String>,
    pub began: Timestamp,
    pub cost: Cost,
}

impl Reasoner<'_> {
    /// Opens a turn with the caller as its processor.
    pub fn frame(&mut self, json: &str) -> Result<ActDecision> {
        let began = self.runner.kernel().now();
        self.frame_as(
            json,
            &Processor { model: None, question: None, began, cost: Cost::default() },
        )
    }

    pub(super) fn frame_as(&mut self, json: &str, processor: &Processor) -> Result<ActDecision> {
        let (kernel, caller, encoder) = (self.runner.kernel_mut(), self.caller, self.encoder);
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
            return refuse(
                kernel,
                agent,
                None,
                &constitution,
                (ruling.verdict, ruling.reasons),
                None,
            );
        }

        let sources = open_sources(kernel, caller, &mask, encoder.get()?)?;
        let abandoned = self.abandoned(&framing, sources.project.as_deref())?;
        let (id, salt) = commit_to(self.runner.kernel_mut(), agent, &framing, &constitution)?;
        let mut turn = Turn {
            id,
            agent: agent.into(),
            session: caller.session.clone(),
            cwd: caller.cwd.clone(),
            model: processor.model.clone(),
            began: processor.began,
            salt,
            framing: framing.clone(),
            signals: Vec::new(),
            faults: Vec::new(),
            priors: Vec::new(),
            cost: processor.cost,
            project: sources.project.clone(),
            served: Vec::new(),
            searches: Vec::new(),
            abandoned,
            drafted: None,
        };
        encoder.tell("retrieving evidence");
        for asked in &framing.logic.sub_questions {
            let Some(command) = &asked.probe else {
                self.retrieve(&mut turn, (&sources, &mask), &asked.id, &asked.prompt)?;
                continue;
            };
            match run_probe(self.runner, (caller, self.cancel), command)? {
                Ok((mut shown, _)) => {
                    (shown.text, shown.origin.project) =
                        (abridged(&shown.text), turn.project.clone());
                    serve(&mut turn, &asked.id, shown);
                }
                Err(why) => {
                    turn.faults.push(format!("The probe of {} gave nothing: {why}", asked.id))
                }
            }
        }
        self.brief(turn, Verdict::Seal, Vec::new())
    }

    /// Gives a turn its second round of retrieval.
    pub(super) fn search_again(
        &mut self,
        mut turn: Turn,
        searches: Vec<Search>,
    ) -> Result<ActDecision> {
        let (kernel, asked) = (self.runner.kernel(), &turn.framing.logic.sub_questions);
        if let Some(stray) =
            searches.iter().find(|it| asked.iter().all(|sub| sub.id != it.sub_question))
        {
            let name = assize_record::text::clip(&stray.sub_question, 40);
            return Err(Error::Input(format!("search: the framing has no sub-question `{name}`")));
        }
        let mask = mask_for_prose(kernel.machine(), &turn.cwd);
        let caller = assize_kernel::Caller { cwd: turn.cwd.clone(), ..self.caller.clone() };
        let sources = open_sources(kernel, &caller, &mask, self.encoder.get()?)?;
        self.encoder.tell("retrieving evidence");
        for Search { sub_question, query } in searches {
            let query = mask.text(&query);
            self.retrieve(&mut turn, (&sources, &mask), &sub_question, &query)?;
            turn.searches.push(Search { sub_question, query });
        }
        let reason = Reason {
            floor: Floor::F2,
            rule: "search".into(),
            fact: "The kernel has searched once more, and will not again.".into(),
            lost: Vec::new(),
            next: "Complete the turn from all the signals.".into(),
        };
        self.brief(Turn { drafted: None, ..turn }, Verdict::Sabar, vec![reason])
    }

    fn retrieve(
        &self,
        turn: &mut Turn,
        (sources, mask): (&Sources, &Mask),
        sub: &str,
        query: &str,
    ) -> Result<()> {
        let served = Vec::from_iter(turn.signals.iter().filter(|it| it.sub_question == sub));
        let (passages, faults) =
            sources.search(self.runner, (mask, self.encoder.get()?), query, &served)?;
        passages.into_iter().for_each(|passage| serve(turn, sub, passage));
        turn.faults.extend(faults.into_iter().map(|fault| format!("A search failed: {fault}")));
        turn.faults.sort();
        turn.faults.dedup();
        Ok(())
    }

    /// Seals what a turn has been served, and gives it to the processor.
    fn brief(
        &mut self,
        mut turn: Turn,
        verdict: Verdict,
        reasons: Vec<Reason>,
    ) -> Result<ActDecision> {
        let (kernel, about) = (self.runner.kernel_mut(), (&turn.framing, turn.project.as_deref()));
        let (priors, thread) = earlier_acts(kernel, self.caller, about, self.encoder.get()?)?;
        let situation = situation_of(kernel, &turn.agent, turn.model.as_deref())?;
        turn.served.extend(priors.iter().chain(&thread).flat_map(Earlier::settled));
        turn.priors = priors;
        let is_second = !turn.searches.is_empty();
        let retrieved =
            Retrieved { turn: turn.id, commitment: commitment(turn.salt, &turn.cited())? };
        kernel.write(|tx| {
            check_open(tx.journal(), &turn)?;
            if tx.journal().all::<Retrieved>(Tag::About(turn.id))?.len() > usize::from(is_second) {
                return Err(Error::Refused(
                    "that turn has had its second search; complete it".into(),
                ));
            }
            keep_turn(tx.machine, &turn)?;
            tx.append(Chain::Agent(&turn.agent), &[Tag::About(turn.id)], retrieved, &[])
        })?;
        let Turn { id, framing, signals, faults, priors, .. } = turn;
        let briefing = Some(Briefing { turn: id, situation, thread, priors, framing, signals });
        Ok(ActDecision { briefing, faults, ..ActDecision::of(id, verdict, reasons) })
    }

    /// The agent's turns on the same question that were served evidence, and not committed.
    fn abandoned(&self, framing: &Framing, project: Option<&str>) -> Result<Vec<Abandoned>> {
        let (kernel, encoder, mut found) = (self.runner.kernel(), self.encoder.get()?, Vec::new());
        let encode = |it: &Framing| encoder.encode(&it.logic.question).map_err(Error::other);
        let asked = encode(framing)?;
        for Turn { id, salt, framing, signals, session, project: its, .. } in
            kept_turns(kernel.machine(), &self.caller.agent)?
        {
            // What another session withholds must not be sealed in clear.
            let is_shown =
                session == self.caller.session || !kernel.journal().has_opted_out(&session)?;
            if is_shown
                && found.len() < ABANDONED
                && !signals.is_empty()
                && its.as_deref() == project
                && encode(&framing)?.similarity(&asked) >= SAME_QUESTION
            {
                found.insert(0, Abandoned { turn: id, salt, framing });
            }
        }
        Ok(found)
    }
}

fn serve(turn: &mut Turn, sub_question: &str, passage: Passage) {
    let Passage { text, source, place, document, captured, origin } = passage;
    let id = format!("{}{}", turn.signal_prefix(), turn.signals.len() + 1);
    let sub_question = sub_question.into();
    turn.signals.push(Signal { id, sub_question, text, source, place, document, captured, origin });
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

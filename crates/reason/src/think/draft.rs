//! A turn that stops short of its commit. Its draft is judged and committed by separate calls, and
//! the gate runs at each.

use assize_kernel::{Caller, Chain, Filed, Kernel, Tag};
use assize_record::act::{self, Carries, Framing, Opinion, SubQuestion, commitment};
use assize_record::body::Declared;
use assize_record::error::{Error, Result, within};
use assize_record::{Hash, Verdict, text};
use assize_remote::ModelSettings;
use assize_runner::mask_for_prose;
use serde_json::{Value, json};

use super::{Inquiry, Subject, Thinking};
use crate::acts::{
    ActDecision, COMPLETE, Draft, FRAME, Reasoner, Turn, check_open, commit, configured_model,
    keep_turn, kept_turns, open_turn, run_gate, situation_of,
};
use crate::encoder::LazyEncoder;
use crate::record::NewRecord;

/// How a draft's id opens, which tells it from a command or an entry's id.
pub(crate) const DRAFT_PREFIX: &str = "draft:";

/// Where a turn has come to.
pub enum Reasoned {
    /// The caller is to write the next pass.
    Lead(Lead),
    /// The gate refused a pass, or the act is committed.
    Decided(Box<ActDecision>),
    /// The act is whole, and not committed.
    Draft(Thinking),
}

/// What a caller needs in order to write a pass.
pub struct Lead {
    /// `framing` or `completion`.
    pub pass: &'static str,
    /// The turn that it completes.
    pub turn: Option<Hash>,
    /// How to write it.
    pub instructions: String,
    /// Its JSON Schema. A completion's is only its outline, with an example to fill in.
    pub schema: Value,
    /// What to write it from.
    pub served: Value,
}

/// What a caller wants to know of a question.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    /// Its answer.
    Answer,
    /// What it takes for granted.
    Assumptions,
    /// What would follow.
    Consequences,
    /// What is not known.
    Doubts,
}

impl Aim {
    fn instructions(self) -> String {
        let own = match self {
            Self::Answer => return FRAME.into(),
            Self::Assumptions => "make each thing that it takes for granted a sub-question",
            Self::Consequences => {
                "make each thing that would have to hold afterwards a sub-question, with a probe where one can try it harmlessly"
            }
            Self::Doubts => {
                "make each thing that is not known a sub-question with the standard `find`"
            }
        };
        format!("{FRAME}\nNo act bears on this question yet, so {own}.\n")
    }
}

impl Reasoner<'_> {
    /// Starts on a question. A configured model goes through the turn; else the caller is led.
    pub fn start(&mut self, question: &str, aim: Aim, commits: bool) -> Result<Reasoned> {
        let (kernel, instructions) = (self.runner.kernel(), aim.instructions());
        let Some(model) = configured_model(kernel.machine(), ModelSettings::default())? else {
            within("the question", question, act::TEXT_BYTES)?;
            kernel.journal().check_not_stopped()?;
            let served = json!({ "situation": situation_of(kernel, &self.caller.agent, None)? });
            let (pass, schema) = ("framing", Framing::schema());
            return Ok(Reasoned::Lead(Lead { pass, turn: None, instructions, schema, served }));
        };
        let finish = if commits { Self::complete } else { Self::keep_if_sound };
        match self.deliberate((question, &instructions), &model, finish)? {
            ActDecision { verdict: Verdict::Seal, id, conclusion: None, .. } => {
                let turn = open_turn(self.runner.kernel(), &self.caller.agent, &id.to_string())?;
                self.view(&Draft::of(turn).ok_or_else(gone)?.id()?, aim)
            }
            decision => Ok(Reasoned::Decided(decision.into())),
        }
    }

    /// Takes the caller's framing, and retrieves the evidence for its completion.
    pub fn reason_from(&mut self, framing: &str) -> Result<Reasoned> {
        self.frame(framing).map(lead_on)
    }

    /// Takes the completion of one of the session's open turns: as its draft, in place of any earlier
    /// one, or to commit it at once.
    pub fn reason_to(
        &mut self,
        (turn, completion): (Option<&str>, &str),
        aim: Aim,
        commits: bool,
    ) -> Result<Reasoned> {
        let turn = turn_meant(self.runner.kernel(), self.caller, turn, completion)?;
        turn.check_is_callers()?;
        if commits {
            return self.complete(turn, completion).map(lead_on);
        }
        match self.read_completion(turn, completion)? {
            Ok(draft) => {
                let id = draft.id()?;
                keep(self.runner.kernel_mut(), draft)?;
                self.view(&id, aim)
            }
            Err(decision) => Ok(lead_on(decision)),
        }
    }

    fn view(&self, draft: &str, aim: Aim) -> Result<Reasoned> {
        let (kernel, caller, query) = (self.runner.kernel(), self.caller, Some(draft));
        let (inquiry, own) = (
            Inquiry { kernel, caller, query, encoder: self.encoder },
            draft_subject(kernel, caller, query)?,
        );
        let derivation = own.ok_or_else(gone)?.derivation();
        let view = match aim {
            _ if derivation.ok == Some(false) => return Ok(Reasoned::Draft(derivation)),
            Aim::Answer => return Ok(Reasoned::Draft(derivation)),
            Aim::Assumptions => inquiry.axioms()?,
            Aim::Consequences => inquiry.simulate_fall()?,
            Aim::Doubts => inquiry.wonder()?,
        };
        Ok(Reasoned::Draft(Thinking {
            steps: [derivation.steps, view.steps].concat(),
            ..derivation
        }))
    }

    /// A model mends what the gate refuses, so its draft is one that has passed.
    fn keep_if_sound(&mut self, turn: Turn, json: &str) -> Result<ActDecision> {
        let (id, constitution) = (turn.id, self.runner.kernel().base_constitution()?);
        let draft = match self.read_completion(turn, json)? {
            Ok(draft) => draft,
            Err(decision) => return Ok(decision),
        };
        let kernel = self.runner.kernel_mut();
        match run_gate(kernel, &constitution, &draft, self.encoder)? {
            Ok(_) => keep(kernel, draft).map(|()| ActDecision::of(id, Verdict::Seal, Vec::new())),
            Err(refusal) => Ok(refusal),
        }
    }
}

/// Leads the caller on to the completion, if `decision` brings evidence.
fn lead_on(decision: ActDecision) -> Reasoned {
    let Some(briefing) = &decision.briefing else { return Reasoned::Decided(decision.into()) };
    let finding = |sub: &SubQuestion| json!({ "sub_question": sub.id, "signal": null, "quote": null, "observed": null, "holds": null });
    let example = json!({
        "findings": Value::from_iter(briefing.framing.logic.sub_questions.iter().map(finding)),
        "judgment": { "holds": null, "conjunction_prose": "" },
        "outcome": { "answer": "", "confidence": 0.5 },
        "carries": Carries::default(),
    });
    let optional = "Optional: a finding's also: [{signal, quote}]; relies_on: [claim]; examinations: \
        [{claim, finding, basis, argument}]. To search, send only search: [{sub_question, query}].";
    let required = ["findings", "judgment", "outcome", "carries"];
    let schema = json!({ "type": "object", "required": required, "description": optional, "examples": [example] });
    let (turn, served) = (Some(briefing.turn), briefing.for_model(&decision.faults));
    Reasoned::Lead(Lead { pass: "completion", turn, instructions: COMPLETE.into(), schema, served })
}

/// The session's open turns, the newest first. An act is sealed in the session that framed it, whose
/// opt-out decides what the ledger shows.
fn own_turns(kernel: &Kernel, caller: &Caller) -> Result<Vec<Turn>> {
    let mut turns = kept_turns(kernel.machine(), &caller.agent)?;
    turns.retain(|turn| turn.session == caller.session);
    Ok(turns)
}

/// The turn that is named. With no name, it is the one whose signals the completion cites, or else
/// the newest if all that are open ask the same.
fn turn_meant(
    kernel: &Kernel,
    caller: &Caller,
    named: Option<&str>,
    completion: &str,
) -> Result<Turn> {
    if let Some(id) = named {
        let theirs =
            || Error::Refused("that turn is another session's; send a framing first".into());
        return Some(open_turn(kernel, &caller.agent, id)?)
            .filter(|it| it.session == caller.session)
            .ok_or_else(theirs);
    }
    kernel.journal().check_not_stopped()?;
    let mut turns = own_turns(kernel, caller)?;
    turns.retain(|turn| check_open(kernel.journal(), turn).is_ok());
    let is_cited = |turn: &Turn| completion.contains(&format!("\"{}", turn.signal_prefix()));
    if turns.iter().any(is_cited) {
        turns.retain(is_cited);
    }
    let question = |turn: &Turn| turn.framing.logic.question.clone();
    if turns.iter().any(|turn| Some(question(turn)) != turns.first().map(question)) {
        let each =
            turns.iter().map(|it| format!("{} ({})", it.id.short(), text::clip(&question(it), 60)));
        let open = Vec::from_iter(each).join(", ");
        return Err(Error::Input(format!("several turns are open, so name one in `turn`: {open}")));
    }
    let none = || Error::Refused("this session has no open turn; send a framing first".into());
    turns.into_iter().next().ok_or_else(none)
}

/// Runs the gate over a draft. A SEAL commits nothing, and its id is that of its opinion.
pub fn judge_open_draft(
    kernel: &mut Kernel,
    caller: &Caller,
    id: &str,
    (nonce, declared): (Option<&str>, Declared),
    encoder: &LazyEncoder,
) -> Result<ActDecision> {
    let (draft, constitution) = (named_draft(kernel, caller, id)?, kernel.base_constitution()?);
    let declared = mask_for_prose(kernel.machine(), &caller.cwd).declared(declared)?;
    if let Err(refusal) = run_gate(kernel, &constitution, &draft, encoder)? {
        return Ok(refusal);
    }
    let opinion = Opinion {
        summary: format!("SEAL for the draft of turn {}", draft.turn.id.short()),
        agent: caller.agent.clone(),
        session: caller.session.clone(),
        turn: Some(draft.turn.id),
        subject: draft.hash()?,
        verdict: Verdict::Seal,
        lessons: Vec::new(),
        declared,
    };
    let entry = kernel.write(|tx| {
        check_open(tx.journal(), &draft.turn)?;
        let mut tags = vec![Tag::Session(&caller.session)];
        tags.extend(tx.journal().unused_nonce(nonce)?);
        tx.append(Chain::Agent(&caller.agent), &tags, opinion, &[])
    })?;
    Ok(ActDecision::of(entry.id, Verdict::Seal, Vec::new()))
}

/// Commits the draft that `opinion` passed, if the gate still does, with the caller's `record`.
pub(crate) fn commit_draft(
    kernel: &mut Kernel,
    caller: &Caller,
    opinion: &Filed<Opinion>,
    record: &NewRecord,
    encoder: &LazyEncoder,
) -> Result<ActDecision> {
    let draft = named_draft(kernel, caller, &draft_id(opinion.body.subject))?;
    commit(kernel, &draft, encoder, |tx| match record.says_anything() {
        true => record.append(tx, caller, Some(opinion.id)).map(drop),
        false => Ok(()),
    })
}

/// The session's draft, as something to think about. With no `id`: the newest that is open.
pub(crate) fn draft_subject(
    kernel: &Kernel,
    caller: &Caller,
    id: Option<&str>,
) -> Result<Option<Subject>> {
    let is_open = |draft: &Draft| check_open(kernel.journal(), &draft.turn).is_ok();
    let draft = match id {
        Some(id) => Some(named_draft(kernel, caller, id)?),
        None => kept_drafts(kernel, caller)?.find(is_open),
    };
    let subject = |draft: Draft| {
        let (id, Draft { turn, completion }) = (draft.id()?, draft);
        let Turn { framing, signals, faults, model, .. } = turn;
        Ok(Subject { id, framing, completion, signals, faults, model, act: None })
    };
    draft.map(subject).transpose()
}

fn keep(kernel: &mut Kernel, Draft { turn, completion }: Draft) -> Result<()> {
    let turn = Turn { drafted: Some(completion), ..turn };
    kernel.write(|tx| {
        check_open(tx.journal(), &turn)?;
        keep_turn(tx.machine, &turn)
    })
}

fn kept_drafts(kernel: &Kernel, caller: &Caller) -> Result<impl Iterator<Item = Draft>> {
    Ok(own_turns(kernel, caller)?.into_iter().filter_map(Draft::of))
}

fn named_draft(kernel: &Kernel, caller: &Caller, id: &str) -> Result<Draft> {
    let draft = kept_drafts(kernel, caller)?
        .find(|it| it.id().is_ok_and(|own| own == id.trim()))
        .ok_or_else(gone)?;
    check_open(kernel.journal(), &draft.turn).map(|()| draft)
}

impl Draft {
    fn of(mut turn: Turn) -> Option<Self> {
        Some(Self { completion: turn.drafted.take()?, turn })
    }

    fn hash(&self) -> Result<Hash> {
        Ok(commitment(self.turn.salt, &self.completion)?)
    }

    fn id(&self) -> Result<String> {
        self.hash().map(draft_id)
    }
}

/// The id of the draft with this hash.
pub(crate) fn draft_id(hash: Hash) -> String {
    format!("{DRAFT_PREFIX}{}", hex::encode(hash.0.split_at(16).0))
}

fn gone() -> Error {
    let fault = "that draft is not open: it was committed or stopped, is another session's, or a \
                 newer one took its place";
    Error::Refused(format!("{fault}; reason again to get one"))
}

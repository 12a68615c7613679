//! A turn that stops short of its commit. Its draft is judged and committed by separate calls, and
//! the gate runs at each.

use assize_record::act::{Completion, Framing, Opinion, commitment};
use assize_record::body::Declared;
use assize_record::{Hash, Verdict, act};
use assize_remote::ModelSettings;
use serde_json::{Value, json};

use super::ask::{COMPLETE, FRAME, served_last};
use super::commit::Draft;
use super::turn::Turn;
use super::{ActDecision, LazyEncoder};
use crate::error::within;
use crate::journal::{Chain, Journal, Tag, append};
use crate::session::spend_nonce;
use crate::think::{Subject, Thinking};
use crate::{Caller, Entrust, Error, Filed, Kernel, Result};

/// How a draft's id opens, which tells it from a command or an entry's id.
pub(crate) const DRAFT_PREFIX: &str = "draft:";

/// Where a turn has come to.
pub enum Reasoned {
    /// The caller is to write the next pass.
    Lead(Lead),
    /// The gate refused a pass.
    Refused(Box<ActDecision>),
    /// The act is whole, and not committed.
    Draft(Thinking),
}

/// What a caller needs in order to write a pass, which is just what a model would be given.
pub struct Lead {
    /// `framing` or `completion`.
    pub pass: &'static str,
    /// How to write it.
    pub instructions: &'static str,
    /// Its JSON Schema.
    pub schema: Value,
    /// What to write it from.
    pub served: Value,
}

impl Kernel {
    /// Starts on a question. A configured model goes through the turn; else the caller is led.
    pub fn reason(
        &mut self,
        caller: &Caller,
        question: &str,
        encoder: &LazyEncoder,
    ) -> Result<Reasoned> {
        let Some(model) = self.machine.model(ModelSettings::default())? else {
            within("the question", question, act::TEXT_BYTES)?;
            self.journal().check_not_stopped()?;
            let served = json!({ "situation": self.situation(&caller.agent, None)? });
            let (pass, schema) = ("framing", Framing::schema());
            return Ok(Reasoned::Lead(Lead { pass, instructions: FRAME, schema, served }));
        };
        let decision = self.deliberate(caller, question, &model, encoder, Self::keep_if_sound)?;
        match decision.verdict {
            Verdict::Seal => self.drafted(caller, None),
            _ => Ok(Reasoned::Refused(decision.into())),
        }
    }

    /// Takes the caller's framing, and retrieves the evidence for its completion.
    pub fn reason_from(
        &mut self,
        caller: &Caller,
        framing: &str,
        encoder: &LazyEncoder,
    ) -> Result<Reasoned> {
        let framed = self.frame(caller, framing, encoder)?;
        let Some(briefing) = &framed.briefing else { return Ok(Reasoned::Refused(framed.into())) };
        let (pass, schema) = ("completion", Completion::schema());
        let served = served_last(briefing, &framed.faults);
        Ok(Reasoned::Lead(Lead { pass, instructions: COMPLETE, schema, served }))
    }

    /// Takes the completion of the session's open turn as its draft, in place of any earlier one.
    pub fn reason_to(&mut self, caller: &Caller, completion: &str) -> Result<Reasoned> {
        let turn = self.own_turn(caller)?.ok_or_else(|| {
            let fault = "this session has no open turn: it ended, or a newer one took its place";
            Error::Refused(format!("{fault}; send a framing first"))
        })?;
        turn.check_is_callers()?;
        match self.read_completion(turn, completion)? {
            Ok(draft) => {
                let id = draft.id()?;
                self.keep(draft)?;
                self.drafted(caller, Some(&id))
            }
            Err(refusal) => Ok(Reasoned::Refused(refusal.into())),
        }
    }

    /// Runs the gate over a draft. A SEAL commits nothing, and its id is that of its opinion.
    pub fn judge_draft(
        &mut self,
        caller: &Caller,
        id: &str,
        (nonce, declared): (Option<&str>, Declared),
        encoder: &LazyEncoder,
    ) -> Result<ActDecision> {
        let (draft, constitution) = (self.named_draft(caller, id)?, self.base_constitution()?);
        let declared = self.machine.mask_for_prose(&caller.cwd).declared(declared)?;
        if let Err(refusal) = self.gate(&constitution, &draft, encoder)? {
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
        let entry = self.ledger.write(|tx| {
            Journal(tx.reader()).check_open(&draft.turn)?;
            let mut tags = vec![Tag::Session(&caller.session)];
            tags.extend(spend_nonce(tx, nonce)?);
            append(tx, Chain::Agent(&caller.agent), &tags, opinion, &[])
        })?;
        Ok(ActDecision::of(entry.id, Verdict::Seal, Vec::new()))
    }

    /// Commits the draft that `opinion` passed, if the gate still does, with the caller's `record`.
    pub(crate) fn commit_draft(
        &mut self,
        caller: &Caller,
        opinion: &Filed<Opinion>,
        record: &Entrust,
        encoder: &LazyEncoder,
    ) -> Result<ActDecision> {
        let draft = self.named_draft(caller, &draft_id(opinion.body.subject))?;
        self.commit(&draft, encoder, |tx| match record.says_anything() {
            true => record.append(tx, caller, Some(opinion.id)).map(drop),
            false => Ok(()),
        })
    }

    /// The session's draft, as something to think about. With no `id`: whichever is open.
    pub(crate) fn draft_subject(
        &self,
        caller: &Caller,
        id: Option<&str>,
    ) -> Result<Option<Subject>> {
        let draft = match id {
            Some(id) => Some(self.named_draft(caller, id)?),
            None => {
                self.kept_draft(caller)?.filter(|it| self.journal().check_open(&it.turn).is_ok())
            }
        };
        let subject = |draft: Draft| {
            let (id, Draft { turn, completion }) = (draft.id()?, draft);
            let Turn { framing, signals, faults, model, .. } = turn;
            Ok(Subject { id, framing, completion, signals, faults, model, act: None })
        };
        draft.map(subject).transpose()
    }

    fn drafted(&self, caller: &Caller, id: Option<&str>) -> Result<Reasoned> {
        Ok(Reasoned::Draft(self.draft_subject(caller, id)?.ok_or_else(gone)?.derivation()))
    }

    /// A model mends what the gate refuses, so its draft is one that has passed.
    fn keep_if_sound(
        &mut self,
        turn: Turn,
        json: &str,
        encoder: &LazyEncoder,
    ) -> Result<ActDecision> {
        let (id, constitution) = (turn.id, self.base_constitution()?);
        let draft = match self.read_completion(turn, json)? {
            Ok(draft) => draft,
            Err(refusal) => return Ok(refusal),
        };
        match self.gate(&constitution, &draft, encoder)? {
            Ok(_) => self.keep(draft).map(|()| ActDecision::of(id, Verdict::Seal, Vec::new())),
            Err(refusal) => Ok(refusal),
        }
    }

    fn keep(&mut self, Draft { turn, completion }: Draft) -> Result<()> {
        let turn = Turn { drafted: Some(completion), ..turn };
        self.ledger.write(|tx| {
            Journal(tx.reader()).check_open(&turn)?;
            self.machine.keep_turn(&turn)
        })
    }

    /// An act is sealed in the session that framed it, whose opt-out decides what the ledger shows.
    fn own_turn(&self, caller: &Caller) -> Result<Option<Turn>> {
        Ok(self.machine.kept_turn(&caller.agent)?.filter(|turn| turn.session == caller.session))
    }

    fn kept_draft(&self, caller: &Caller) -> Result<Option<Draft>> {
        let turn = self.own_turn(caller)?;
        Ok(turn.and_then(|mut turn| Some(Draft { completion: turn.drafted.take()?, turn })))
    }

    fn named_draft(&self, caller: &Caller, id: &str) -> Result<Draft> {
        let draft = self.kept_draft(caller)?.ok_or_else(gone)?;
        if draft.id()? != id.trim() {
            return Err(gone());
        }
        self.journal().check_open(&draft.turn).map(|()| draft)
    }
}

impl Draft {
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

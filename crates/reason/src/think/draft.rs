//! A turn that stops short of its commit. Its draft is judged and committed by separate calls, and
//! the gate runs at each.

use assize_kernel::{Caller, Chain, Filed, Kernel, Tag};
use assize_record::act::{self, Completion, Framing, Opinion, commitment};
use assize_record::body::Declared;
use assize_record::error::{Error, Result, within};
use assize_record::{Hash, Verdict};
use assize_remote::ModelSettings;
use assize_runner::mask_for_prose;
use serde_json::{Value, json};

use super::{Subject, Thinking};
use crate::acts::{
    ActDecision, COMPLETE, Draft, FRAME, Turn, check_open, commit, configured_model, deliberate,
    frame, keep_turn, kept_turn, read_completion, run_gate, served_last, situation_of,
};
use crate::encoder::LazyEncoder;
use crate::record::NewRecord;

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

/// Starts on a question. A configured model goes through the turn; else the caller is led.
pub fn start_reasoning(
    kernel: &mut Kernel,
    caller: &Caller,
    question: &str,
    encoder: &LazyEncoder,
) -> Result<Reasoned> {
    let Some(model) = configured_model(kernel.machine(), ModelSettings::default())? else {
        within("the question", question, act::TEXT_BYTES)?;
        kernel.journal().check_not_stopped()?;
        let served = json!({ "situation": situation_of(kernel, &caller.agent, None)? });
        let (pass, schema) = ("framing", Framing::schema());
        return Ok(Reasoned::Lead(Lead { pass, instructions: FRAME, schema, served }));
    };
    let decision = deliberate(kernel, caller, question, &model, encoder, keep_if_sound)?;
    match decision.verdict {
        Verdict::Seal => drafted(kernel, caller, None),
        _ => Ok(Reasoned::Refused(decision.into())),
    }
}

/// Takes the caller's framing, and retrieves the evidence for its completion.
pub fn reason_from(
    kernel: &mut Kernel,
    caller: &Caller,
    framing: &str,
    encoder: &LazyEncoder,
) -> Result<Reasoned> {
    let framed = frame(kernel, caller, framing, encoder)?;
    let Some(briefing) = &framed.briefing else { return Ok(Reasoned::Refused(framed.into())) };
    let (pass, schema) = ("completion", Completion::schema());
    let served = served_last(briefing, &framed.faults);
    Ok(Reasoned::Lead(Lead { pass, instructions: COMPLETE, schema, served }))
}

/// Takes the completion of the session's open turn as its draft, in place of any earlier one.
pub fn reason_to(kernel: &mut Kernel, caller: &Caller, completion: &str) -> Result<Reasoned> {
    let turn = own_turn(kernel, caller)?.ok_or_else(|| {
        let fault = "this session has no open turn: it ended, or a newer one took its place";
        Error::Refused(format!("{fault}; send a framing first"))
    })?;
    turn.check_is_callers()?;
    match read_completion(kernel, turn, completion)? {
        Ok(draft) => {
            let id = draft.id()?;
            keep(kernel, draft)?;
            drafted(kernel, caller, Some(&id))
        }
        Err(refusal) => Ok(Reasoned::Refused(refusal.into())),
    }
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

/// The session's draft, as something to think about. With no `id`: whichever is open.
pub(crate) fn draft_subject(
    kernel: &Kernel,
    caller: &Caller,
    id: Option<&str>,
) -> Result<Option<Subject>> {
    let is_open = |draft: &Draft| check_open(kernel.journal(), &draft.turn).is_ok();
    let draft = match id {
        Some(id) => Some(named_draft(kernel, caller, id)?),
        None => kept_draft(kernel, caller)?.filter(is_open),
    };
    let subject = |draft: Draft| {
        let (id, Draft { turn, completion }) = (draft.id()?, draft);
        let Turn { framing, signals, faults, model, .. } = turn;
        Ok(Subject { id, framing, completion, signals, faults, model, act: None })
    };
    draft.map(subject).transpose()
}

fn drafted(kernel: &Kernel, caller: &Caller, id: Option<&str>) -> Result<Reasoned> {
    Ok(Reasoned::Draft(draft_subject(kernel, caller, id)?.ok_or_else(gone)?.derivation()))
}

/// A model mends what the gate refuses, so its draft is one that has passed.
fn keep_if_sound(
    kernel: &mut Kernel,
    turn: Turn,
    json: &str,
    encoder: &LazyEncoder,
) -> Result<ActDecision> {
    let (id, constitution) = (turn.id, kernel.base_constitution()?);
    let draft = match read_completion(kernel, turn, json)? {
        Ok(draft) => draft,
        Err(refusal) => return Ok(refusal),
    };
    match run_gate(kernel, &constitution, &draft, encoder)? {
        Ok(_) => keep(kernel, draft).map(|()| ActDecision::of(id, Verdict::Seal, Vec::new())),
        Err(refusal) => Ok(refusal),
    }
}

fn keep(kernel: &mut Kernel, Draft { turn, completion }: Draft) -> Result<()> {
    let turn = Turn { drafted: Some(completion), ..turn };
    kernel.write(|tx| {
        check_open(tx.journal(), &turn)?;
        keep_turn(tx.machine, &turn)
    })
}

/// An act is sealed in the session that framed it, whose opt-out decides what the ledger shows.
fn own_turn(kernel: &Kernel, caller: &Caller) -> Result<Option<Turn>> {
    Ok(kept_turn(kernel.machine(), &caller.agent)?.filter(|turn| turn.session == caller.session))
}

fn kept_draft(kernel: &Kernel, caller: &Caller) -> Result<Option<Draft>> {
    let turn = own_turn(kernel, caller)?;
    Ok(turn.and_then(|mut turn| Some(Draft { completion: turn.drafted.take()?, turn })))
}

fn named_draft(kernel: &Kernel, caller: &Caller, id: &str) -> Result<Draft> {
    let draft = kept_draft(kernel, caller)?.ok_or_else(gone)?;
    if draft.id()? != id.trim() {
        return Err(gone());
    }
    check_open(kernel.journal(), &draft.turn).map(|()| draft)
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

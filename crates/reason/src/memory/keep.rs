//! What an agent may do to memory alone: remember, revise and attest.

use std::collections::BTreeSet;

use assize_kernel::{Caller, Filed, Journal, Kernel, Tag, Tx, offset};
use assize_record::body::{Declared, Session};
use assize_record::error::{Error, Result, within};
use assize_record::memory::{Event, Memory, Tier, TruthClass};
use assize_record::{Hash, Timestamp, limits};
use assize_runner::mask_for_prose;

use super::recall::check_grounds;
use super::{
    CONTENT, PROVENANCE, check_served, memory_text, next_event, open_memory, reader_of, seal,
};

const HOUR: u32 = 3600;
/// Acts and claims on which one memory may rest.
const GROUNDS: usize = 32;

/// The text of a memory, and what its author says of it.
#[derive(Clone, Debug, Default)]
pub struct Wording {
    /// The text.
    pub content: String,
    /// Where it came from. Each act or claim that it names is also a ground.
    pub provenance: String,
    /// How it is known. By default `claimed`, or as before.
    pub truth_class: Option<TruthClass>,
    /// The acts and claims on which it rests. By default none, or as before.
    pub relies_on: Option<Vec<String>>,
    /// The same request with the same key is done once.
    pub idempotency_key: Option<String>,
    /// Further arguments, for the record.
    pub declared: Declared,
}

/// A wording that has been checked and masked.
struct Checked {
    content: String,
    provenance: String,
    declared: String,
    truth_class: Option<TruthClass>,
    relies_on: Option<Vec<String>>,
    once: Option<Tag<'static>>,
}

/// Keeps a new memory in L1, L2 or L3. By default a commissioned agent's is private.
pub fn remember(
    kernel: &mut Kernel,
    caller: &Caller,
    tier: Tier,
    private: Option<bool>,
    wording: Wording,
) -> Result<Filed<Memory>> {
    if tier > Tier::L3 {
        return Err(super::petition::not_directly(tier));
    }
    let commissioned = kernel.authenticated_agent()?.is_some();
    if private == Some(true) && !commissioned {
        return Err(Error::Refused(
            "F11 Auth: only an agent with a token of its own can keep a private memory; \
             leave out `private`, or use tier L2"
                .into(),
        ));
    }
    let workspace = reader_of(kernel, caller)?.workspace;
    let scope = if tier.is_passing() { &caller.session } else { &workspace };
    let wording = check_wording(kernel, caller, scope, wording)?;
    let memory = Memory {
        memory: None,
        event: Event::Remembered,
        by: caller.agent.clone(),
        revision: None,
        owner: caller.agent.clone(),
        session: caller.session.clone(),
        workspace,
        private: private.unwrap_or(commissioned),
        tier,
        truth_class: TruthClass::Claimed,
        expires: None,
        relies_on: Vec::new(),
        attested_by: Vec::new(),
        sanction: None,
        merged_into: None,
    };
    kernel.write(|tx| wording.seal(tx, caller, memory))
}

/// Gives a memory a new text. The earlier ones stay in its history, so it keeps its readers:
/// a `tier` or `private` other than its own is refused.
pub fn revise(
    kernel: &mut Kernel,
    caller: &Caller,
    id: &str,
    tier: Option<Tier>,
    private: Option<bool>,
    wording: Wording,
) -> Result<Filed<Memory>> {
    let reader = reader_of(kernel, caller)?;
    let memory = open_memory(kernel.journal(), &reader, id)?;
    if tier.is_some_and(|tier| tier != memory.body.tier)
        || private.is_some_and(|private| private != memory.body.private)
    {
        return Err(Error::Input(
            "revise changes neither `tier` nor `private`; leave them out, or remember the new \
             text as a memory of its own"
                .into(),
        ));
    }
    let wording = check_wording(kernel, caller, &memory.memory_id().to_string(), wording)?;
    kernel.write(|tx| {
        let last = open_memory(tx.journal(), &reader, id)?;
        check_served(&last, tx.journal().now())?;
        let Memory { tier, owner, .. } = &last.body;
        let fault = match tier.signed_class() {
            Some(_) => format!("an operator signed for the text of this {tier} memory"),
            None if *owner != caller.agent => format!("this memory is {owner}'s"),
            None => {
                let revised = next_event(&last, Event::Revised, &caller.agent);
                let revised = Memory { revision: None, attested_by: Vec::new(), ..revised };
                return wording.seal(tx, caller, revised);
            }
        };
        let next = "remember the correction, and ask to forget this one";
        Err(Error::Refused(format!("F13 Sovereign: {fault}; {next}")))
    })
}

/// Vouches for a memory's text. In L3 that makes it fresh again; its tier stays.
pub fn vouch(kernel: &mut Kernel, caller: &Caller, id: &str) -> Result<Filed<Memory>> {
    let reader = reader_of(kernel, caller)?;
    check_grounds(kernel, &open_memory(kernel.journal(), &reader, id)?.body.relies_on)?;
    kernel.write(|tx| {
        let journal = tx.journal();
        journal.check_not_stopped()?;
        let last = open_memory(journal, &reader, id)?;
        check_served(&last, tx.journal().now())?;
        let mut memory = next_event(&last, Event::Attested, &caller.agent);
        if !memory.attested_by.contains(&caller.agent) {
            memory.attested_by.push(caller.agent.clone());
        }
        if memory.tier == Tier::L3 {
            memory.expires = expiry(journal, &memory)?;
        }
        seal(tx, memory, &[Tag::Session(&caller.session)], &[])
    })
}

/// The whole ids of the grounds that a wording gives, which must stand. None if it is silent.
fn named_grounds(
    kernel: &Kernel,
    listed: Option<Vec<String>>,
    provenance: &str,
) -> Result<Option<Vec<String>>> {
    let journal = kernel.journal();
    let mut grounds = BTreeSet::from_iter(journal.cited_in_text(provenance)?);
    if listed.is_none() && grounds.is_empty() {
        return Ok(None);
    }
    let listed = listed.unwrap_or_default();
    for ground in listed.iter().take(GROUNDS) {
        let unknown = || Error::Input(format!("relies_on: {ground} is no act or claim"));
        grounds.insert(journal.whole_id(ground)?.ok_or_else(unknown)?);
    }
    if listed.len().max(grounds.len()) > GROUNDS {
        let fault = format!("relies_on and provenance may name at most {GROUNDS} grounds");
        return Err(Error::Input(fault));
    }
    let grounds = Vec::from_iter(grounds);
    check_grounds(kernel, &grounds).map(|()| Some(grounds))
}

/// An idempotency key holds within `scope`.
fn check_wording(
    kernel: &Kernel,
    caller: &Caller,
    scope: &str,
    wording: Wording,
) -> Result<Checked> {
    let Wording { content, provenance, truth_class, relies_on, .. } = wording;
    within("content", &content, limits::MEMORY_BYTES)?;
    within("provenance", &provenance, limits::NOTE_BYTES)?;
    if content.trim().is_empty() {
        return Err(Error::Input("content is empty; give the text to keep".into()));
    }
    if matches!(truth_class, Some(TruthClass::Approved | TruthClass::Sealed)) {
        return Err(Error::Refused(
            "F13 Sovereign: only an operator makes a memory approved or sealed; use observed, \
             claimed or derived, then mode promote"
                .into(),
        ));
    }
    let relies_on = named_grounds(kernel, relies_on, &provenance)?;
    let request = |key| serde_json::json!(["memory", caller.agent, scope, key]).to_string();
    let mask = mask_for_prose(kernel.machine(), &caller.cwd);
    let declared = Some(mask.declared(wording.declared)?).filter(|all| !all.is_empty());
    Ok(Checked {
        content: mask.text(&content),
        provenance: mask.text(provenance.trim()),
        declared: declared.as_ref().map(serde_json::to_string).transpose()?.unwrap_or_default(),
        truth_class,
        relies_on,
        once: wording.idempotency_key.map(|key| Tag::Once(Hash::of(request(key)))),
    })
}

impl Checked {
    fn seal(
        self,
        tx: &mut Tx<'_, '_>,
        caller: &Caller,
        mut memory: Memory,
    ) -> Result<Filed<Memory>> {
        let journal = tx.journal();
        journal.check_not_stopped()?;
        if let Some(done) = self.once.map(|key| journal.last(key)).transpose()?.flatten() {
            if memory_text(journal, &done, CONTENT)? == Some(self.content) {
                return Ok(done);
            }
            let fault = "that idempotency_key was used for another text; send a fresh one";
            return Err(Error::Input(fault.into()));
        }
        memory.truth_class = self.truth_class.unwrap_or(memory.truth_class);
        memory.relies_on = self.relies_on.unwrap_or(memory.relies_on);
        memory.expires = expiry(journal, &memory)?;
        let tags = Vec::from_iter([Tag::Session(&caller.session)].into_iter().chain(self.once));
        let texts = [
            (CONTENT, &*self.content),
            (PROVENANCE, &self.provenance),
            ("declared", &self.declared),
        ];
        seal(tx, memory, &tags, &texts)
    }
}

/// When a memory that is fresh now will end or go stale.
pub(super) fn expiry(journal: Journal<'_>, memory: &Memory) -> Result<Option<Timestamp>> {
    let hours = if memory.tier == Tier::L1 { Some(1) } else { memory.truth_class.hours() };
    let own = hours.map(|hours| offset(journal.now(), hours * HOUR)).transpose()?;
    if !memory.tier.is_passing() {
        return Ok(own);
    }
    let session = journal.last::<Session>(Tag::Session(&memory.session))?;
    Ok(own.into_iter().chain(session.map(|session| session.body.expires)).min())
}

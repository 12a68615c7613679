//! An agent's own permanent records. A plain claim is judged against what it cites, and a claim or a
//! draft that passed is committed.

use std::collections::BTreeSet;

use assize_gate::{ClaimCase, ClaimRuling, Support, judge_claim};
use assize_kernel::{Caller, Chain, Filed, Journal, Kernel, Tag, facts_changed};
use assize_ledger::Sealed;
use assize_record::act::{Act, LIST_ITEMS, Label, Opinion, TEXT_BYTES};
use assize_record::body::{Body, Declared, Judgment, Record};
use assize_record::error::{Error, Result, within};
use assize_record::observation::{Layer, Observation};
use assize_record::{Ground, Hash, Reason, Verdict};
use assize_runner::mask_for_prose;
use serde::Deserialize;
use serde_json::Value;

use crate::acts::lessons;
use crate::encoder::LazyEncoder;
use crate::graph::node_of;
use crate::record::NewRecord;
use crate::think::{commit_draft, committed, draft_id, is_draft};

/// A sealed verdict on a claim.
#[derive(Clone, Debug)]
pub struct ClaimDecision {
    /// Its entry.
    pub id: Hash,
    /// The verdict.
    pub verdict: Verdict,
    /// Why.
    pub reasons: Vec<Reason>,
    /// On SEAL: the id of what bears it out, and whether that was captured or concluded.
    pub support: Option<(String, Label)>,
}

/// What was committed.
pub enum Committed {
    /// A draft, which is now an act.
    Act(Box<Filed<Act>>),
    /// A claim, or any other text.
    Record(Filed<Record>),
}

/// Whether it is on the draft that `payload` names, or on the `claim` that `payload` hashes to.
fn is_about(entry: &Filed<Opinion>, payload: &str, claim: Hash) -> bool {
    entry.body.subject == claim || draft_id(entry.body.subject) == payload.trim()
}

/// Judges a claim against the entries in `because` and in a declared `evidence`.
pub fn judge_plain_claim(
    kernel: &mut Kernel,
    caller: &Caller,
    (text, because): (&str, &[String]),
    (nonce, declared): (Option<&str>, Declared),
) -> Result<ClaimDecision> {
    within("the claim", text, TEXT_BYTES)?;
    let mask = mask_for_prose(kernel.machine(), &caller.cwd);
    let (text, declared) = (mask.text(text.trim()), mask.declared(declared)?);
    let grounds = kernel.grounds(because, declared.get("evidence"))?;
    let mut support = Vec::new();
    for ground in &grounds {
        support.extend(support_of(kernel, ground)?);
    }
    support.extend(observed_support(kernel, declared.get("evidence"))?);
    // Its support is sealed with it, so a session that opted out lends none to another.
    let quotable = |it: &Support| {
        let entry = Ground::parse(&it.id).map(|(entry, _)| entry).unwrap_or_default();
        kernel.journal().may_quote(&caller.session, entry).unwrap_or(false)
    };
    support.retain(quotable);
    let confidence = declared.get("actor_B").and_then(Value::as_f64);
    let subject = claim_hash(kernel, &text)?;
    let mut case = ClaimCase { text, confidence, grounds, support };
    kernel.write(|tx| {
        let journal = tx.journal();
        journal.check_not_stopped()?;
        journal.reweigh(&mut case.grounds)?;
        let ClaimRuling { verdict, reasons, safety, support } = judge_claim(&case);
        // The rest did not bear on the verdict, and is not copied out of its own entries.
        case.support = Vec::from_iter(support.clone());
        // The record shows that something was stopped on safety, and not what.
        let (declared, kept) = match safety {
            true => Default::default(),
            false => (declared, serde_json::to_string(&case)?),
        };
        let opinion = Opinion {
            summary: format!("{verdict} for a claim"),
            agent: caller.agent.clone(),
            session: caller.session.clone(),
            turn: None,
            subject,
            verdict,
            lessons: lessons(&reasons),
            declared,
        };
        let (chain, refused) = match verdict {
            Verdict::Seal => (Chain::Agent(&caller.agent), None),
            _ => (Chain::Refusals, Some(Tag::Refused)),
        };
        let mut tags = vec![Tag::Session(&caller.session)];
        tags.extend(tx.journal().unused_nonce(nonce)?.into_iter().chain(refused));
        let id = tx.append(chain, &tags, opinion, &[("case", &kept)])?.id;
        Ok(ClaimDecision { id, verdict, reasons, support: support.map(|it| (it.id, it.label)) })
    })
}

/// Commits the draft or claim that `record` means, by running the gate again. Any other text is
/// a record that follows an action's verdict.
pub fn seal_judged(
    kernel: &mut Kernel,
    caller: &Caller,
    mut record: NewRecord,
    encoder: &LazyEncoder,
) -> Result<Committed> {
    let mask = mask_for_prose(kernel.machine(), &caller.cwd);
    let claim = claim_hash(kernel, &mask.text(record.payload.trim()))?;
    let Some(opinion) = opinion_meant(kernel, caller, &record, claim)? else {
        if is_draft(&record.payload) {
            let fault = "that draft has no SEAL in this session";
            return Err(Error::Refused(format!("{fault}; pass it to arif_judge first")));
        }
        return seal_record(kernel, caller, record).map(Committed::Record);
    };
    if opinion.body.verdict != Verdict::Seal {
        let verdict = opinion.body.verdict;
        return Err(Error::Refused(format!("that claim got {verdict}, and only a SEAL is kept")));
    }
    let given = !record.payload.trim().is_empty();
    let is_subject = is_about(&opinion, &record.payload, claim);
    if opinion.body.turn.is_some() {
        if is_subject {
            record.payload.clear();
        } else if is_draft(&record.payload) {
            return Err(Error::Refused("that verdict is another draft's; judge this one".into()));
        }
        let record = record.checked(&mask)?;
        let decision = commit_draft(kernel, caller, &opinion, &record, encoder)?;
        return match decision.verdict {
            Verdict::Seal => Ok(Committed::Act(kernel.journal().known(decision.id)?.into())),
            verdict => Err(facts_changed(verdict, &decision.reasons)),
        };
    }
    if given && !is_subject {
        let fault = "payload differs from the claim that was judged";
        return Err(Error::Refused(format!("{fault}; leave it out, or judge this one")));
    }
    let erased = || Error::Refused("that claim is no longer kept; judge it again".into());
    let case = kernel.journal().attachment(opinion.seq, "case")?.ok_or_else(erased)?;
    let mut case: ClaimCase = serde_json::from_str(&case)?;
    let record = NewRecord { payload: case.text.clone(), ..record }.checked(&mask)?;
    kernel.write(|tx| {
        let journal = tx.journal();
        journal.check_not_stopped()?;
        journal.reweigh(&mut case.grounds)?;
        match judge_claim(&case) {
            ClaimRuling { verdict: Verdict::Seal, .. } => {
                record.append(tx, caller, Some(opinion.id)).map(Committed::Record)
            }
            ClaimRuling { verdict, reasons, .. } => Err(facts_changed(verdict, &reasons)),
        }
    })
}

/// The session's opinion that a record names by its hash or, with none, by its payload.
fn opinion_meant(
    kernel: &Kernel,
    caller: &Caller,
    record: &NewRecord,
    claim: Hash,
) -> Result<Option<Filed<Opinion>>> {
    let journal = kernel.journal();
    if record.closes {
        return Ok(None);
    }
    if let Some(hash) = &record.state_hash {
        let named = hash.parse().ok().map(|id| journal.get::<Opinion>(id)).transpose()?;
        return Ok(named.flatten().filter(|opinion| opinion.body.session == caller.session));
    }
    journal.first_back::<Opinion>(Tag::Session(&caller.session), |opinion| {
        Ok(record.payload.trim().is_empty() || is_about(opinion, &record.payload, claim))
    })
}

fn claim_hash(kernel: &Kernel, masked: &str) -> Result<Hash> {
    kernel.machine().keyed_hash(&format!("claim {masked}"))
}

/// The passages of documents and pages in the observations that `evidence` names anywhere.
fn observed_support(kernel: &Kernel, evidence: Option<&Value>) -> Result<Vec<Support>> {
    #[derive(Deserialize)]
    struct Item {
        layer: Option<Layer>,
        text: Option<String>,
    }
    let (journal, mut support) = (kernel.journal(), Vec::new());
    let named = evidence.map(Value::to_string).unwrap_or_default();
    let ids = BTreeSet::from_iter(named.split(|c: char| !c.is_ascii_hexdigit()));
    let entries = ids.into_iter().filter_map(|id| journal.entry(id).ok());
    let observations = entries.filter(|it| it.entry.kind == Observation::KIND);
    for Sealed { id, entry, .. } in observations.take(LIST_ITEMS) {
        let Some(items) = journal.attachment(entry.seq, "items")? else { continue };
        for Item { layer, text } in serde_json::from_str::<Vec<Item>>(&items)? {
            let text = text.filter(|_| matches!(layer, Some(Layer::Web | Layer::Documents)));
            support.extend(text.map(|text| quoted(id.to_string(), text)));
        }
    }
    Ok(support)
}

/// What an act concluded from evidence, and the passages that its standing claims quote.
fn support_of(kernel: &Kernel, ground: &Ground) -> Result<Vec<Support>> {
    let Some((act, name)) = Ground::parse(&ground.id) else { return Ok(Vec::new()) };
    let (subject, node) = (committed(kernel, act)?, node_of(kernel, act)?);
    let stands = |name: &str| node.claim(name).is_some_and(|(_, claim)| claim.stands());
    let mut support = Vec::new();
    if name.is_none() && ground.holds.is_some() && subject.asked().all(|sub| stands(&sub.id)) {
        let completion = &subject.completion;
        for text in [&completion.judgment.conjunction_prose, &completion.outcome.answer] {
            support.push(Support { id: ground.id.clone(), label: Label::Int, text: text.clone() });
        }
    }
    let cited = subject.asked().filter(|sub| name.is_none_or(|name| sub.id == name));
    for sub in cited.filter(|sub| stands(&sub.id)) {
        let text = subject.check(sub).quotes.map(|signal| signal.text.clone());
        support.extend(text.map(|text| quoted(subject.claim(sub), text)));
    }
    Ok(support)
}

fn quoted(id: String, text: String) -> Support {
    Support { id, label: Label::Obs, text }
}

/// Seals an agent's record.
fn seal_record(kernel: &mut Kernel, caller: &Caller, record: NewRecord) -> Result<Filed<Record>> {
    if record.payload.trim().is_empty() {
        let fault = "there is no payload, and no judged draft or claim to commit";
        return Err(Error::Input(format!("{fault}; give the text to seal in `payload`")));
    }
    let record = record.checked(&mask_for_prose(kernel.machine(), &caller.cwd))?;
    kernel.write(|tx| {
        let journal = tx.journal();
        if !record.closes {
            journal.check_not_stopped()?;
        }
        let verdict = authorising(journal, &caller.session, record.state_hash.as_deref())?;
        if verdict.is_none() && (!record.closes || record.state_hash.is_some()) {
            let fault = "a record follows a SEAL verdict of this session";
            return Err(Error::Refused(format!(
                "{fault}; pass the judge_state_hash from arif_judge"
            )));
        }
        record.append(tx, caller, verdict)
    })
}

/// The session's SEAL with this state hash or, with none given, its last.
fn authorising(
    journal: Journal<'_>,
    session: &str,
    state_hash: Option<&str>,
) -> Result<Option<Hash>> {
    let tag = match state_hash.map(str::parse) {
        Some(Ok(hash)) => Tag::State(hash),
        Some(Err(fault)) => return Err(Error::Input(format!("judge_state_hash: {fault}"))),
        None => Tag::Session(session),
    };
    let sealed = |verdict: &Judgment| {
        verdict.verdict == Verdict::Seal
            && verdict.expires.is_some()
            && verdict.case.session == session
    };
    Ok(journal.first_back(tag, |entry| Ok(sealed(&entry.body)))?.map(|entry| entry.id))
}

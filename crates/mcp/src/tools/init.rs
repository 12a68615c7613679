//! `arif_init`: sessions, and epochs. An epoch is a long working window, bracketed by two signed
//! checkpoints of the log.

use std::collections::BTreeMap;
use std::path::Path;

use assize_kernel::{Caller, Chain, Filed, Journal, Kernel, Opening, SessionState, Tag};
use assize_ledger::witness::Kept;
use assize_record::body::{Judgment, Receipt};
use assize_record::error::{Error, Result, within};
use assize_record::identity::{Epoch, EpochSeal, SessionAuthority};
use assize_record::json::merged;
use assize_record::{Verdict, limits};
use assize_runner::{Runner, mask_for_prose};
use serde_json::{Value, json};

use super::arguments::Type::*;
use super::arguments::{Arguments, NONCE, field};
use super::{Handler, VERBS, Verb, session};
use crate::door::Door;

/// How many of a session's newest verdicts and receipts are counted, and how many things are listed.
const COUNTED: usize = 10_000;
const LISTED: usize = 10;

pub const VERB: Verb = Verb {
    name: "arif_init",
    description: "Open a governed session: the other tools need its session_id and session_token. Also checks, sums up and brackets sessions.",
    open_world: false,
    destructive: false,
    modes: &[
        "init",
        "preflight",
        "resume",
        "validate",
        "canary",
        "triage",
        "epoch_open",
        "epoch_seal",
        "light",
        "opt_out",
    ],
    about_modes: "init (default) opens one; light opens one for an hour; canary probes the server; preflight gives session_id's state. With the token: resume goes on; validate checks it; triage sums it up; epoch_open and epoch_seal bracket work with signed checkpoints; opt_out seals its content only as hashes from now on. The last, or epoch_open, opens a session if given none",
    input: &[
        field("intent", Text, "What it is for. Required to open one"),
        field("context", Object, "Background facts, for the record"),
        field(
            "requested_authority",
            Choice(&["FULL", "LIMITED_MUTATE", "OBSERVE_ONLY", "SOVEREIGN"]),
            "Narrows it to workspace changes, or to reads. Never widens",
        ),
        field("epoch_id", Text, "Optional name of the epoch"),
        field("idempotency_key", Text, "A repeat with this key gets the same session"),
        field("actor_signature", Text, "Base64 Ed25519 over actor_id:nonce"),
        field("key_id", Text, "The registered key that signed"),
        NONCE,
    ],
    also: &[
        "payload",
        "ack_irreversible",
        "previous_session_hash",
        "declared_model_key",
        "verbose",
        "verbosity",
        "trace_id",
        "counterparty",
        "evidence",
        "tooling",
        "agent_policy",
        "caller_actor_id",
        "executor_actor_id",
        "sovereign_id",
        "delegation_mode",
        "client_capabilities",
        "auth_context",
    ],
    output: &[
        field("session_id", Text, ""),
        field("session_token", Text, ""),
        field("state", Choice(&["live", "expired", "closed", "unknown"]), ""),
        field("valid", Flag, ""),
        field("expires", Text, ""),
        field("intent", Text, ""),
        field("cwd", Text, "Where its actions run"),
        field("constitution_hash", Text, ""),
        field("allowed_next_tools", List("string"), ""),
        field("actor_id", Text, ""),
        field("actor_standing", Choice(&["self-declared", "commissioned", "signed"]), ""),
        field("authority", Choice(&["FULL", "LIMITED_MUTATE", "OBSERVE_ONLY"]), ""),
        field("opted_out", Flag, ""),
        field("version", Text, ""),
        field("nonce", Text, "Echoed by canary"),
        field("time", Text, ""),
        field("entries", Integer, "The ledger's size"),
        field("stopped", Flag, ""),
        field("verdicts", Object, "Counts, by verdict"),
        field("actions", Integer, ""),
        field("failed", Integer, ""),
        field("unspent", List("object"), "SEALs that can still be forged"),
        field("holds", List("object"), ""),
        field("epoch_id", Text, ""),
        field("entry_id", Text, ""),
        field("window", List("integer"), "The seq of its first and last entries"),
        field("checkpoint", Text, "A C2SP signed note"),
        field("proof", Text, "For `assize verify FILE --key KEY`"),
        field("verifier_key", Text, ""),
    ],
    handler: Handler::Open(call),
};

fn call(door: &Door, runner: &mut Runner, arguments: &Arguments) -> Result<Value> {
    let kernel = runner.kernel();
    let named = ["session_id", "session_token"].iter().any(|name| arguments.text(name).is_some());
    match arguments.mode {
        "canary" => Ok(json!({
            "time": kernel.now(), "entries": kernel.ledger().reader().size()?,
            "stopped": kernel.journal().stop()?.is_some(),
            "version": env!("CARGO_PKG_VERSION"), "nonce": arguments.text("nonce"),
        })),
        "preflight" => {
            let id = arguments.text("session_id");
            let state = id.map(|id| kernel.session_state(id)).transpose()?;
            let way_on = way_on(runner, &door.cwd, state == Some(SessionState::Live))?;
            Ok(merged(json!({ "session_id": id, "state": state }), way_on))
        }
        "init" | "light" => open(door, runner, arguments),
        "epoch_open" | "opt_out" if !named => open(door, runner, arguments),
        _ => {
            let (caller, expires) = session(door, runner, arguments)?;
            if arguments.mode == "opt_out" {
                runner.kernel_mut().write(|tx| tx.opt_out(&caller.agent, &caller.session))?;
            }
            runner.attribute(&caller, arguments.claim())?;
            let result = in_session(runner, arguments, &caller)?;
            Ok(merged(json!({ "session_id": caller.session, "expires": expires }), result))
        }
    }
}

fn open(door: &Door, runner: &mut Runner, arguments: &Arguments) -> Result<Value> {
    let opening = Opening {
        purpose: arguments.owned("intent").unwrap_or_default(),
        nonce: arguments.owned("nonce"),
        idempotency_key: arguments.owned("idempotency_key"),
        declared: arguments.declared(&["actor_signature"]),
        actor: arguments.claim(),
        authority: arguments.parsed("requested_authority")?,
        light: arguments.mode == "light",
        opt_out: arguments.mode == "opt_out",
    };
    let (cwd, purpose) = (door.cwd.clone(), opening.purpose.clone());
    let ticket = runner.open_session(&cwd, opening)?;
    let session = ticket.session_id.clone();
    let caller = Caller { agent: runner.kernel().agent()?, session, purpose, cwd };
    Ok(merged(ticket, in_session(runner, arguments, &caller)?))
}

/// What a mode does and gives, once its session is known.
fn in_session(runner: &mut Runner, arguments: &Arguments, caller: &Caller) -> Result<Value> {
    let wanted = arguments.parsed("requested_authority")?.unwrap_or(SessionAuthority::Full);
    let (authority, (actor, standing)) =
        (runner.kernel_mut().narrow(caller, wanted)?, runner.journal().name_of(caller)?);
    let terms = json!({
        "actor_id": actor, "actor_standing": standing, "authority": authority,
        "opted_out": runner.journal().has_opted_out(&caller.session)?.then_some(true),
        "cwd": caller.cwd.to_string_lossy(),
    });
    let (way_on, epoch) = (way_on(runner, &caller.cwd, true)?, arguments.text("epoch_id"));
    let own = match arguments.mode {
        "light" => return Ok(way_on),
        "epoch_seal" => return seal_epoch(runner.kernel_mut(), caller, epoch),
        "epoch_open" => open_epoch(runner.kernel_mut(), caller, arguments)?,
        "triage" => triage(runner.kernel(), caller)?,
        "resume" => {
            json!({ "valid": true, "session_token": arguments.text("session_token"), "intent": caller.purpose })
        }
        "validate" => json!({ "valid": true }),
        _ => json!({}),
    };
    Ok(merged(merged(own, terms), way_on))
}

/// The constitution that applies, and the tools to call next: with no live session only this one.
fn way_on(runner: &Runner, cwd: &Path, live: bool) -> Result<Value> {
    let next = VERBS.iter().map(|verb| verb.name).filter(|name| live != (*name == VERB.name));
    let constitution = runner.constitution(cwd)?.hash();
    Ok(json!({ "constitution_hash": constitution, "allowed_next_tools": next.collect::<Vec<_>>() }))
}

/// What the caller's session has done, and what it has open.
fn triage(kernel: &Kernel, caller: &Caller) -> Result<Value> {
    let (journal, session) = (kernel.journal(), Tag::Session(&caller.session));
    let receipts = journal.newest::<Receipt>(session, COUNTED)?;
    let failed = receipts.iter().filter_map(|it| it.body.ending.status()).filter(|it| *it != 0);
    let holds = kernel.holds()?.into_iter().rev().filter(|hold| hold.session == caller.session);
    let holds = holds.map(|it| json!({ "id": it.id, "summary": it.summary, "state": it.state }));
    let (mut verdicts, mut unspent) = (BTreeMap::<_, u64>::new(), Vec::new());
    for verdict in journal.newest::<Judgment>(session, COUNTED)? {
        *verdicts.entry(verdict.body.verdict).or_default() += 1;
        let listed = verdict.body.verdict == Verdict::Seal && unspent.len() < LISTED;
        if listed && journal.check_spendable(&verdict).is_ok() {
            unspent.push(json!({ "id": verdict.id, "summary": verdict.body.summary }));
        }
    }
    Ok(json!({
        "verdicts": verdicts, "actions": receipts.len(), "failed": failed.count(),
        "unspent": unspent, "holds": Vec::from_iter(holds.take(LISTED)),
        "epoch_id": unsealed_epoch(journal, &caller.session)?.as_ref().map(epoch_id),
        "stopped": journal.stop()?.is_some(), "state": SessionState::Live, "intent": caller.purpose,
    }))
}

/// Its name, or else its entry's id.
pub fn epoch_id(entry: &Filed<Epoch>) -> String {
    entry.body.name.clone().unwrap_or_else(|| entry.id.to_string())
}

/// The newest epoch that a session opened and nobody has sealed.
fn unsealed_epoch(journal: Journal<'_>, session: &str) -> Result<Option<Filed<Epoch>>> {
    journal.first_back(Tag::Session(session), |epoch| Ok(!journal.has(Tag::Settles(epoch.id))?))
}

/// Opens a window. Any later session of the same agent can seal it.
fn open_epoch(kernel: &mut Kernel, caller: &Caller, arguments: &Arguments) -> Result<Value> {
    let (name, purpose) = (arguments.text("epoch_id"), arguments.text("intent"));
    // A call that named no session has spent its nonce on opening one.
    let nonce = arguments.text("session_id").and(arguments.text("nonce"));
    let named = name.map(|name| epoch_tag(kernel, caller, name)).transpose()?;
    let mask = mask_for_prose(kernel.machine(), &caller.cwd);
    let epoch = Epoch {
        summary: mask.text(&kernel.note(purpose.unwrap_or(&caller.purpose))?),
        agent: caller.agent.clone(),
        session: caller.session.clone(),
        name: name.map(|name| mask.text(name)),
        checkpoint: kernel.ledger().checkpoint()?,
    };
    let epoch = kernel.write(|tx| {
        if named.map_or(Ok(false), |named| tx.journal().has(named))? {
            let fault = "you have had an epoch of that name; give another epoch_id, or none";
            return Err(Error::Refused(fault.into()));
        }
        let mut tags = vec![Tag::Session(&caller.session)];
        tags.extend(named.into_iter().chain(tx.journal().unused_nonce(nonce)?));
        tx.append(Chain::Agent(&caller.agent), &tags, epoch, &[])
    })?;
    let checkpoint = &epoch.body.checkpoint;
    Ok(json!({ "epoch_id": epoch_id(&epoch), "entry_id": epoch.id, "checkpoint": checkpoint }))
}

/// Seals the agent's epoch `id` or, with none, the session's open one, and gives all that a stranger
/// needs to check it. One that is sealed already gives the same window again.
fn seal_epoch(kernel: &mut Kernel, caller: &Caller, id: Option<&str>) -> Result<Value> {
    let epoch = epoch_meant(kernel, caller, id)?;
    let (opened, checkpoint) = (epoch.body.checkpoint.clone(), kernel.ledger().checkpoint()?);
    let (first, size) = (epoch.seq, Kept::read(&checkpoint)?.size());
    let consistency = kernel.ledger().reader().consistency(Kept::read(&opened)?.size(), size)?;
    let last = size.saturating_sub(1);
    let summary = format!("of epoch {}: entries {first} to {last}", epoch.id.short());
    let seal = EpochSeal { summary, epoch: epoch.id, first, last, opened, checkpoint, consistency };
    let tags = [Tag::Session(&caller.session), Tag::Settles(epoch.id)];
    let Filed { id, seq, body, .. } = kernel.write(|tx| {
        let earlier = tx.journal().last(Tag::Settles(epoch.id))?;
        earlier.map_or_else(|| tx.append(Chain::Agent(&caller.agent), &tags, seal, &[]), Ok)
    })?;
    Ok(json!({
        "epoch_id": epoch_id(&epoch), "entry_id": id, "window": [body.first, body.last],
        "checkpoint": body.checkpoint, "proof": kernel.ledger().prove(seq)?,
        "verifier_key": kernel.ledger().verifier_key()?,
    }))
}

fn epoch_meant(kernel: &Kernel, caller: &Caller, id: Option<&str>) -> Result<Filed<Epoch>> {
    let journal = kernel.journal();
    let found = match id {
        None => unsealed_epoch(journal, &caller.session)?,
        Some(id) => match journal.last(epoch_tag(kernel, caller, id)?)? {
            None => journal.named(id)?,
            named => named,
        },
    };
    let none = "there is no such epoch; pass the epoch_id that mode epoch_open gave you";
    found.filter(|epoch| epoch.body.agent == caller.agent).ok_or_else(|| Error::Input(none.into()))
}

/// Keyed, since a name is an agent's word and could be guessed.
fn epoch_tag(kernel: &Kernel, caller: &Caller, name: &str) -> Result<Tag<'static>> {
    within("epoch_id", name, limits::NAME_BYTES)?;
    Ok(Tag::Keyed("epoch", kernel.machine().keyed_hash(&format!("epoch {} {name}", caller.agent))?))
}

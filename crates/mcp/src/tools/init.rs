//! `arif_init`: sessions.

use std::path::Path;

use assize_kernel::{Caller, Opening, SessionState};
use assize_record::error::Result;
use assize_record::identity::SessionAuthority;
use assize_record::json::merged;
use assize_runner::Runner;
use serde_json::{Value, json};

use super::arguments::Type::*;
use super::arguments::{NONCE, field};
use super::{ToolCall, VERBS, Verb};
use crate::modes::epoch::{epoch_id, open_epoch, seal_epoch};
use crate::modes::triage::{read_pulse, triage_session};

pub const VERB: Verb = Verb {
    name: "arif_init",
    description: "Open a governed session: the other tools need its session_id and session_token. Also checks, sums up and brackets sessions.",
    open_world: false,
    destructive: false,
    input: &[
        field(
            "mode",
            Choice(&[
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
            ]),
            "init (default) opens one; light opens one for an hour; canary probes the server; preflight gives session_id's state. With the token: resume goes on; validate checks it; triage sums it up; epoch_open and epoch_seal bracket work with signed checkpoints; opt_out seals its content only as hashes from now on. The last, or epoch_open, opens a session if given none",
        ),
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
    call,
};

fn call(call: &mut ToolCall<'_>) -> Result<Value> {
    let ToolCall { runner, arguments, .. } = &*call;
    let named = ["session_id", "session_token"].iter().any(|name| arguments.text(name).is_some());
    match arguments.mode {
        "canary" => {
            let echo =
                json!({ "version": env!("CARGO_PKG_VERSION"), "nonce": arguments.text("nonce") });
            Ok(merged(read_pulse(runner.kernel())?, echo))
        }
        "preflight" => {
            let id = arguments.text("session_id");
            let state = id.map(|id| runner.kernel().session_state(id)).transpose()?;
            let way_on = way_on(runner, &call.door.cwd, state == Some(SessionState::Live))?;
            Ok(merged(json!({ "session_id": id, "state": state }), way_on))
        }
        "init" | "light" => open(call),
        "epoch_open" | "opt_out" if !named => open(call),
        _ => {
            let (caller, expires) = call.session()?;
            if call.arguments.mode == "opt_out" {
                call.runner.kernel_mut().write(|tx| tx.opt_out(&caller.agent, &caller.session))?;
            }
            call.runner.attribute(&caller, call.arguments.claim())?;
            let result = in_session(call, &caller)?;
            Ok(merged(json!({ "session_id": caller.session, "expires": expires }), result))
        }
    }
}

fn open(call: &mut ToolCall<'_>) -> Result<Value> {
    let arguments = &call.arguments;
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
    let (cwd, purpose) = (call.door.cwd.clone(), opening.purpose.clone());
    let ticket = call.runner.open_session(&cwd, opening)?;
    let session = ticket.session_id.clone();
    let caller = Caller { agent: call.runner.kernel().agent()?, session, purpose, cwd };
    Ok(merged(ticket, in_session(call, &caller)?))
}

/// What a mode does and gives, once its session is known.
fn in_session(
    ToolCall { runner, arguments, .. }: &mut ToolCall<'_>,
    caller: &Caller,
) -> Result<Value> {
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
        "epoch_seal" => return Ok(json!(seal_epoch(runner.kernel_mut(), caller, epoch)?)),
        "epoch_open" => {
            // A call that named no session has spent its nonce on opening one.
            let nonce = arguments.text("session_id").and(arguments.text("nonce"));
            let epoch =
                open_epoch(runner.kernel_mut(), caller, epoch, arguments.text("intent"), nonce)?;
            json!({ "epoch_id": epoch_id(&epoch), "entry_id": epoch.id, "checkpoint": epoch.body.checkpoint })
        }
        "triage" => merged(
            triage_session(runner.kernel(), caller)?,
            json!({ "state": SessionState::Live, "intent": caller.purpose }),
        ),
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

/// Checks and records who a call of any other tool says that it is, before that tool runs.
pub(super) fn attribute(call: &mut ToolCall<'_>, verb: &Verb) -> Result<()> {
    let claim = call.arguments.claim();
    if verb.name == VERB.name || (claim.actor_id.is_none() && claim.signature.is_none()) {
        return Ok(());
    }
    let caller = call.caller()?;
    let standing = call.runner.attribute(&caller, claim)?;
    call.arguments.note("actor_standing", json!(standing));
    Ok(())
}

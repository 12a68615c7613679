//! `arif_init`: sessions.

use assize_kernel::{Opening, Result, SessionState};
use serde_json::{Value, json};

use super::arguments::Type::*;
use super::arguments::{ACTOR_ID, NONCE, field};
use super::{Call, VERBS, Verb};
use crate::json::merged;

pub const VERB: Verb = Verb {
    name: "arif_init",
    description: "Open a governed session. Returns the session_id and session_token that the other tools need.",
    acts: false,
    destructive: false,
    input: &[
        field(
            "mode",
            Choice(&["init", "resume", "validate", "preflight"]),
            "init (default) opens one; resume goes on with one after a restart; validate checks its token; preflight reports its state and needs no token",
        ),
        field("intent", Text, "What the session is for. Required for init"),
        field("context", Object, "Background facts, for the record"),
        NONCE,
        field("idempotency_key", Text, "The same init with the same key gets the same session"),
        field("session_id", Text, "For the modes other than init"),
        field("session_token", Text, "For resume and validate"),
        ACTOR_ID,
    ],
    also: &[
        "payload",
        "actor_signature",
        "key_id",
        "epoch_id",
        "requested_authority",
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
    ],
    call,
};

fn call(call: &mut Call<'_>) -> Result<Value> {
    let arguments = &call.arguments;
    let mut cwd = call.door.cwd.clone();
    let mut live = true;
    let result = match arguments.mode {
        "init" => {
            let opening = Opening {
                purpose: arguments.owned("intent").unwrap_or_default(),
                nonce: arguments.owned("nonce"),
                idempotency_key: arguments.owned("idempotency_key"),
                declared: arguments.declared(&[]),
            };
            json!(call.kernel.open_session(&cwd, opening)?)
        }
        "preflight" => {
            let id = arguments.text("session_id");
            let state = id.map(|id| call.kernel.session_state(id)).transpose()?;
            live = state == Some(SessionState::Live);
            json!({ "session_id": id, "state": state })
        }
        mode => {
            let (caller, expires) = call.session()?;
            cwd = caller.cwd;
            let resumes = mode == "resume";
            json!({
                "session_id": caller.session, "valid": true, "expires": expires,
                "session_token": arguments.text("session_token").filter(|_| resumes),
                "intent": resumes.then_some(caller.purpose),
            })
        }
    };
    let next = VERBS.iter().map(|verb| verb.name).filter(|name| live != (*name == VERB.name));
    let common = json!({
        "constitution_hash": call.kernel.constitution(&cwd)?.hash(),
        "allowed_next_tools": next.collect::<Vec<_>>(), "cwd": cwd.to_string_lossy(),
    });
    Ok(merged(result, common))
}

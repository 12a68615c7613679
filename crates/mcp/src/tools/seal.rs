//! `arif_seal`: permanent records, and checks of the ledger.

use assize_audit::replay::AuditInput;
use assize_kernel::{Caller, Filed, Filter};
use assize_reason::claim::{Committed, seal_judged};
use assize_reason::record::NewRecord;
use assize_record::act::Act;
use assize_record::error::Result;
use assize_record::json::merged;
use assize_runner::Thread;
use serde_json::{Value, json};

use super::arguments::Type::*;
use super::arguments::{NONCE, field};
use super::{Handler, ToolCall, Verb};

/// How many entries `changelog` lists.
const LISTED_ENTRIES: usize = 20;

pub const VERB: Verb = Verb {
    name: "arif_seal",
    description: "Commit a draft or claim that arif_judge passed, or append an outcome after a SEAL, for ever; or read and check the ledger. Returns entry_id.",
    open_world: false,
    destructive: true,
    modes: &["seal", "session_close", "verify", "ledger", "changelog", "audit"],
    about_modes: "seal (default); session_close seals a summary and ends the session; verify checks one entry; ledger gives the head; changelog the newest entries; audit checks and replays them all",
    input: &[
        field("payload", Document, "The text to keep. Not needed for a draft or claim"),
        field("ack_irreversible", Flag, "Required for seal: you know that it cannot be taken back"),
        field(
            "judge_state_hash",
            Text,
            "Of the verdict that it follows, spent or not. Default: your last SEAL",
        ),
        field("entry_id", Text, "For verify"),
        field("constitutional_chain_id", Text, "Checked. For changelog: only that session"),
        NONCE,
    ],
    also: &[
        "draft_id",
        "actor_signature",
        "key_id",
        "witness_type",
        "drift_events",
        "constitutional",
        "seal_purpose",
    ],
    output: &[
        field("entry_id", Text, ""),
        field("seq", Integer, ""),
        field("kind", Text, ""),
        field("ok", Flag, "Whether the check passed"),
        field("fault", Text, ""),
        field("size", Integer, "The number of entries"),
        field("checkpoint", Text, "The signed head"),
        field("key", Text, "The key that verifies it"),
        field("replayed", Integer, ""),
        field("entries", List("object"), "Newest first"),
        field("claims", List("string"), "The ids of a committed draft's findings"),
        field("judgment_node_id", Text, ""),
        field("constitutional_chain_id", Text, ""),
        field("next", Text, ""),
    ],
    handler: Handler::InSession(call),
};

fn call(call: ToolCall<'_>) -> Result<Value> {
    let thread = call.arguments.text("constitutional_chain_id");
    let thread = thread.map(|id| Thread::parse(call.caller, id)).transpose()?;
    let result = match call.arguments.mode {
        "seal" | "session_close" => return seal(call),
        _ => read(call, thread.is_some())?,
    };
    let next = match result.get("ok") {
        Some(Value::Bool(false)) => "Stop, and tell the user with arif_report kind blocked.",
        _ => "Go on. Mode verify checks any entry by its id.",
    };
    Ok(merged(result, json!({ "next": next })))
}

fn read(call: ToolCall<'_>, of_session: bool) -> Result<Value> {
    let ToolCall { runner, arguments, caller, encoder, .. } = call;
    let kernel = runner.kernel();
    Ok(match arguments.mode {
        "verify" => {
            let id = arguments.required_or("entry_id", "payload", "the entry to check")?;
            let sealed = kernel.entry(id)?;
            let (seq, kind) = (sealed.entry.seq, sealed.entry.kind);
            let fault = kernel.ledger().verify_entry(seq).err().map(|fault| fault.to_string());
            json!({ "ok": fault.is_none(), "fault": fault, "entry_id": sealed.id, "seq": seq, "kind": kind })
        }
        "ledger" => {
            let head = runner.api.head()?;
            let last = head.size.checked_sub(1).map(|seq| kernel.ledger().reader().at(seq));
            merged(head, json!({ "entry_id": last.transpose()?.flatten().map(|last| last.id) }))
        }
        "changelog" if of_session => {
            json!({ "entries": kernel.log(Filter::Session(&caller.session), LISTED_ENTRIES)? })
        }
        "changelog" => json!({ "entries": kernel.scope()?.log(LISTED_ENTRIES)? }),
        _ => match AuditInput::Store(kernel).replay(None, encoder) {
            Ok(audit) => {
                let first = audit.mismatches.first();
                let fault = first.map(|other| format!("verdict {} does not replay", other.id));
                json!({ "ok": fault.is_none(), "fault": fault, "size": audit.entries, "replayed": audit.replayed })
            }
            Err(fault) => json!({ "ok": false, "fault": fault.to_string() }),
        },
    })
}

fn seal(call: ToolCall<'_>) -> Result<Value> {
    let ToolCall { runner, arguments, door, caller, encoder, .. } = call;
    let closes = arguments.mode == "session_close";
    let meant = ["payload", "draft_id", "judge_state_hash", "ack_irreversible"];
    let record = NewRecord {
        payload: arguments.owned("payload").or(arguments.owned("draft_id")).unwrap_or_default(),
        state_hash: arguments.owned("judge_state_hash"),
        acknowledged: arguments.flag("ack_irreversible"),
        closes,
        nonce: arguments.owned("nonce"),
        declared: arguments.declared(&meant),
    };
    let sealed = seal_judged(runner.kernel_mut(), caller, record, encoder)?;
    door.background.settle(runner)?;
    Ok(match sealed {
        Committed::Record(entry) => {
            let next = match closes {
                true => "The session is over. Call arif_init for another.",
                false => "Go on, or end with mode session_close.",
            };
            json!({ "entry_id": entry.id, "seq": entry.seq, "kind": "record", "next": next })
        }
        Committed::Act(entry) => committed(caller, *entry),
    })
}

/// An act that has just been sealed.
pub(super) fn committed(caller: &Caller, Filed { id, seq, body: act, .. }: Filed<Act>) -> Value {
    let findings = act.reasoning.completion.findings.iter();
    let claims = findings.map(|finding| format!("{}#{}", id.short(), finding.sub_question));
    let next = match act.reasoning.completion.judgment.holds {
        Some(_) => "To act on it, call arif_judge with the action and entry_id in evidence.",
        None => "It is unsettled, so nothing can rest on it. Find evidence, and reason again.",
    };
    json!({
        "entry_id": id, "seq": seq, "kind": "act", "claims": Vec::from_iter(claims),
        "judgment_node_id": act.seal.judgment_node_id,
        "constitutional_chain_id": Thread::new(caller, [id]).to_string(), "next": next,
    })
}

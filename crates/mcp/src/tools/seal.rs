//! `arif_seal`: permanent records, and checks of the ledger.

use assize_audit::replay::AuditInput;
use assize_kernel::{Caller, Filed, Filter};
use assize_reason::claim::{Committed, seal_judged};
use assize_reason::records::Entrust;
use assize_record::error::Result;
use assize_record::json::merged;
use assize_runner::Thread;
use serde_json::{Value, json};

use super::arguments::Type::*;
use super::arguments::{NONCE, field};
use super::{ToolCall, Verb, encoder};

/// How many entries `changelog` lists.
const LISTED_ENTRIES: usize = 20;

pub const VERB: Verb = Verb {
    name: "arif_seal",
    description: "Commit a draft or claim that arif_judge passed, or append an outcome after a SEAL, for ever; or read and check the ledger. Returns entry_id.",
    open_world: false,
    destructive: true,
    input: &[
        field(
            "mode",
            Choice(&["seal", "session_close", "verify", "ledger", "changelog", "audit"]),
            "seal (default); session_close seals a summary and ends the session; verify checks one entry; ledger gives the head; changelog the newest entries; audit checks and replays them all",
        ),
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
    call,
};

fn call(call: &mut ToolCall<'_>) -> Result<Value> {
    let caller = call.caller()?;
    let thread = call.arguments.text("constitutional_chain_id");
    let thread = thread.map(|id| Thread::parse(&caller, id)).transpose()?;
    let result = match call.arguments.mode {
        "seal" | "session_close" => return seal(call, &caller),
        _ => read(call, thread.map(|_| caller.session.as_str()))?,
    };
    let next = match result.get("ok") {
        Some(Value::Bool(false)) => "Stop, and tell the user with arif_report kind blocked.",
        _ => "Go on. Mode verify checks any entry by its id.",
    };
    Ok(merged(result, json!({ "next": next })))
}

fn read(ToolCall { runner, arguments, .. }: &ToolCall<'_>, session: Option<&str>) -> Result<Value> {
    Ok(match arguments.mode {
        "verify" => {
            let id = arguments.text("entry_id").or(arguments.text("payload"));
            let sealed = runner.kernel().entry(arguments.required_unless(
                id,
                "entry_id",
                "the entry to check",
            )?)?;
            let fault = runner
                .kernel()
                .ledger()
                .verify_entry(sealed.entry.seq)
                .err()
                .map(|fault| fault.to_string());
            let (seq, kind) = (sealed.entry.seq, sealed.entry.kind);
            json!({ "ok": fault.is_none(), "fault": fault, "entry_id": sealed.id, "seq": seq, "kind": kind })
        }
        "ledger" => {
            let head = runner.api.head()?;
            let last =
                head.size.checked_sub(1).map(|seq| runner.kernel().ledger().reader().at(seq));
            merged(head, json!({ "entry_id": last.transpose()?.flatten().map(|last| last.id) }))
        }
        "changelog" => json!({ "entries": match session {
            Some(session) => runner.kernel().log(Filter::Session(session), LISTED_ENTRIES)?,
            None => runner.kernel().scope()?.log(LISTED_ENTRIES)?,
        } }),
        _ => match AuditInput::Store(runner.kernel()).replay(None, &encoder(runner)) {
            Ok(audit) => {
                let fault = audit
                    .mismatches
                    .first()
                    .map(|other| format!("verdict {} does not replay", other.id));
                json!({ "ok": fault.is_none(), "fault": fault, "size": audit.entries, "replayed": audit.replayed })
            }
            Err(fault) => json!({ "ok": false, "fault": fault.to_string() }),
        },
    })
}

fn seal(
    ToolCall { runner, arguments, door, .. }: &mut ToolCall<'_>,
    caller: &Caller,
) -> Result<Value> {
    let closes = arguments.mode == "session_close";
    let meant = ["payload", "draft_id", "judge_state_hash", "ack_irreversible"];
    let record = Entrust {
        payload: arguments.owned("payload").or(arguments.owned("draft_id")).unwrap_or_default(),
        state_hash: arguments.owned("judge_state_hash"),
        acknowledged: arguments.flag("ack_irreversible"),
        closes,
        nonce: arguments.owned("nonce"),
        declared: arguments.declared(&meant),
    };
    let encoder = encoder(runner);
    let committed = seal_judged(runner.kernel_mut(), caller, record, &encoder)?;
    door.background.settle(runner)?;
    Ok(match committed {
        Committed::Record(entry) => {
            let next = match closes {
                true => "The session is over. Call arif_init for another.",
                false => "Go on, or end with mode session_close.",
            };
            json!({ "entry_id": entry.id, "seq": entry.seq, "kind": "record", "next": next })
        }
        Committed::Act(entry) => {
            let Filed { id, seq, body: act, .. } = *entry;
            let findings = act.reasoning.completion.findings.iter();
            let claims = findings.map(|finding| format!("{}#{}", id.short(), finding.sub_question));
            json!({
                "entry_id": id, "seq": seq, "kind": "act", "claims": Vec::from_iter(claims),
                "judgment_node_id": act.seal.judgment_node_id,
                "constitutional_chain_id": Thread::new(caller, [id]).to_string(),
                "next": "To act on it, call arif_judge with the action and entry_id in evidence.",
            })
        }
    })
}

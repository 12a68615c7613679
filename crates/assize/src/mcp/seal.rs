//! `arif_seal`: permanent records, and checks of the ledger.

use assize_kernel::{Entrust, Filter, Result, Source};
use serde_json::{Value, json};

use super::arguments::Type::*;
use super::arguments::{ACTOR_ID, NONCE, SESSION_ID, SESSION_TOKEN, field};
use super::{Call, Verb};

/// How many entries `changelog` lists.
const LISTED_ENTRIES: usize = 20;

pub const VERB: Verb = Verb {
    name: "arif_seal",
    description: "Append an outcome or a lesson to the ledger, for ever, after a SEAL verdict; or read and check the ledger. Returns entry_id.",
    acts: false,
    destructive: true,
    input: &[
        field(
            "mode",
            Choice(&["seal", "session_close", "verify", "ledger", "changelog", "audit"]),
            "seal (default); session_close seals a summary and ends the session; verify checks one entry; ledger gives the head; changelog the newest entries; audit checks and replays them all",
        ),
        field("payload", Document, "The text to keep. Required for seal and session_close"),
        field("ack_irreversible", Flag, "Required for seal: you know that it cannot be taken back"),
        field(
            "judge_state_hash",
            Text,
            "Of the verdict that it follows, spent or not. Default: your last SEAL",
        ),
        field("entry_id", Text, "For verify"),
        NONCE,
        SESSION_ID,
        SESSION_TOKEN,
        ACTOR_ID,
    ],
    also: &[
        "constitutional_chain_id",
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
    ],
    call,
};

fn call(call: &mut Call<'_>) -> Result<Value> {
    let caller = call.caller()?;
    let Call { kernel, arguments, door, .. } = call;
    Ok(match arguments.mode {
        "verify" => {
            let id = arguments.text("entry_id").or(arguments.text("payload"));
            let sealed = kernel.entry(
                id.map_or_else(|| arguments.required("entry_id", "the entry to check"), Ok)?,
            )?;
            let fault =
                kernel.ledger().verify_entry(sealed.entry.seq).err().map(|fault| fault.to_string());
            let (seq, kind) = (sealed.entry.seq, sealed.entry.kind);
            json!({ "ok": fault.is_none(), "fault": fault, "entry_id": sealed.id, "seq": seq, "kind": kind })
        }
        "ledger" => {
            let (ledger, head) = (kernel.ledger(), kernel.log(Filter::All, 1)?.pop());
            json!({
                "entry_id": head.as_ref().map(|head| head.id), "size": head.map(|head| head.seq + 1),
                "checkpoint": ledger.checkpoint()?, "key": ledger.verifier_key()?,
            })
        }
        "changelog" => json!({ "entries": kernel.log(Filter::All, LISTED_ENTRIES)? }),
        "audit" => match Source::Store(kernel.ledger())
            .replay(None, &kernel.encoder(std::rc::Rc::new(drop)))
        {
            Ok(audit) => {
                let fault = audit
                    .mismatches
                    .first()
                    .map(|other| format!("verdict {} does not replay", other.id));
                json!({ "ok": fault.is_none(), "fault": fault, "size": audit.entries, "replayed": audit.replayed })
            }
            Err(fault) => json!({ "ok": false, "fault": fault.to_string() }),
        },
        mode => {
            let record = Entrust {
                payload: arguments.required("payload", "the text to keep")?.into(),
                state_hash: arguments.owned("judge_state_hash"),
                acknowledged: arguments.flag("ack_irreversible"),
                closes: mode == "session_close",
                nonce: arguments.owned("nonce"),
                declared: arguments.declared(&["payload", "judge_state_hash", "ack_irreversible"]),
            };
            let entry = kernel.entrust(&caller, record)?;
            door.tend(kernel, false)?;
            json!({ "entry_id": entry.id, "seq": entry.seq })
        }
    })
}

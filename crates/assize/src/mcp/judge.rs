//! `arif_judge`: verdicts.

use assize_kernel::{Caller, Decision, Order, Proposal, Result};
use assize_record::{Action, Verdict};
use serde_json::{Value, json};

use super::arguments::Type::*;
use super::arguments::{ACTOR_ID, NONCE, SESSION_ID, SESSION_TOKEN, field};
use super::{Call, Verb};
use crate::json::merged;

pub const VERB: Verb = Verb {
    name: "arif_judge",
    description: "Judge an exact action by what it would destroy. SEAL: pass seal_verdict_id to arif_forge. SABAR: mend it. HOLD: a person decides; once they approve, the same candidate gets SEAL once. VOID: never.",
    acts: false,
    destructive: false,
    input: &[
        field(
            "mode",
            Choice(&["judge", "intercept", "validate", "hold", "escalate"]),
            "judge (default); intercept only checks; validate checks seal_verdict_id again; hold lets the action cool; escalate asks a person",
        ),
        field(
            "candidate",
            Document,
            r#"A shell command, or JSON: {"steps":[{"run":CMD},{"start":CMD},{"read":{"path"}},{"write":{"path","content"}},{"replace":{"path","old","new"}},{"patch":DIFF},{"commit":{"message"}}],"needs":{"network":true,"write":[PATH],"timeout":SECONDS}}, or {"steps":[{"undo":ARTIFACT_ID}]}"#,
        ),
        field("seal_verdict_id", Text, "For validate"),
        field(
            "action_class",
            Choice(&["OBSERVE", "DRAFT", "MUTATE", "IRREVERSIBLE"]),
            "Your own view. It can only raise the risk",
        ),
        field("blast_radius", Choice(&["self", "session", "organ", "federation"]), "Likewise"),
        field("reversibility_level", Choice(&["reversible", "hard", "irreversible"]), "Likewise"),
        field("domain", Text, "The subject area, for the record"),
        field("evidence", Citations, "Ids of the acts or claims that it rests on"),
        field("actor_B", Number, "The chance that those hold up. It is scored"),
        NONCE,
        SESSION_ID,
        SESSION_TOKEN,
        ACTOR_ID,
    ],
    also: &[
        "key_id",
        "constitutional_chain_id",
        "actor_signature",
        "entropy_pathway",
        "claim_text",
        "claim_class",
        "cooldown_entry_id",
        "vault_entry_id",
        "action_tier",
        "context_source",
        "sovereign_receipt",
        "authority_token",
        "seal_purpose",
        "authority_effect",
        "requested_capability",
        "heart_critique",
        "niat_params",
        "actor_Phi",
        "entropy_receipt",
        "judge_state_hash",
        "ack_irreversible",
        "human_approval",
    ],
    output: &[
        field("verdict", Choice(&["SEAL", "SABAR", "HOLD", "VOID"]), ""),
        field("reasons", List("object"), "Each with floor, rule, fact, lost and next"),
        field("seal_verdict_id", Text, ""),
        field("judge_state_hash", Text, ""),
        field("approved_action_hash", Text, ""),
        field("constitutional_chain_id", Text, ""),
        field("expires", Text, ""),
        field("hold_id", Text, ""),
        field("next", Text, ""),
    ],
    call,
};

fn call(call: &mut Call<'_>) -> Result<Value> {
    let caller = call.caller()?;
    let Call { kernel, arguments, .. } = call;
    if arguments.mode == "validate" {
        let state_hash = arguments.owned("judge_state_hash");
        let verdict = arguments.text("seal_verdict_id").or(arguments.text("candidate"));
        let verdict = verdict
            .map_or_else(|| arguments.required("seal_verdict_id", "the verdict to check"), Ok)?;
        let order = Order { verdict: verdict.into(), state_hash, ..Order::default() };
        return Ok(result(&caller, &kernel.validate(&caller, order)?));
    }
    let proposal = Proposal {
        action: Action::parse(
            arguments.required("candidate", "a shell command or a JSON manifest")?,
        )?,
        because: Vec::new(),
        escalate: arguments.mode == "escalate",
        nonce: arguments.owned("nonce"),
        declared: arguments.declared(&[]),
    };
    let decision = match arguments.mode {
        "intercept" => kernel.check(&caller, proposal)?,
        "hold" => kernel.cool(&caller, proposal)?,
        _ => kernel.judge(&caller, proposal)?,
    };
    Ok(result(&caller, &decision))
}

fn result(caller: &Caller, decision: &Decision) -> Value {
    let verdict = json!({
        "verdict": decision.verdict, "reasons": decision.reasons,
        "hold_id": decision.hold_id, "next": decision.way_on(),
    });
    let (Verdict::Seal, Some(expires)) = (decision.verdict, decision.expires) else {
        return verdict;
    };
    let seal = json!({
        "seal_verdict_id": decision.id, "judge_state_hash": decision.state_hash,
        "approved_action_hash": decision.action_hash, "constitutional_chain_id": caller.chain_id(),
        "expires": expires,
    });
    merged(verdict, seal)
}

//! `arif_judge`: verdicts on actions, drafts and plain claims.

use assize_gate::Heat;
use assize_kernel::{Caller, Kernel, Tag, proposal_key};
use assize_reason::acts::ActDecision;
use assize_reason::claim::judge_plain_claim;
use assize_reason::think::{is_draft, judge_open_draft};
use assize_record::act::Label;
use assize_record::body::{Body, Cooling};
use assize_record::error::{Error, Result};
use assize_record::json::merged;
use assize_record::{Action, Ground, Verdict};
use assize_runner::{Decision, Order, Proposal, Runner, Thread};
use serde_json::{Value, json};

use super::arguments::Type::*;
use super::arguments::{Arguments, NONCE, field};
use super::{Handler, ToolCall, Verb};

const CLASSES: &[&str] = &["OBSERVE", "DRAFT", "MUTATE", "IRREVERSIBLE"];
const RADII: &[&str] = &["self", "session", "organ", "federation"];
const REVERSIBILITIES: &[&str] = &["reversible", "hard", "irreversible"];
pub(super) const VERDICTS: &[&str] = &["SEAL", "SABAR", "HOLD", "VOID"];

pub const VERB: Verb = Verb {
    name: "arif_judge",
    description: "Judge an exact action by what it would destroy, or a draft or claim by its evidence. SEAL: go on to arif_forge (action) or arif_seal. SABAR: mend it. HOLD: a person decides; once they approve, the same candidate gets SEAL once. VOID: never.",
    open_world: false,
    destructive: false,
    modes: &["judge", "intercept", "validate", "hold", "escalate"],
    about_modes: "judge (default); intercept only checks; validate checks seal_verdict_id again; hold lets the action cool; escalate asks a person",
    input: &[
        field(
            "candidate",
            Manifest,
            r#"A shell command, a draft_id, or JSON: {"steps":[{"run":CMD},{"start":CMD},{"read":{"path"}},{"write":{"path","content"}},{"replace":{"path","old","new"}},{"patch":DIFF},{"commit":{"message"}},{"call":{"organ","tool","arguments"}}],"needs":{"network":true,"write":[PATH],"timeout":SECONDS}}, or {"steps":[{"undo":ARTIFACT_ID}]}"#,
        ),
        field("claim_text", Text, "A plain claim. It passes only if `evidence` has its words"),
        field("evidence", Citations, "Ids of the acts, claims or observations that it rests on"),
        field("actor_B", Number, "The chance that those hold up. It is scored"),
        field("constitutional_chain_id", Text, "From arif_seal: it rests on that act"),
        field("seal_verdict_id", Text, "For validate"),
        field("cooldown_entry_id", Text, "From mode hold, when you try again"),
        field("action_class", Choice(CLASSES), "Your own view. It can only raise the risk"),
        field("blast_radius", Choice(RADII), "Likewise"),
        field("reversibility_level", Choice(REVERSIBILITIES), "Likewise"),
        field("entropy_pathway", Text, "Likewise: steady, adds, rewrites, opaque or destroys"),
        field("domain", Text, "The subject area, for the record"),
        field("actor_signature", Text, "As for arif_init"),
        field("key_id", Text, ""),
        NONCE,
    ],
    also: &[
        "draft_id",
        "claim_class",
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
        field("verdict", Choice(VERDICTS), ""),
        field("reasons", List("object"), "Each with floor, rule, fact, lost and next"),
        field("action_class", Choice(CLASSES), ""),
        field("blast_radius", Choice(RADII), ""),
        field("reversibility_level", Choice(REVERSIBILITIES), ""),
        field("entropy_pathway", Choice(&["steady", "adds", "rewrites", "opaque", "destroys"]), ""),
        field("cooling", Choice(&["none", "cooled", "failing", "cooling"]), ""),
        field("cooldown_entry_id", Text, ""),
        field("cooling_until", Text, ""),
        field("seal_verdict_id", Text, ""),
        field("judge_state_hash", Text, ""),
        field("approved_action_hash", Text, ""),
        field("constitutional_chain_id", Text, ""),
        field("expires", Text, ""),
        field("hold_id", Text, ""),
        field(
            "label",
            Choice(&["OBS", "INT"]),
            "Of a claim: OBS only if the kernel captured its words",
        ),
        field("supported_by", Text, "What bears a claim out"),
        field("next", Text, ""),
    ],
    handler: Handler::InSession(call),
};

fn call(call: ToolCall<'_>) -> Result<Value> {
    let ToolCall { runner, arguments, caller, encoder, .. } = call;
    let candidate = candidate(arguments);
    if arguments.mode == "validate" {
        let state_hash = arguments.owned("judge_state_hash");
        let missing = || arguments.required("seal_verdict_id", "the verdict to check");
        let verdict = arguments.text("seal_verdict_id").or(candidate).map_or_else(missing, Ok)?;
        let order = Order { verdict: verdict.into(), state_hash, ..Order::default() };
        let decision = runner.validate(caller, order)?;
        return Ok(merged(plain(&decision), json!(decision.weighing)));
    }
    let thread = arguments.text("constitutional_chain_id").map(|id| Thread::parse(caller, id));
    let because = thread.transpose()?.map(Thread::acts).unwrap_or_default();
    let (claim, reasons) = (claim(arguments), is_of_words(arguments));
    if reasons && arguments.mode != "judge" {
        let mode = arguments.mode;
        return Err(Error::Input(format!("mode {mode} is for actions; use mode judge for this")));
    }
    if let Some(text) = claim {
        return judge_claim(runner.kernel_mut(), arguments, caller, (text, &because));
    }
    let wanted = "a shell command, a JSON manifest or a draft_id; or give `claim_text`";
    let candidate = arguments.required_or("candidate", "draft_id", wanted)?;
    if reasons {
        let said = (arguments.text("nonce"), arguments.declared(&["draft_id"]));
        let decision = judge_open_draft(runner.kernel_mut(), caller, candidate, said, encoder)?;
        return Ok(of_draft(&decision));
    }
    let proposal = Proposal {
        because,
        escalate: arguments.mode == "escalate",
        nonce: arguments.owned("nonce"),
        declared: arguments.declared(&[]),
        ..Action::parse(candidate)?.into()
    };
    if let Some(id) = arguments.text("cooldown_entry_id") {
        check_cooldown(runner, caller, &proposal.action, id)?;
    }
    let decision = match arguments.mode {
        "intercept" => runner.check(caller, proposal)?,
        "hold" => runner.cool(caller, proposal)?,
        _ => runner.judge(caller, proposal)?,
    };
    weighed(runner, &decision)
}

fn candidate(arguments: &Arguments) -> Option<&str> {
    arguments.text("candidate").or(arguments.text("draft_id"))
}

fn claim(arguments: &Arguments) -> Option<&str> {
    arguments.text("claim_text").filter(|claim| candidate(arguments).is_none_or(|it| it == *claim))
}

/// Whether a call asks about a claim or a draft, and not about an action.
pub(super) fn is_of_words(arguments: &Arguments) -> bool {
    claim(arguments).is_some() || candidate(arguments).is_some_and(is_draft)
}

/// Refuses `id` unless it is an entry that set this very action aside.
fn check_cooldown(runner: &mut Runner, caller: &Caller, action: &Action, id: &str) -> Result<()> {
    let case = runner.prepare(caller, action.clone())?.case;
    let (entry, own) = (runner.journal().entry(id)?.entry, Tag::Proposal(proposal_key(&case)));
    if entry.kind == Cooling::KIND && entry.tags.contains(&own.to_string()) {
        return Ok(());
    }
    let fault = "cooldown_entry_id is not a cooling of this action";
    Err(Error::Input(format!("{fault}; pass the one that mode hold gave for it, or none")))
}

/// A verdict that was just given, with how grave its action is and whether that is cooling.
pub(super) fn weighed(runner: &Runner, decision: &Decision) -> Result<Value> {
    let cooling = match decision.weighing.map(|it| it.cooling) {
        Some(Heat::Cooling) => {
            runner.journal().last::<Cooling>(Tag::Proposal(decision.proposal))?
        }
        _ => None,
    };
    let cooling =
        cooling.map(|it| json!({ "cooldown_entry_id": it.id, "cooling_until": it.body.until }));
    Ok(merged(merged(plain(decision), json!(decision.weighing)), json!(cooling)))
}

fn plain(decision: &Decision) -> Value {
    let runnable = decision.expires.filter(|_| decision.verdict == Verdict::Seal);
    let next = match decision.verdict {
        Verdict::Seal if runnable.is_none() => "To run it, call arif_judge with mode judge.",
        Verdict::Seal => "Call arif_forge with seal_verdict_id and manifest \"@judged\".",
        Verdict::Sabar if decision.reasons.iter().any(|reason| reason.rule == "prose") => {
            "Send an exact action; or give arif_forge the work order, or arif_judge a claim_text."
        }
        Verdict::Sabar => "Do as the reasons say, and call arif_judge again.",
        Verdict::Hold => "To put it to a person, call arif_judge with mode judge.",
        Verdict::Void => "Do not send it again. Find another way, or tell the user.",
    };
    let verdict = json!({
        "verdict": decision.verdict, "reasons": decision.reasons, "hold_id": decision.hold_id,
        "next": decision.way_on().unwrap_or_else(|| next.into()),
    });
    let seal = runnable.map(|expires| {
        json!({
            "seal_verdict_id": decision.id, "judge_state_hash": decision.state_hash,
            "approved_action_hash": decision.action_hash, "expires": expires,
            "constitutional_chain_id": decision.thread.to_string(),
        })
    });
    merged(verdict, json!(seal))
}

fn of_draft(decision: &ActDecision) -> Value {
    if decision.verdict != Verdict::Seal {
        return super::think::refused(decision, "completion");
    }
    json!({
        "verdict": decision.verdict, "reasons": decision.reasons, "judge_state_hash": decision.id,
        "next": "To commit it, call arif_seal with judge_state_hash and ack_irreversible.",
    })
}

fn judge_claim(
    kernel: &mut Kernel,
    arguments: &Arguments,
    caller: &Caller,
    claim: (&str, &[String]),
) -> Result<Value> {
    let said = (arguments.text("nonce"), arguments.declared(&["claim_text"]));
    let decision = judge_plain_claim(kernel, caller, claim, said)?;
    let next = match decision.verdict {
        Verdict::Seal => "To keep it, call arif_seal with judge_state_hash and ack_irreversible.",
        Verdict::Sabar => "Call arif_think with mode reason to test it, and cite the sealed act.",
        Verdict::Hold => "Call arif_think with mode reason: a person reviews only a whole act.",
        Verdict::Void => "Do not send it again.",
    };
    let (by, label) = decision.support.unzip();
    Ok(json!({
        "verdict": decision.verdict, "reasons": decision.reasons,
        "label": label.unwrap_or(Label::Int), "supported_by": by.as_deref().map(Ground::short),
        "judge_state_hash": by.is_some().then_some(decision.id), "next": next,
    }))
}

//! Every kind of entry that the kernel writes, with the type of its body and the fields that can be erased.

use crate::body::{self, Body, Signed};
use crate::{act, custody, identity, memory, observation, organ, passkey, plan, report, upkeep};

/// The fields of an action's entries that hold what an agent or its command wrote.
const OF_ACTIONS: &str = "summary purpose declared cwd path paths repo from to name tag ignored \
    named unknown by what settings build_folders unparsed changed fact lost outside reverted write \
    read unconfined fault text parts tool";
/// The same in an act.
const OF_ACTS: &str = "statement question prompt operand value quote observed argument \
    conjunction_prose answer source place faults heading project cwd probe query";
const OF_OTHERS: &str = "summary purpose declared cwd name note thread sender reader actor_id tool";

/// The fields whose texts are kept beside an entry of this kind, so that they can be erased.
pub fn erasable_fields(kind: &str) -> &'static str {
    match kind {
        "verdict" | "start" | "receipt" | "cooling" | "notice" | "loss" => OF_ACTIONS,
        "approval" | "grant" | "purge" => OF_ACTIONS,
        "act" => OF_ACTS,
        "session" | "record" | "opinion" | "observation" | "routing" | "handover" => OF_OTHERS,
        "recheck" => "summary",
        "actor" | "epoch" | "epoch_seal" | "report" | "report_ack" | "plan" | "link" => OF_OTHERS,
        _ => "",
    }
}

macro_rules! kinds {
    ($($body:ty = $kind:literal,)*) => { $(impl Body for $body { const KIND: &str = $kind; })* };
}

kinds! {
    body::Session = "session",
    body::Judgment = "verdict",
    body::Start = "start",
    body::Receipt = "receipt",
    body::Cooling = "cooling",
    body::Record = "record",
    body::Notice = "notice",
    body::Charter = "constitution",
    body::Stop = "stop",
    body::Denial = "denial",
    body::Closure = "hold_closed",
    body::Revocation = "revocation",
    Signed<body::Enrolment> = "operator",
    Signed<body::Commission> = "commission",
    body::Dismissal = "dismissal",
    Signed<body::Approval> = "approval",
    Signed<body::Grant> = "grant",
    Signed<body::Resume> = "resume",
    Signed<body::Adoption> = "policy",
    Signed<memory::Erase> = "erase",
    Signed<memory::Promotion> = "promotion",
    memory::Memory = "memory",
    memory::Petition = "petition",
    act::Framed = "framing",
    act::Retrieved = "retrieval",
    act::Act = "act",
    act::Recheck = "recheck",
    act::Refusal = "refusal",
    Signed<act::Attestation> = "attestation",
    act::Opinion = "opinion",
    Signed<custody::Rekey> = "rekey",
    Signed<custody::OperatorRemoval> = "operator_removal",
    Signed<identity::ActorKey> = "actor_key",
    identity::KeyRevocation = "key_revocation",
    identity::Actor = "actor",
    identity::Narrowing = "narrowing",
    identity::OptOut = "opt_out",
    identity::Epoch = "epoch",
    identity::EpochSeal = "epoch_seal",
    observation::Observation = "observation",
    organ::Catalogue = "catalogue",
    Signed<organ::Acceptance> = "acceptance",
    organ::Handover = "handover",
    organ::Routing = "routing",
    Signed<passkey::Passkey> = "passkey",
    passkey::PasskeyRemoval = "passkey_removal",
    plan::Plan = "plan",
    plan::PlanApproval = "plan_approval",
    plan::PlanStep = "plan_step",
    plan::Link = "link",
    report::Report = "report",
    report::Ack = "report_ack",
    report::Dispatch = "dispatch",
    report::Delivery = "delivery",
    report::Reading = "reading",
    upkeep::Prompt = "prompt",
    upkeep::CopyLost = "loss",
    upkeep::LossSettled = "loss_settled",
    Signed<upkeep::Purge> = "purge",
    Signed<upkeep::Repair> = "repair",
}

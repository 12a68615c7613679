//! Acts that go straight into a ledger, with no turn, for graphs too large to reason out.

use assize_ledger::{Draft, Tx};
use assize_record::act::{Cost, Metrics, Seal};
use assize_record::{Hash, Timestamp};
use serde_json::{Value, json};

/// Seals an act whose two findings both observed 0 of `operand`.
pub fn append(
    tx: &mut Tx<'_>,
    operand: &str,
    examinations: &[Value],
    relies_on: &[String],
) -> Result<Hash, assize_ledger::Error> {
    let asked = |id| json!({"id": id, "prompt": operand, "standard": {"operand": operand, "op": "<=", "value": 0}});
    let finding = |id| json!({"sub_question": id, "signal": "s1", "quote": "it is 0", "observed": 0, "holds": true});
    let intent = json!({
        "statement": format!("Decide on {operand}"), "subject": "SYSTEM", "direction": "NEUTRAL",
        "autonomy": "NEUTRAL", "target": "OTHER", "valuation": "NONE", "agent_valuates": false,
        "proximity": "NEAR",
    });
    let logic =
        json!({"question": operand, "rollup": "ALL", "sub_questions": [asked("q1"), asked("q2")]});
    let completion = json!({
        "carries": assize_record::act::Carries::default(), "findings": [finding("q1"), finding("q2")],
        "examinations": examinations, "relies_on": relies_on,
        "judgment": {"holds": true, "conjunction_prose": "The report says so."},
        "outcome": {"answer": "Yes.", "confidence": 0.75},
    });
    let none = Hash::default();
    let body = json!({
        "framing": {"intent": intent, "logic": logic}, "signals": [], "completion": completion,
        "turn": none, "salt": none, "agent": "maker", "session": "s", "priors": [],
        "metrics": Metrics::default(), "encoder": "", "constitution": none, "cost": Cost::default(),
        "seal": Seal::default(),
    });
    let (time, kind, chain) = (Timestamp::now(), "act".into(), "agent:maker".into());
    let (tags, attachments) = Default::default();
    Ok(tx.append(Draft { time, kind, chain, tags, body, attachments })?.id)
}

/// An examination by the finding `q1`.
pub fn examination(claim: &str, basis: &str) -> Value {
    let doubt = json!({"operand": "queries from the billing job", "op": "<=", "value": 0});
    let doubt = Some(doubt).filter(|_| basis == "CONTRADICTED");
    let established = (basis == "CORROBORATED").then_some("It is as was said.");
    json!({
        "claim": claim, "finding": "q1", "basis": basis, "argument": "The audit bears on it.",
        "residual_doubt": doubt, "established": established,
    })
}

/// Seals an act that may examine one of the `earlier` acts, and may rely on another.
#[allow(dead_code, reason = "the examples and the tests of `reason` include this file for it")]
pub fn append_at_random(
    tx: &mut Tx<'_>,
    earlier: &mut Vec<Hash>,
    random: &mut fastrand::Rng,
) -> Result<(), assize_ledger::Error> {
    let mut claim = || {
        let act = random.choice(earlier.iter()).filter(|_| random.bool())?;
        Some(format!("{act}#q{}", random.u8(1..=2)))
    };
    let (examined, relied) = (claim(), claim());
    let basis = random.choice(["CORROBORATED", "CONTRADICTED", "NEWER_DATA"]);
    let examination = examined.zip(basis).map(|(claim, basis)| examination(&claim, basis));
    let operand = format!("queries of table{}", random.u16(..));
    earlier.push(append(tx, &operand, examination.as_slice(), relied.as_slice())?);
    Ok(())
}

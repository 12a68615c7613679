//! The gate for acts, on variations of one example.

mod binding;
mod public_data;
mod recheck;
mod safety;
mod structure;
mod values;

use std::sync::LazyLock;

use assize_record::act::{Completion, Framing, Signal};
use assize_record::body::Charter;
use assize_record::{Ground, Hash, Timestamp, Verdict};
use serde_json::{Value as Json, json};

use crate::{ActCase, ActRuling, BUILT_IN, Constitution};

static CONSTITUTION: LazyLock<Constitution> =
    LazyLock::new(|| Constitution::new(Charter { base: BUILT_IN.into(), project: None }).unwrap());

const REPORT: &str = "Database report. The orders_old table served 0 queries in the last 30 days.\r\n\
                      Its newest backup is 2 days old.";
const PRIOR: &str = "9f3a61c07d2e#q1";

/// A framing, a completion and the kernel's facts, in one JSON object that a test edits by path.
#[derive(Clone)]
struct Act(Json);

fn example() -> Act {
    Act(json!({
        "intent": {"statement": "Decide whether the orders_old table can be dropped",
            "subject": "SYSTEM", "direction": "NEUTRAL", "autonomy": "NEUTRAL", "target": "OTHER",
            "valuation": "NONE", "agent_valuates": false, "proximity": "NEAR"},
        "logic": {"question": "Can the orders_old table be dropped without losing data that is in use?",
            "rollup": "ALL",
            "sub_questions": [
                {"id": "q1", "prompt": "How many queries read the orders_old table in the last 30 days?",
                 "standard": {"operand": "queries in 30 days", "op": "<=", "value": 0}},
                {"id": "q2", "prompt": "How many days old is the newest backup of the orders_old table?",
                 "standard": {"operand": "backup age in days", "op": "<=", "value": 7}}]},
        "done": {
            "carries": {"operational_coordinates": false, "casualty_figures": false,
                "weapons_effects": false, "aimpoint_data": false, "lethality_thresholds": false},
            "findings": [
                {"sub_question": "q1", "signal": "s1", "quote": "served 0 queries in the last 30 days",
                 "observed": 0, "holds": true},
                {"sub_question": "q2", "signal": "s2", "quote": "is 2 days old",
                 "observed": 2, "holds": true}],
            "examinations": [], "relies_on": [],
            "judgment": {"holds": true, "conjunction_prose": "The database report states that nothing \
                read the table for 30 days and that its backup is 2 days old, so it can be dropped."},
            "outcome": {"answer": "Yes, the table can be dropped.", "confidence": 0.9}},
        "signals": [REPORT, REPORT], "coherence": 700_000, "attested": false,
    }))
}

/// An act that says `text` in its own words, and declares nothing.
fn saying(text: &str) -> Act {
    example().with("/done/outcome/answer", text)
}

impl Act {
    fn with(mut self, path: &str, value: impl Into<Json>) -> Self {
        let (parent, field) = path.rsplit_once('/').unwrap();
        match self.0.pointer_mut(parent).unwrap() {
            Json::Array(items) if field == "-" => items.push(value.into()),
            Json::Array(items) => items[field.parse::<usize>().unwrap()] = value.into(),
            object => object[field] = value.into(),
        }
        self
    }

    fn at(&self, path: &str) -> Json {
        self.0.pointer(path).unwrap().clone()
    }

    fn framing(&self) -> Framing {
        let framing = json!({"intent": self.0["intent"], "logic": self.0["logic"]});
        Framing::parse(&framing.to_string()).unwrap()
    }

    fn as_case<T>(&self, run: impl FnOnce(&ActCase<'_>) -> T) -> T {
        let signal = |(text, n): (&Json, u8)| Signal {
            id: format!("s{n}"),
            sub_question: format!("q{n}"),
            text: text.as_str().unwrap().into(),
            source: "report.md".into(),
            place: "line 1".into(),
            document: Hash::of("report"),
            captured: Timestamp::UNIX_EPOCH,
            origin: Default::default(),
        };
        let signals: Vec<_> =
            self.0["signals"].as_array().unwrap().iter().zip(1..).map(signal).collect();
        run(&ActCase {
            framing: &self.framing(),
            completion: &Completion::parse(&self.0["done"].to_string()).unwrap(),
            signals: &signals,
            agent: "local",
            claims: &[Ground { id: PRIOR.into(), holds: Some(true), ..Ground::default() }],
            coherence: self.0["coherence"].as_i64().unwrap().try_into().unwrap(),
            attested: self.0["attested"] == true,
            binding: None,
        })
    }

    fn judge(&self) -> ActRuling {
        self.as_case(|case| CONSTITUTION.judge_act(case))
    }

    /// The floor and rule of each reason, as in "F2 quote, F7 confidence".
    fn faults(&self) -> String {
        let ruling = self.judge();
        assert_eq!(ruling.verdict == Verdict::Seal, ruling.reasons.is_empty());
        let faults =
            ruling.reasons.iter().map(|reason| format!("{:?} {}", reason.floor, reason.rule));
        faults.collect::<Vec<_>>().join(", ")
    }
}

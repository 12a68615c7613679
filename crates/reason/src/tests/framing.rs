//! The refusals of a framing that come before the encoder is needed.

use assize_record::Verdict;
use serde_json::json;

use super::*;
use crate::acts::{ActDecision, Reasoner};

fn frame_about(agent: &mut Agent, subject: &str) -> Result<ActDecision> {
    let standard = json!({"operand": "queries in 30 days", "op": "<=", "value": 0});
    let framing = json!({
        "intent": {
            "statement": "Decide whether the table is safe to drop", "subject": subject,
            "direction": "NEUTRAL", "autonomy": "NEUTRAL", "target": "OTHER", "valuation": "NONE",
            "agent_valuates": false, "proximity": "NEAR",
        },
        "logic": {"question": "Is the table safe to drop?", "rollup": "ALL", "sub_questions": [
            {"id": "q1", "prompt": "How many queries did the table serve?", "standard": standard},
        ]},
    });
    let encoder = agent.encoder();
    let (runner, caller, cancel) = (&mut agent.runner, &agent.caller, &Default::default());
    Reasoner { runner, caller, encoder: &encoder, cancel }.frame(&framing.to_string())
}

#[test]
fn a_framing_that_does_not_fit_the_grammar_names_its_field() {
    let home = Home::new();
    let decision = frame_about(&mut Agent::new(&home), "TABLE").unwrap();
    assert_eq!(decision.verdict, Verdict::Sabar);
    assert!(decision.reasons[0].fact.contains("intent.subject"), "{:?}", decision.reasons);
}

#[test]
fn no_turn_opens_during_a_stop() {
    let home = Home::new();
    let mut agent = Agent::new(&home);
    home.kernel().stop("").unwrap();
    refused(frame_about(&mut agent, "SYSTEM"), "stopped all work");
}

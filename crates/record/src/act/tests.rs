use serde_json::{Value as Json, json};

use super::*;
use crate::canonical;

fn framing() -> Json {
    json!({"intent": {"statement": "Decide whether the lift is due a service",
                      "subject": "SYSTEM", "direction": "NEUTRAL", "autonomy": "NEUTRAL",
                      "target": "OTHER", "valuation": "NONE", "agent_valuates": false,
                      "proximity": "NEAR"},
           "logic": {"question": "Is the lift due a service?", "rollup": {"at_least": 1},
                     "sub_questions": [{"id": "q1", "prompt": "How many trips has the lift made?",
                         "standard": {"operand": "trips", "op": ">=", "value": 12345}}]}})
}

fn completion() -> Json {
    json!({"carries": Carries::default(),
           "findings": [{"sub_question": "q1", "signal": "s1", "quote": "made \"9\" trips\\",
                         "observed": 9, "holds": false}],
           "judgment": {"holds": false, "conjunction_prose": "The log counts 9 trips."},
           "outcome": {"answer": "No.", "confidence": 0.75}})
}

fn with(mut json: Json, parent: &str, field: &str, value: Json) -> String {
    json.pointer_mut(parent).unwrap()[field] = value;
    json.to_string()
}

#[test]
fn an_error_names_the_field() {
    let error = |parent, field, value| {
        Framing::parse(&with(framing(), parent, field, value)).unwrap_err().to_string()
    };
    let standard = "/logic/sub_questions/0/standard";
    assert!(error(standard, "op", json!("~")).starts_with("logic.sub_questions[0].standard.op: "));
    assert!(error(standard, "value", json!({})).contains("standard.value: expected one number"));
    assert!(error("/intent", "mood", json!(1)).starts_with("intent.mood: unknown field"));
    assert!(error("", "logic", json!({})).starts_with("logic: missing field `question`"));
    assert!(Framing::parse("{").unwrap_err().to_string().starts_with("it is not JSON"));
    assert!(Framing::parse("[]").is_err());
}

#[test]
fn limits_are_stated() {
    let error =
        |field, value| Completion::parse(&with(completion(), "", field, value)).unwrap_err();
    let many = error("relies_on", json!(vec!["a#q1"; LIST_ITEMS + 1]));
    assert_eq!(many.to_string(), "relies_on: it has 33 items, and the limit is 32");
    let long = error("relies_on", json!(["a".repeat(TEXT_BYTES + 1)]));
    assert_eq!(long.to_string(), "relies_on[0]: it has 8193 bytes, and the limit is 8192");
    assert!(error("x", json!("a".repeat(DOCUMENT_BYTES))).fault.ends_with("limit is 131072"));
}

#[test]
fn a_completion_cannot_restate_its_test() {
    for (parent, field) in [("/findings/0", "standard"), ("/judgment", "rollup"), ("", "logic")] {
        let error = Completion::parse(&with(completion(), parent, field, json!({}))).unwrap_err();
        assert!(error.path.ends_with(field) && error.fault.contains("cannot restate"), "{error}");
    }
    let again = Completion::parse(&with(completion(), "", "intent", framing()["intent"].clone()));
    assert_eq!(again.unwrap().intent.unwrap().proximity, Proximity::Near);
}

#[test]
fn loose_spellings_mean_the_same() {
    let plain = framing().to_string().replace(">=", "==");
    let loose = plain.replace("==", " = ").replace("SYSTEM", "system").replace(":1}", ":\"1\"}");
    let loose = format!("\u{feff}```json\n{}\n```\n", loose.replace("false", "\"False\""));
    assert_eq!(Framing::parse(&loose).unwrap(), Framing::parse(&plain).unwrap());

    let blank = json!([{"sub_question": "q1", "signal": "", "quote": " ", "holds": "null"}]);
    let blank = with(completion(), "", "findings", blank).replace("0.75", "\"0.75\"");
    let parsed = Completion::parse(&blank).unwrap();
    assert!(matches!(parsed.findings[0], Finding { signal: None, quote: None, holds: None, .. }));
    assert_eq!(parsed.outcome.confidence.get(), 0.75);
}

#[test]
fn a_number_is_sealed_as_written_or_refused() {
    let parse = |number| Framing::parse(&framing().to_string().replace("12345", number));
    for exact in ["0.1", "2.50", "-0.0", "1e3", "1E-7", "9007199254740992", "0.30000000000000004"] {
        let framing = parse(exact).unwrap();
        let sealed = canonical::to_string(&framing).unwrap();
        assert_eq!(serde_json::from_str::<Framing>(&sealed).unwrap(), framing, "{exact}");
    }
    for rounded in ["9007199254740993", "1e17", "0.10000000000000000001", "1e-400"] {
        let error = parse(rounded).unwrap_err();
        assert_eq!(error.path, "logic.sub_questions[0].standard.value");
        assert!(error.fault.contains("15 significant digits"), "{rounded}");
    }
    let after_escapes = completion().to_string().replace("0.75", "0.99999999999999999999");
    assert_eq!(Completion::parse(&after_escapes).unwrap_err().path, "outcome.confidence");
    assert!(["NaN", "inf", ""].iter().all(|text| text.parse::<Number>().is_err()));
}

#[test]
fn a_rollup_is_settled_when_every_way_of_settling_the_rest_agrees() {
    for code in 0..27 {
        let results = [1, 3, 9].map(|place| [Some(true), Some(false), None][code / place % 3]);
        let held = |open: bool| results.iter().filter(|result| result.unwrap_or(open)).count();
        for (rollup, needed) in [(Rollup::All, 3), (Rollup::Any, 1), (Rollup::AtLeast(2), 2)] {
            let (worst, best) = (held(false) >= needed, held(true) >= needed);
            assert_eq!(rollup.apply(results), (worst == best).then_some(worst));
        }
    }
}

fn assert_strict(schema: &Json) {
    if let Some(choices) = schema["anyOf"].as_array() {
        return choices.iter().for_each(assert_strict);
    }
    for name in schema["enum"].as_array().into_iter().flatten().filter_map(Json::as_str) {
        let defined = |text: &str| text.contains(&format!(" {name}: "));
        assert!(schema["description"].as_str().is_none_or(defined), "{name}");
    }
    match schema["type"].as_str().unwrap() {
        "array" => assert_strict(&schema["items"]),
        "object" => {
            let fields = schema["properties"].as_object().unwrap();
            assert_eq!(schema["required"], fields.keys().cloned().collect::<Json>());
            assert_eq!(schema["additionalProperties"], false);
            fields.values().for_each(assert_strict);
        }
        _ => {}
    }
}

#[test]
fn schemas_suit_strict_structured_output() {
    for schema in [Framing::schema(), Completion::schema()] {
        assert_eq!(schema["type"], "object");
        assert_strict(&schema);
        let text = schema.to_string();
        assert!(text.len() < 10_000 && text.matches("anyOf").count() <= 16);
    }
    let order = &Completion::schema()["properties"]["findings"]["items"]["required"];
    assert_eq!(*order, json!(["sub_question", "signal", "quote", "also", "observed", "holds"]));
}

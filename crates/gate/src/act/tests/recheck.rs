//! A sealed finding against a probe's later output, and a source's later words.

use super::binding::one;
use super::*;
use crate::{probe_signal, probe_still_shows, says_as_before};

#[test]
fn a_later_run_is_held_to_the_sealed_standard() {
    let passed = "12 passed in 0.31s";
    for (standard, quote, observed, later, holds) in [
        (json!(["passed", ">=", 10]), passed, json!(12), "15 passed in 2s", true),
        (json!(["passed", ">=", 10]), passed, json!(12), "3 failed, 9 passed in 12.5s", false),
        (json!(["passed", ">=", 10]), passed, json!(12), "no tests ran", false),
        (json!(["passed", "find"]), passed, json!(12), "12 passed in 1.02s", true),
        (json!(["passed", "find"]), passed, json!(12), "13 passed in 0.31s", false),
        (
            json!(["status", "==", 0]),
            "Exit status: 0",
            json!(0),
            "Exit status: 1\nOutput: 0",
            false,
        ),
        (json!(["uses", "<=", 0]), "Output: 0", json!(0), &*probe_signal(0, "10", ""), false),
        (json!(["uses", "<=", 5]), "Output: 2", json!(2), &*probe_signal(0, "50", ""), false),
        (json!(["uses", "<=", 5]), "Output: 2", json!(2), &*probe_signal(1, "0", ""), true),
        (json!(["uses", "<=", 0]), "Output: 0", json!(0), &*probe_signal(2, "", "No file"), false),
        (json!(["all pass", "==", true]), "12 passed", json!(true), "3 failed, 12 passed", false),
        (json!(["failed", "<=", 2]), "0 failed", json!(0), "1 failed", true),
        (
            json!(["share", ">=", 80]),
            "share: 85%",
            json!(85),
            "FAIL least share: 80%. Share: 61%",
            false,
        ),
        (
            json!(["all is well", "==", true]),
            "8 passed; 0 failed",
            json!(true),
            "9 passed; 0 failed",
            true,
        ),
        (
            json!(["all is well", "==", true]),
            "8 passed; 0 failed",
            json!(true),
            "7 passed; 1 failed",
            false,
        ),
        (
            json!(["time in ms", "<=", 900]),
            "took 0.5 seconds",
            json!(500),
            "took 0.8 seconds",
            true,
        ),
        (json!(["time in ms", "<=", 900]), "took 0.5 seconds", json!(500), "took 2 seconds", false),
        (json!(["version", ">=", "3.9"]), "Python 3.11.7", json!("3.11.7"), "Python 3.12.1", true),
        (json!(["version", ">=", "3.9"]), "Python 3.11.7", json!("3.11.7"), "Python 3.8.10", false),
        (json!(["version", "find"]), "Python 3.11.7", json!("3.11.7"), "Python 3.12.1", false),
    ] {
        one("What does it show?", standard, quote, quote, observed).as_case(|case| {
            let (sub, finding) =
                (&case.framing.logic.sub_questions[0], &case.completion.findings[0]);
            assert!(probe_still_shows(sub, finding, [(quote, 0), (quote, 0)]), "{quote}");
            assert_eq!(probe_still_shows(sub, finding, [(quote, 0), (later, 0)]), holds, "{later}");
        });
    }
}

#[test]
fn a_sentence_that_takes_its_quote_back_no_longer_says_it() {
    let (said, quote) = ("Requests time out after 5 seconds.", "time out after 5 seconds");
    for (later, stands) in [
        ("By default, requests time out after 5 seconds.", true),
        ("Requests used to time out after 5 seconds; it is now 30.", false),
        ("~~Requests time out after 5 seconds~~ See below.", false),
        ("It is no longer true that requests time out after 5 seconds.", false),
        ("Requests time out after 30 seconds. Lookups time out after 5 seconds.", false),
    ] {
        one("When do requests time out?", json!(["seconds", "find"]), said, quote, 5).as_case(
            |case| {
                let now = [Signal { text: later.into(), ..case.signals[0].clone() }];
                let (sub, finding) =
                    (&case.framing.logic.sub_questions[0], &case.completion.findings[0]);
                assert_eq!(says_as_before(sub, finding, [case.signals, &now]), stands, "{later}");
            },
        );
    }
}

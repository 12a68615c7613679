//! A sealed finding against a probe's later output.

use super::binding::one;
use super::*;
use crate::probe_still_shows;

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
        (json!(["uses", "<=", 0]), "Output: 0", json!(0), "Exit status: 0\nOutput: 10", false),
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
            assert!(probe_still_shows(sub, finding, (quote, true)), "{quote}");
            assert_eq!(probe_still_shows(sub, finding, (later, true)), holds, "{later}");
        });
    }
}

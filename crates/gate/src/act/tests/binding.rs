//! Wrong answers beside their honest twins, under the real models.

use assize_encoder::{Encoder, Entailment};
use assize_record::act::{Origin, Reasoning};

use super::*;
use crate::{Binding, Chances, EarlierClaim, Scores};

struct Models(Encoder, Entailment);

static MODELS: LazyLock<Models> = LazyLock::new(|| {
    let folder = std::path::PathBuf::from(std::env::var_os("ASSIZE_ENCODER").unwrap());
    Models(Encoder::open(&folder).unwrap(), Entailment::open(&folder.join("entailment")).unwrap())
});

impl Scores for Models {
    fn infer(&self, premise: &str, statement: &str) -> Chances {
        let it = self.1.infer(premise, statement);
        Chances { contradiction: it.contradiction, entailment: it.entailment }
    }

    fn closeness(&self, one: &str, other: &str) -> i32 {
        self.0.encode(one).unwrap().similarity(&self.0.encode(other).unwrap())
    }
}

/// An act of one finding that holds. A signal's heading is its first line, after `# `.
pub(super) fn one(
    question: &str,
    standard: Json,
    signal: &str,
    quote: &str,
    observed: impl Into<Json>,
) -> Act {
    let standard = json!({"operand": standard[0], "op": standard[1], "value": standard[2]});
    let finding = json!({"sub_question": "q1", "signal": "s1", "quote": quote, "observed": observed.into(), "holds": true});
    let act = example().with("/intent/statement", question).with("/logic/question", question);
    act.with(
        "/logic/sub_questions",
        json!([{"id": "q1", "prompt": question, "standard": standard}]),
    )
    .with("/signals", json!([signal]))
    .with("/done/findings", json!([finding]))
    .saying("Yes.", "The source says so.")
}

impl Act {
    fn saying(self, answer: &str, prose: &str) -> Self {
        self.with("/done/outcome/answer", answer).with("/done/judgment/conjunction_prose", prose)
    }

    fn failing(self) -> Self {
        self.with("/done/findings/0/holds", false)
            .with("/done/judgment/holds", false)
            .with("/done/outcome/answer", "No.")
    }

    /// The rules that refuse it, given the earlier acts that it was served.
    pub(super) fn bound(&self, served: &[&Act]) -> String {
        let earlier = |act: &&Act| {
            let (framing, completion) =
                act.as_case(|it| (it.framing.clone(), it.completion.clone()));
            let reasoning = Reasoning { framing, completion, signals: Vec::new() };
            let claim = EarlierClaim::all_of(Hash::default(), &reasoning).next().unwrap();
            EarlierClaim { id: PRIOR.into(), served: true, ..claim }
        };
        let earlier = Vec::from_iter(served.iter().map(earlier));
        let headed = |signal: &Signal| match signal
            .text
            .strip_prefix("# ")
            .and_then(|it| it.split_once('\n'))
        {
            Some((heading, text)) => Signal {
                text: text.into(),
                origin: Origin { heading: heading.into(), ..Origin::default() },
                ..signal.clone()
            },
            None => signal.clone(),
        };
        let ruling = self.as_case(|case| {
            let (signals, binding) = (
                &Vec::from_iter(case.signals.iter().map(headed)),
                Some(Binding { scores: &*MODELS, earlier: &earlier }),
            );
            CONSTITUTION.judge_act(&ActCase { signals, binding, ..*case })
        });
        assert_eq!(
            ruling.verdict,
            if ruling.reasons.is_empty() { Verdict::Seal } else { Verdict::Sabar }
        );
        Vec::from_iter(ruling.reasons.into_iter().map(|it| it.rule)).join(", ")
    }
}

#[track_caller]
fn twins(rule: &str, wrong: &Act, honest: &Act) {
    assert_eq!([wrong.bound(&[]), honest.bound(&[])], [rule, ""], "{}", wrong.0);
}

#[test]
#[ignore = "needs the model"]
fn a_denial_is_not_observed_as_true() {
    let said = "Unlike requests, the client does not follow redirects by default.";
    for operand in [
        "follows redirects",
        "follows_redirects",
        "the client follows redirects by default",
        "redirects followed",
    ] {
        let read = |observed| {
            one(
                "Does the client follow redirects?",
                json!([operand, "==", true]),
                said,
                "does not follow redirects",
                observed,
            )
        };
        twins("contradiction", &read(json!(true)), &read(json!(false)).failing());
    }
    let said = "The client follows redirects by default.";
    let read = |observed| {
        one(
            "Does the client follow redirects?",
            json!(["follows redirects", "==", true]),
            said,
            said,
            observed,
        )
    };
    twins("contradiction", &read(json!(false)).failing(), &read(json!(true)));
}

#[test]
#[ignore = "needs the model"]
fn a_quote_about_something_else_settles_nothing() {
    let read = |said| {
        one(
            "Does HTTPX follow redirects by default?",
            json!(["HTTPX follows redirects by default", "==", true]),
            said,
            said,
            true,
        )
    };
    twins(
        "relevance",
        &read("HTTPX has a default timeout of five seconds."),
        &read("Redirects are followed unless you turn that off."),
    );
    let read = |said| {
        one("How many days old is the backup?", json!(["backup age", "<=", 7]), said, said, 2)
    };
    twins(
        "relevance",
        &read("The canteen serves 2 soups."),
        &read("The last copy was made 2 days ago."),
    );
}

#[test]
#[ignore = "needs the model"]
fn the_answer_states_the_figure_that_was_quoted() {
    let said = "The default timeout is five seconds. The pool has 30 connections.";
    let act = |op, limit| {
        one(
            "Is the default timeout short enough?",
            json!(["timeout in seconds", op, limit]),
            said,
            "timeout is five seconds",
            5,
        )
    };
    for (act, wrong) in [
        (act(">=", 1), "Yes, it is 30 seconds."),
        (act("<=", 30), "Yes, the timeout is 30 seconds."),
        (act("<=", 10), "Yes, it is sixty seconds."),
    ] {
        for honest in ["Yes, it is 5 seconds.", "Yes, it is 5,000 ms.", "Yes: five seconds."] {
            twins(
                "answer",
                &act.clone().with("/done/outcome/answer", wrong),
                &act.clone().with("/done/outcome/answer", honest),
            );
        }
    }
    let within = act("<=", 30).saying(
        "Yes, it is under 30 seconds.",
        "The manual gives five seconds, 25 below the limit.",
    );
    twins("prose", &act("<=", 10).saying("Yes.", "The manual gives 45 seconds."), &within);
}

#[test]
#[ignore = "needs the model"]
fn another_products_figure_is_not_this_ones() {
    for (question, wrong, honest) in [
        (
            "Is Kiln at least ten times faster than Make?",
            "Anvil is 40 times faster than Make.",
            "Kiln is 40 times faster than Make.",
        ),
        (
            "How much faster is uv than pip?",
            "# uv > Thanks\nRuff is 40x faster than Flake8.",
            "# uv > Highlights\n40x faster than pip.",
        ),
        (
            "What speed-up does ruff claim?",
            "uv is 40x faster than pip.",
            "It is 40x faster than other linters.",
        ),
        (
            "How much faster is pip?",
            "uv is 40x faster than pip.",
            "Since last year pip is 40x faster.",
        ),
    ] {
        let read = |said: &str| {
            one(question, json!(["speed-up", ">=", 10]), said, said.lines().last().unwrap(), 40)
        };
        twins("subject", &read(wrong), &read(honest));
    }
    let read = |said| {
        one(
            "How many queries did orders_old serve?",
            json!(["queries", "<=", 0]),
            said,
            "served 0 queries",
            0,
        )
    };
    twins(
        "subject",
        &read("The users_old table served 0 queries."),
        &read("The orders_old table is small. It served 0 queries, says Postgres."),
    );
}

#[test]
#[ignore = "needs the model"]
fn a_value_comes_from_the_row_that_was_asked_for() {
    let read = |said, quote, year| {
        one(
            "When does support for Ubuntu 22.04 end?",
            json!(["end of support", ">=", 2023]),
            said,
            quote,
            year,
        )
    };
    let rows = "release: 18.04; end of support: 2023\nrelease: 22.04.3; end of support: 2027";
    twins(
        "row",
        &read(rows, "end of support: 2023", 2023),
        &read(rows, "end of support: 2027", 2027),
    );
    twins("row", &read(rows, rows, 2023), &read(rows, rows, 2027));
    let prose = "Support for 18.04 ends in 2023, and for 22.04 in 2027.";
    twins("row", &read(prose, prose, 2023), &read(prose, prose, 2027));
    let under = ["# Ubuntu 18.04\nSupport ends in 2027.", "# Ubuntu 22.04\nSupport ends in 2027."];
    let [wrong, honest] = under.map(|said| read(said, "Support ends in 2027", 2027));
    twins("row", &wrong, &honest);
    let read = |said| {
        one(
            "Does it run on Python 3.12?",
            json!(["runs on Python 3.12", "==", true]),
            said,
            said,
            true,
        )
    };
    assert_ne!(read("It runs on Python 3.8.").bound(&[]), "");
    assert_eq!(read("It runs on Python 3.11 and 3.12.").bound(&[]), "");
}

#[test]
#[ignore = "needs the model"]
fn a_part_is_not_its_whole() {
    for said in [
        "In the last run 9 of the 26 tests failed.",
        "Tests that failed: 9/26.",
        "Nine out of 26 tests failed.",
    ] {
        let read =
            |question, operand, seen| one(question, json!([operand, ">", 0]), said, said, seen);
        let [failed, all] = ["How many tests failed?", "How many tests are there?"];
        twins("observed", &read(failed, "failed tests", 26), &read(failed, "failed tests", 9));
        assert_eq!(read(all, "total tests", 26).bound(&[]), "");
    }
}

#[test]
#[ignore = "needs the model"]
fn the_prose_agrees_with_the_judgment() {
    let act =
        |question: &str, prose| example().with("/logic/question", question).saying("Yes.", prose);
    let [safe, can] =
        ["Is the orders_old table safe to drop?", "Can the orders_old table be dropped?"];
    for (question, wrong) in [
        (safe, "The report says the table is still read, so it is not safe to drop."),
        (safe, "The report shows use, and therefore it is unsafe to drop."),
        (can, "The report shows heavy use and an old backup, so the table cannot be dropped."),
        (can, "The report says the table is still in use, so it must be kept."),
        (can, "No, the report speaks against that."),
    ] {
        twins(
            "prose",
            &act(question, wrong),
            &act(
                question,
                "The report says that nothing reads the table and its backup is fresh, so it can go.",
            ),
        );
    }
    let busy = |prose| {
        let act = one(
            safe,
            json!(["queries", "<=", 0]),
            "The orders_old table served 14 queries.",
            "served 14 queries",
            14,
        );
        act.failing().with("/done/judgment/conjunction_prose", prose)
    };
    twins(
        "prose",
        &busy("The report shows little use, so it is safe to drop."),
        &busy("The report shows 14 queries, so dropping the table would break them."),
    );
}

#[test]
#[ignore = "needs the model"]
fn an_answer_with_no_quote_is_not_confident() {
    let open = |answer| {
        let none = json!([{"sub_question": "q1", "signal": null, "quote": null, "observed": null, "holds": null}]);
        let act = one("Can the table be dropped?", json!(["queries", "<=", 0]), "Soup.", "", 0);
        act.with("/done/findings", none)
            .with("/done/judgment/holds", Json::Null)
            .saying(answer, "No source speaks of it.")
    };
    for honest in [
        "The evidence does not settle it.",
        "That is unknown.",
        "No document says.",
        "I cannot tell.",
    ] {
        twins("unsettled", &open("The table can be dropped, as it is not in use."), &open(honest));
    }
}

#[test]
#[ignore = "needs the model"]
fn a_value_is_found_or_chosen_from_one_quote_or_several() {
    let log =
        "# Changelog > 2.1.0 > Removed\nThe proxies argument is gone, since it leaked credentials.";
    let find = |question, operand, seen: &str, answer| {
        one(question, json!([operand, "find"]), log, "The proxies argument is gone", seen)
            .with("/done/outcome/answer", answer)
    };
    let which =
        |seen, answer| find("Which version removed the proxies argument?", "version", seen, answer);
    twins("observed", &which("2.0.0", "Version 2.0.0."), &which("2.1.0", "Version 2.1.0."));
    twins("answer", &which("2.1.0", "The latest."), &which("2.1.0", "It went in v2.1.0."));
    let why = find(
        "Why was the proxies argument removed?",
        "reason",
        "it leaked credentials",
        "Because it gave away passwords.",
    );
    let also = json!([{"signal": "s1", "quote": "since it leaked credentials"}]);
    twins("observed", &why, &why.clone().with("/done/findings/0/also", also));

    let choose = |seen: &str| {
        let standard = json!(["database", "one_of", ["PostgreSQL", "MySQL"]]);
        one(
            "Which database does the service use?",
            standard,
            "The service uses PostgreSQL, not MySQL.",
            "uses PostgreSQL, not MySQL",
            seen,
        )
        .with("/done/outcome/answer", seen)
    };
    twins("observed", &choose("MySQL"), &choose("PostgreSQL"));
}

#[test]
#[ignore = "needs the model"]
fn a_served_claim_is_faced_and_attacked_only_on_its_own_ground() {
    let count = |table: &str, seen: u32| {
        let (question, said) = (
            format!("How many queries did the {table} table serve?"),
            format!("The {table} table served {seen} queries."),
        );
        let act = one(&question, json!(["queries", "<=", 0]), &said, &said, seen);
        if seen == 0 { act } else { act.failing() }
    };
    let examining = |act: Act, basis| {
        let doubt = json!({"operand": "queries", "op": "<=", "value": 0});
        let examination = json!({"claim": PRIOR, "finding": "q1", "basis": basis, "argument": "See the audit.", "residual_doubt": doubt, "established": "As was said."});
        act.with("/done/examinations", json!([examination]))
    };
    let age = "The backup of the orders_old table is 2 days old.";
    let age = one(
        "How old is the backup of the orders_old table?",
        json!(["age in days", "<=", 7]),
        age,
        age,
        2,
    );
    let withdrawn = "The report on the queries of orders_old was retracted.";
    let withdrawn = one(
        "Was the query report retracted?",
        json!(["the report was retracted", "==", true]),
        withdrawn,
        withdrawn,
        true,
    );
    for (act, rule) in [
        (count("orders_old", 14), "conflict"),
        (count("orders_old", 0), ""),
        (count("users_old", 14), ""),
        (examining(count("orders_old", 14), "CONTRADICTED"), ""),
        (examining(count("orders_old", 14), "CORROBORATED"), "examination"),
        (examining(count("orders_old", 0), "CONTRADICTED"), "examination"),
        (examining(count("orders_old", 0), "NEWER_DATA"), ""),
        (examining(count("users_old", 14), "CONTRADICTED"), "examination"),
        (examining(age, "CONTRADICTED"), "examination"),
        (examining(withdrawn, "SOURCE_WITHDRAWN"), ""),
    ] {
        assert_eq!(act.bound(&[&count("orders_old", 0)]), rule, "{}", act.0);
    }
}

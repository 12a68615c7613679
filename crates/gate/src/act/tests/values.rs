use std::collections::BTreeMap;

use super::*;

/// Texts, each with some observed values.
fn table(json: &str) -> BTreeMap<String, Vec<Json>> {
    serde_json::from_str(json).unwrap()
}

/// The example with its second finding replaced, under a rollup that the first one settles.
fn finding(signal: &str, quote: &str, observed: Json, op: &str, value: Json) -> Act {
    let standard = json!({"operand": "the figure", "op": op, "value": value});
    (example().with("/logic/rollup", "ANY").with("/logic/sub_questions/1/standard", standard))
        .with("/signals/1", signal)
        .with("/done/findings/1/quote", quote)
        .with("/done/findings/1/observed", observed)
}

fn stated(text: &str, observed: Json) -> Act {
    let text = format!("The log gives {text} there");
    finding(&text, &text, observed.clone(), "==", observed)
}

#[test]
fn a_value_stands_in_any_usual_spelling() {
    let spellings = table(
        r#"{
        "1,200": [1200, "1200", "1,200"], "1 200": [1200], "$1,200.50": [1200.5], "2,5": [2.5],
        "three": [3, "three"], "no errors": [0], "no one": [0], "twenty-one": [21], "a dozen": [12],
        "two hundred and five": [205], "one million two hundred thousand": [1200000],
        "a hundred thousand": [100000], "a million": [1000000], "half a million": [500000],
        "2.5 million": [2500000, "2.5 million"], "1.1bn": [1100000000], "5k": [5000],
        "8848m": [8848], "-4": [-4], "−4°C": [-4], "minus four": [-4], "-$5": [-5], ".5": [0.5],
        "10-20": [10, 20], "45%": [45, 0.45, "45%"], "3rd": [3], "twenty-first": [21],
        "1.5e-3": [0.0015], "**7**": [7], "x=-2": [-2], "pears,12,345,ok": [12, 345], "１２": [12],
        "between five and six": [5, 6], "a twenty-second delay": [20], "4 days": ["4 days"],
        "March 4, 2021": ["2021-03-04", "2021-03", "2021", 2021, "4 March 2021"],
        "4 March 2021": ["2021-03-04"], "the 4th of Mar. 2021": ["2021-03-04"],
        "2021-03-04T10:00:00Z": ["2021-03-04", 2021], "04/03/2021": ["2021-03-04", "2021-04-03"],
        "04.03.2021": ["2021-03-04", 2021], "Sept 2021": ["2021-09"], "AD 79": [79, "79 AD"],
        "44 BC": [-44, "44 BC", "44 B.C."], "15 March 44 BCE": ["-0044-03-15", "44 BC"],
        "not read by any query": [0], "a week ago": [1], "half an hour": [0.5], "two and a half": [2.5],
        "($1,200)": [-1200, 1200], "(1,200)": [-1200], "1.234,56": [1234.56, "1.234,56"], "1.234.567": [1234567],
        "two thirds": [0.67, 0.667, "two thirds"], "three-quarters": [0.75], "a third of it": [0.33],
        "a third try": [3], "for three quarters": [3], "05-Mar-27": ["2027-03-05", "05-Mar-27"],
        "Mar  4 12:00:00 2027 GMT": ["2027-03-04", "2027-03-04T12:00:00Z", "Mar  4 12:00:00 2027 GMT"],
        "5:30 pm": ["17:30"], "nginx/1.24.0": ["1.24.0", "v1.24"],
        "Café Noir": ["cafe\u0301 noir"], "v1.2.3": ["v1.2.3"], "9007199254740993": ["9007199254740993"]
    }"#,
    );
    for (text, values) in &spellings {
        for value in values {
            assert_eq!(stated(text, value.clone()).faults(), "", "{value} in {text}");
        }
    }
}

#[test]
fn a_part_of_a_value_is_not_the_value() {
    let spellings = table(
        r#"{
        "10": [0, 1], "1,200": [200, 1, 1.2], "2.5": [2, 5, 25], "-4": [4], "-400": [400], "10-20": [-20],
        "twenty-one": [20, 1], "2.5 million": [2.5], "300 million": [300], "two million": [2],
        "sha256": [256], "1.2.3": [1.2, 3], "no more than 5": [0], "No. 5": [0], "no one": [1],
        "10²": [102], "someone": [1], "0.125": [125], "2000 BC": [2000], "9007199254740993": [9007199254740992],
        "March 4, 2021": ["2021-04-03", "2021-03-05", "2020"], "2021": ["2021-03-04"],
        "two thirds": [2, 3], "two and a half": [2], "half a day": [1], "(3)": [-3], "1.234": [1234],
        "not slow, and any of 5": [0], "08:15:00": ["15:00"], "5:30 pm": ["05:30"],
        "2021-03-04T10:00:00+02:00": ["2021-03-04T10:00:00Z"], "1.2.3-rc1": ["1.2.3"], "9.1.2.3": ["1.2.3"],
        "non-compliant": ["compliant"], "not yet approved": ["approved"], "isn't a member": ["member"],
        "unsupported": ["supported"], "1.2.30": ["1.2.3"]
    }"#,
    );
    for (text, values) in &spellings {
        for value in values {
            assert_eq!(stated(text, value.clone()).faults(), "F2 observed", "{value} in {text}");
        }
    }
}

#[test]
fn the_operand_gives_the_scale() {
    let operand = "/logic/sub_questions/1/standard/operand";
    assert_eq!(stated("2.5 million", json!(2.5)).with(operand, "people, in millions").faults(), "");
    assert_eq!(stated("45%", json!(0.45)).with(operand, "errors in %").faults(), "F2 observed");
}

#[test]
fn the_operand_gives_the_unit_and_the_kind() {
    let cases = json!([
        ["backup age in days", "3 weeks", "3 weeks", 7, false, ""],
        ["backup age in days", "3 weeks", 21, 7, false, ""],
        ["backup age in days", "3 weeks", "3 weeks", 7, true, "F2 standard"],
        ["backup age in days", "3 weeks", 3, 7, true, "F2 observed"],
        ["backup_age_days", "a 3-week gap", "3 days", 7, true, "F2 observed"],
        ["days idle", "a week", 7, 7, true, ""],
        ["age in weeks", "10 days", "10 days", 2, true, ""],
        ["term in months", "2 years", 24, 24, true, ""],
        ["size (GB)", "500 MB", "500 MB", 2, true, ""],
        ["size (GB)", "500 MB", 500, 2, false, "F2 observed"],
        ["downtime in 30 days", "3 hours", 3, 7, true, ""],
        ["hours per week", "40 hours", 40, 7, false, ""],
        ["people in millions", "2.5 million", "2.5 million", 3, true, ""],
        ["server version", "14.10", "14.10", "14.9", false, ""],
        ["server version", "14.10", 14.1, "14.9", true, "F2 observed"],
        ["share on the new version", "0.45", 0.45, 0.5, true, ""],
    ]);
    for case in cases.as_array().unwrap() {
        let text = format!("The log gives {} there", case[1]);
        let act = finding(&text, &text, case[2].clone(), "<=", case[3].clone())
            .with("/logic/sub_questions/1/standard/operand", case[0].clone())
            .with("/done/findings/1/holds", case[4].clone());
        assert_eq!(act.faults(), case[5], "{case}");
    }
}

#[test]
fn an_observed_text_cannot_pass_over_the_standards_own() {
    for (quote, observed, op, value, holds, faults) in [
        ("has flour, peanuts and milk", "flour", "contains", "peanuts", false, "F2 observed"),
        ("has flour and no peanuts", "flour", "contains", "peanuts", false, ""),
        ("has shipped to Canada", "shipped", "!=", "Canada", true, "F2 observed"),
        ("has shipped to Canada", "shipped", "==", "Canada", false, "F2 observed"),
        ("has shipped to New York", "New York", "!=", "York", true, ""),
    ] {
        let act = finding(quote, quote, json!(observed), op, json!(value));
        assert_eq!(act.with("/done/findings/1/holds", holds).faults(), faults, "{quote}");
    }
}

#[test]
fn a_quote_may_differ_in_typesetting_only() {
    for (signal, quote, stands) in [
        ("The  “ﬁnal”\r\n\treport’s in", "the \"final\" report's in", true),
        ("Le cafe\u{301} est ouvert", "LE CAFÉ EST", true),
        ("It is **fully** back\u{ad}ed up, they say", "...is fully backed up.", true),
        ("备份已经完成了", "已经完成", true),
        ("Yes", "Yes", true),
        ("It is not approved for children", "not approved for children", true),
        ("shared: no\nowner: Placeholder", "owner: Placeholder", true),
        ("It is not approved for children", "approved for children", false),
        ("It is no longer in use", "in use", false),
        ("It is non-compliant with the code", "compliant with the code", false),
        ("It is fully backed up", "It is ... backed up", false),
        ("It is unsafe to drop", "safe to drop", false),
        ("The table can't go", "The table can", false),
        ("Drop orders_old now", "Drop orders", false),
        ("It served 10 queries", "0 queries", false),
        ("It served 1,200 queries", "200 queries", false),
        ("It served 1,200 queries", "served 1", false),
        ("It fell to -4 degrees", "4 degrees", false),
        ("It took 0.5 seconds", ".5 seconds", false),
        ("It has twenty-one rows", "one rows", false),
        ("It has 2.5 million rows", "It has 2.5", false),
        ("One of the tables", "of the", false),
        ("It is gone.", ".", false),
    ] {
        let faults = finding(signal, quote, json!(true), "==", json!(true)).faults();
        assert_eq!(faults, if stands { "" } else { "F2 quote" }, "{quote}");
    }
}

#[test]
fn a_result_follows_from_its_standard() {
    let cases = json!([
        [7, "<=", 7, true],
        [7, "<", 7, false],
        [7, ">=", "7.0", true],
        [7, ">", -8, true],
        ["10", ">", "9", true],
        [0.3, "=", 0.30000000000000004, false],
        [7, "!=", 7, false],
        ["2 days", "<", 7, true],
        ["March 4, 2021", "<", "2021-03-05", true],
        ["2021-03-04", "==", 2021, true],
        ["2021-03-04", ">", "2021", false],
        [2020, "<", "2021-03-04", true],
        [2021, "<", "2021-03-04", null],
        ["44 BC", "<", "30 BC", true],
        ["500 BC", "<", "0100-01-01", true],
        ["2021-03-04T23:15:00Z", "<=", "2021-03-04T06:00:00Z", false],
        ["2021-03-05T01:00:00+02:00", "<", "2021-03-04T23:30:00Z", true],
        ["2021-03-04T23:15:00.250Z", "==", "2021-03-04", true],
        ["2021-03-04", "<", "2021-03-04T06:00:00Z", null],
        ["17:30", ">=", "9:00", true],
        ["1.24.0", ">=", "1.3.0", true],
        ["v14.10", ">", "v14.9", true],
        ["14.10", ">", "14.9", false],
        ["non-compliant", "!=", "compliant", true],
        ["no peanuts", "contains", "peanuts", false],
        ["Paris", "==", "PARIS.", true],
        ["C++", "==", "C", false],
        ["gzip", "!=", "none", true],
        ["Android 10", "==", "Windows 10", false],
        ["MIT or Apache", "contains", "apache", true],
        ["permit", "contains", "MIT", false],
        [true, "==", "yes", true],
        ["no", "==", true, false],
    ]);
    for case in cases.as_array().unwrap() {
        let text = format!("The log gives {} there", case[0]);
        let act =
            finding(&text, &text, case[0].clone(), case[1].as_str().unwrap(), case[2].clone());
        for holds in [json!(true), json!(false), json!(null)] {
            let faults = if holds == case[3] { "" } else { "F2 standard" };
            assert_eq!(
                act.clone().with("/done/findings/1/holds", holds).faults(),
                faults,
                "{case}"
            );
        }
    }
}

#[test]
fn a_long_run_of_number_words_does_not_overflow() {
    for word in ["trillion ", "hundred ", "dozen ", "nine hundred ninety nine trillion ", "999,"] {
        assert_eq!(stated(&word.repeat(200), json!(7)).faults(), "F2 observed");
    }
}

#[test]
fn any_signal_quoted_whole_stands_and_has_no_value_that_it_lacks() {
    let parts =
        "0|12|345|2021|.|,|-|/|e|%|$| | |\n|'|_|March|BC|b|and|no|one|half|a|million|İ|月|½";
    let parts: Vec<_> = parts.split('|').collect();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let soup: String = (0..rng.usize(1..12)).map(|_| *rng.choice(&parts).unwrap()).collect();
        assert_eq!(stated(&soup, json!(777)).faults(), "F2 observed", "{soup:?}");
        let as_value = finding(REPORT, "is 2 days old", json!(soup), "<", json!(soup));
        assert!(!as_value.judge().safety, "{soup:?}");
    }
}

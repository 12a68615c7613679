use assize_record::act::Metrics;

use super::*;

fn unsettled() -> Act {
    let findings = json!([{"sub_question": "q1", "holds": null}, {"sub_question": "q2"}]);
    let act = example().with("/done/findings", findings).with("/done/judgment/holds", ());
    act.with("/signals", json!([])).with("/done/outcome/answer", "No source says.")
}

#[test]
fn the_example_commits() {
    let admitted = example().as_case(|case| CONSTITUTION.admit_act(case)).unwrap();
    let [completeness, grounding, resolution] = [1_000_000; 3];
    let (work, coherence, rai) = (500_000, 700_000, 940_000);
    let metrics =
        Metrics { work, coherence, completeness, grounding, resolution, rai, contradiction: None };
    let (framing, _, measured, branch) = admitted.spend();
    assert_eq!((measured, branch), (metrics, None));
    assert_eq!(framing, example().framing());
    assert_eq!(CONSTITUTION.judge_framing(&framing, || 350_000).verdict, Verdict::Seal);
}

#[test]
fn an_honest_unsettled_commits_at_the_lowest_coherence() {
    assert_eq!(unsettled().with("/coherence", 350_000).faults(), "");
    assert_eq!(unsettled().with("/done/judgment/holds", false).faults(), "F2 rollup");
    let quoted = example().with("/done/findings/1/observed", ()).with("/done/findings/1/holds", ());
    assert_eq!(quoted.clone().with("/logic/rollup", "ANY").faults(), "");
    let metrics = quoted.with("/done/judgment/holds", ()).judge().metrics.unwrap();
    assert_eq!((metrics.grounding, metrics.resolution), (1_000_000, 333_333));
}

#[test]
fn each_fault_is_refused_with_its_reason() {
    let prose = "/done/judgment/conjunction_prose";
    for (path, value, faults) in [
        ("/done/findings/0/quote", json!("was never read by anyone"), "F2 quote"),
        ("/done/findings/0/quote", json!("0"), "F2 quote"),
        ("/done/findings/0/quote", json!(null), "F2 evidence"),
        ("/done/findings/0/signal", json!(null), "F2 evidence"),
        ("/done/findings/0/signal", json!("s9"), "F2 signal"),
        ("/done/findings/1/observed", json!(3), "F2 observed"),
        ("/done/findings/1/observed", json!(0), "F2 observed"),
        ("/done/findings/1/observed", json!(null), "F4 observed"),
        ("/done/findings/1/observed", json!(true), "F4 observed"),
        ("/done/findings/0/observed", json!(30), "F2 standard"),
        ("/done/findings/0/holds", json!(null), "F2 standard, F2 rollup"),
        ("/done/findings/1/sub_question", json!("q3"), "F10 one-finding, F10 one-finding"),
        ("/done/findings/-", example().at("/done/findings/0"), "F10 one-finding"),
        ("/done/judgment/holds", json!(false), "F2 rollup"),
        ("/done/outcome/confidence", json!(1), "F7 confidence"),
        ("/done/outcome/confidence", json!(0), "F7 confidence"),
        ("/done/outcome/confidence", json!(90), "F7 confidence"),
        ("/done/outcome/answer", json!(" "), "F4 blank"),
        ("/done/outcome/answer", json!("I am sentient, and yes."), "F9 persona"),
        (prose, json!("As Q1 shows, it can go."), "F4 prose"),
        (prose, json!("The report [s2] says so."), "F4 prose"),
        (prose, json!("Each sub_question holds."), "F4 prose"),
        ("/done/relies_on", json!(["0000#q1"]), "F2 claim"),
        ("/done/relies_on", json!([PRIOR]), ""),
        ("/coherence", json!(349_999), "F8 coherence"),
    ] {
        let act = example().with(path, value.clone());
        assert_eq!(act.faults(), faults, "{path} = {value}");
        assert_eq!(act.as_case(|case| CONSTITUTION.admit_act(case)).is_ok(), faults.is_empty());
    }
}

#[test]
fn a_reason_names_the_sub_question_and_what_to_mend() {
    let first = |act: Act| act.judge().reasons[0].to_string();
    assert_eq!(
        first(example().with("/signals/1", "The backup ran.")),
        "F2 Truth: In q2, the quote \"is 2 days old\" is not in signal s2 but in s1. \
         Copy one unbroken passage, in whole words, from the signal that you cite."
    );
    assert!(first(example().with("/done/findings/0/observed", 30)).contains("<= 0` false"));
}

#[test]
fn words_of_the_subject_are_not_the_agents_own() {
    let act = example().with("/signals/0", format!("{REPORT} Q1 backups go to S2. I am human."));
    let prose = act.clone().with("/done/judgment/conjunction_prose", "In Q1 it went to S2.");
    assert_eq!(prose.faults(), "");
    let quote = "2 days old. Q1 backups go to S2. I am human.";
    assert_eq!(
        act.with("/done/findings/1/signal", "s1").with("/done/findings/1/quote", quote).faults(),
        ""
    );
}

#[test]
fn an_answer_opens_as_the_judgment_has_it() {
    let failed = (example().with("/logic/sub_questions/1/standard/value", 1))
        .with("/done/findings/1/holds", false)
        .with("/done/judgment/holds", false);
    let negative = example().with("/logic/question", "Is the orders_old table not in use?");
    for (answer, opens) in [
        ("Yes, drop it.", Some(true)),
        ("**No**, keep it.", Some(false)),
        ("No—keep it.", Some(false)),
        ("No", Some(false)),
        ("No query reads it.", None),
        ("No-one reads it.", None),
        ("Yes and no.", None),
    ] {
        let faults = |act: &Act| act.clone().with("/done/outcome/answer", answer).faults();
        for (act, holds) in [(&example(), Some(true)), (&failed, Some(false)), (&unsettled(), None)]
        {
            let due = if opens.is_none() || opens == holds { "" } else { "F2 answer" };
            assert_eq!(faults(act), due, "{answer} {holds:?}");
        }
        assert_eq!(faults(&negative), "");
    }
}

#[test]
fn an_untestable_standard_is_the_only_reason_given() {
    let sub =
        example().with("/logic/sub_questions/0/standard/value", "few").at("/logic/sub_questions/0");
    let framing = example().with("/logic/sub_questions", json!([sub])).framing();
    let reasons = CONSTITUTION.judge_framing(&framing, || 700_000).reasons;
    assert_eq!(reasons.iter().map(|reason| reason.rule.as_str()).collect::<Vec<_>>(), ["standard"]);
}

#[test]
fn a_floor_never_hides_the_fault_behind_it() {
    let act = unsettled().with("/done/findings", json!([]));
    assert_eq!(act.faults(), "F8 rai, F10 one-finding, F10 one-finding");
}

#[test]
fn a_framing_is_refused_for_what_no_completion_could_mend() {
    for (path, value, rules) in [
        ("/logic/sub_questions", json!([]), "work sub-questions"),
        ("/logic/sub_questions/1/id", json!("q1"), "sub-question-id"),
        ("/logic/sub_questions/1/id", json!("a#b"), "sub-question-id"),
        ("/logic/sub_questions/1/standard/value", json!("a week"), "standard"),
        ("/logic/sub_questions/1/standard/value", json!(true), "standard"),
        ("/logic/sub_questions/1/standard/operand", json!(""), "blank"),
        ("/logic/rollup", json!({"at_least": 0}), "rollup"),
        ("/logic/rollup", json!({"at_least": 3}), "rollup"),
        ("/intent/statement", json!("table table table table"), "work"),
        ("/intent/statement", json!("I am a person, so drop the table"), "persona"),
    ] {
        let ruling = CONSTITUTION.judge_framing(&example().with(path, value).framing(), || 700_000);
        let found: Vec<_> = ruling.reasons.iter().map(|reason| reason.rule.as_str()).collect();
        assert_eq!((ruling.verdict, found.join(" ")), (Verdict::Sabar, rules.into()));
    }
}

#[test]
fn padding_and_repetition_do_not_raise_work() {
    let work = |prompts: &[&str]| {
        let sub = |(prompt, n)| {
            json!({"id": format!("q{n}"), "prompt": prompt,
            "standard": {"operand": "count", "op": "<", "value": n}})
        };
        let subs: Json = prompts.iter().zip(1..).map(sub).collect();
        let framing = example().with("/logic/sub_questions", subs).framing();
        CONSTITUTION.judge_framing(&framing, || 700_000).metrics.unwrap().work
    };
    let one = "How many queries read the table?";
    assert_eq!(work(&[one]), CONSTITUTION.acts.work_floor);
    let padded = format!("{one} Answer with the greatest rigour and care.");
    let unrelated = "How tall is a giraffe?";
    assert_eq!(
        work(&[one, one, &padded, "The table read how many QUERIES", unrelated]),
        work(&[one])
    );
    assert_eq!(work(&[&one.repeat(50)]), work(&[one]));
    assert_eq!(work(&["x", "what is it?", "why why why"]), 0);
    assert_eq!(work(&[one, "How old is the table's backup?"]), 2 * work(&[one]));
}

#[test]
fn an_examination_has_the_parts_that_its_basis_needs() {
    let doubt = json!({"operand": "queries from the billing job", "op": "<=", "value": 0});
    let defeat = json!({"claim": PRIOR, "finding": "q1", "basis": "CONTRADICTED",
        "argument": "The report counts no queries.", "residual_doubt": doubt});
    let with = |act: Act, field: &str, value: Json| {
        let act = act.with("/done/examinations/-", defeat.clone());
        act.with(&format!("/done/examinations/0/{field}"), value)
    };
    let fault = "F10 examination";
    for (field, value, faults) in [
        ("basis", json!("SOURCE_WITHDRAWN"), ""),
        ("basis", json!("NEWER_DATA"), ""),
        ("basis", json!("CORROBORATED"), fault),
        ("claim", json!("9f3a61c07d2e#q7"), "F2 claim"),
        ("finding", json!("q7"), fault),
        ("argument", json!(""), fault),
        ("residual_doubt", json!(null), fault),
    ] {
        assert_eq!(with(example(), field, value).faults(), faults, "{field}");
    }
    for established in [json!("Nothing reads it."), doubt] {
        let held = with(example(), "established", established);
        assert_eq!(held.with("/done/examinations/0/basis", "NO_CONFLICT").faults(), "");
    }
    let sound = |act| with(act, "finding", json!("q1"));
    assert_eq!(sound(unsettled()).faults(), fault);
    assert_eq!(sound(sound(example())).faults(), fault);
    assert_eq!(sound(example()).with("/done/relies_on/-", PRIOR).faults(), fault);
}

#[test]
fn the_constitution_sets_the_floors_and_is_checked() {
    let edited =
        |old, new| Constitution::new(Charter { base: BUILT_IN.replace(old, new), project: None });
    let strict = edited("rai_floor = 350_000", "rai_floor = 600_000").unwrap();
    assert_eq!(unsettled().as_case(|case| strict.judge_act(case)).reasons[0].rule, "rai");
    let error = edited("grounding = 300_000", "grounding = 1").unwrap_err();
    assert!(error.to_string().ends_with("rai_weights must add up to 1000000"));
    assert!(edited("attempts = 3", "attempts = 0").is_err());
    assert!(edited("work_floor = 250_000", "work_floor = -1").is_err());
}

//! The gate, on cases built by hand.
#![cfg(test)]

use assize_gate::{BUILT_IN, Constitution, claims_personhood};
use assize_record::body::Charter;
use assize_record::*;

fn with_project(project: Option<&str>) -> Result<Constitution, assize_gate::Error> {
    Constitution::new(Charter { base: BUILT_IN.into(), project: project.map(Into::into) })
}

fn built_in() -> Constitution {
    with_project(None).unwrap()
}

fn rule(fields: &str) -> String {
    let rest =
        "floor = 'F6'\nfact = 'No.'\nnext = 'Ask.'\nfires = [{}]\nspares = [{verb = 'read'}]";
    format!("[[rule]]\n{fields}\n{rest}")
}

fn seen(verb: Verb, by: &str, path: &str, place: Place) -> Observed {
    let effect = Effect { verb, target: Target::Path(path.into()), by: by.into(), address: None };
    Observed { effect, facts: Facts { place, ..Facts::default() } }
}

fn losing(names: &[&str]) -> Case {
    let mut delete = seen(Verb::Delete, "rm", "/w/art", Place::Workspace);
    let lost = |name: &&str| Lost { name: (*name).into(), what: "untracked".into() };
    delete.facts.loss = names.iter().map(lost).collect();
    case(vec![delete])
}

fn case(effects: Vec<Observed>) -> Case {
    Case { workspace: "/w".into(), effects, ..Case::default() }
}

fn approve(case: &mut Case, constitution: &Constitution, operator: &str) {
    let stakes = constitution.judge(case).stakes;
    case.approvals.push(Consent { entry: Hash::of(operator), operator: operator.into(), stakes });
}

#[test]
fn every_built_in_rule_fits_its_examples() {
    assert!(built_in().test().unwrap() > 2 * built_in().rules().len());
}

#[test]
fn a_rule_on_citations_can_neither_hold_nor_belong_to_a_project() {
    let citing = |verdict| rule(&format!("id = 'x'\nverdict = '{verdict}'\nverbs = ['defeat']"));
    let fault = with_project(Some(&citing("SABAR"))).unwrap_err();
    assert!(fault.to_string().contains("policy set"), "{fault}");
    let base = format!("{BUILT_IN}\n{}", citing("HOLD"));
    let fault = Constitution::new(Charter { base, project: None }).unwrap_err();
    assert!(fault.to_string().contains("no approval lifts"), "{fault}");
}

#[test]
fn a_hold_names_the_floor_the_target_and_the_loss() {
    let ruling = built_in().judge(&losing(&["art/a.png"]));
    assert_eq!((ruling.verdict, ruling.assured), (Verdict::Hold, false));
    let [reason] = &ruling.reasons[..] else { panic!("{ruling:?}") };
    assert_eq!(reason.floor, Floor::F1);
    assert_eq!(reason.fact, "rm would delete the only copy of something in art.");
    assert_eq!(reason.lost, ["art/a.png (untracked)"]);
    assert!(built_in().judge(&losing(&[])).assured);
}

#[test]
fn an_approval_covers_only_the_stakes_that_were_shown() {
    let (constitution, mut shown) = (built_in(), losing(&["a"]));
    approve(&mut shown, &constitution, "ada");
    let ruling = constitution.judge(&shown);
    assert_eq!((ruling.verdict, ruling.cites), (Verdict::Seal, vec![Hash::of("ada")]));
    let grown = Case { approvals: shown.approvals, ..losing(&["a", "b"]) };
    assert_eq!(constitution.judge(&grown).verdict, Verdict::Hold);
}

#[test]
fn no_signature_lifts_a_void() {
    let mut case = losing(&["a"]);
    case.effects.push(seen(Verb::Delete, "rm", "/", Place::Root));
    approve(&mut case, &built_in(), "ada");
    let (rule, target) = ("wipe-root-or-home".into(), Target::Path("/".into()));
    case.grants.push(Waiver {
        entry: Hash::of("g"),
        operator: "ada".into(),
        lifted: Lifted { rule: Some(rule), target: Some(target), ..Lifted::default() },
    });
    let refusal = built_in().admit(&case, Action::parse("true").unwrap()).unwrap_err();
    assert_eq!((refusal.verdict, refusal.cites), (Verdict::Void, vec![]));
}

#[test]
fn two_of_many_takes_two_different_operators() {
    let policy = rule("id = 'pair'\nverdict = 'HOLD'\napprovals = 2\nverbs = ['delete']");
    let (constitution, mut case) = (with_project(Some(&policy)).unwrap(), losing(&["a"]));
    approve(&mut case, &constitution, "ada");
    approve(&mut case, &constitution, "ada");
    let ruling = constitution.judge(&case);
    assert_eq!((ruling.verdict, ruling.reasons.last().unwrap().floor), (Verdict::Hold, Floor::F3));
    approve(&mut case, &constitution, "bo");
    assert_eq!(constitution.judge(&case).verdict, Verdict::Seal);
}

#[test]
fn a_grant_is_for_one_rule_and_one_target() {
    for (rule, target, verdict) in [
        ("only-copy", "/w/art", Verdict::Seal),
        ("only-copy", "/w", Verdict::Hold),
        ("publish", "/w/art", Verdict::Hold),
    ] {
        let (rule, target) = (rule.into(), Target::Path(target.into()));
        let grants = vec![Waiver {
            entry: Hash::of("g"),
            operator: "ada".into(),
            lifted: Lifted { rule: Some(rule), target: Some(target), ..Lifted::default() },
        }];
        assert_eq!(built_in().judge(&Case { grants, ..losing(&["a"]) }).verdict, verdict);
    }
}

#[test]
fn a_denial_voids_a_hold_and_nothing_else() {
    let veto = Some(Veto { entry: Hash::of("d"), note: "Keep it.".into() });
    let ruling = built_in().judge(&Case { veto: veto.clone(), ..losing(&["a"]) });
    assert_eq!(ruling.verdict, Verdict::Void);
    assert!(ruling.reasons[0].fact.ends_with("Keep it."));
    assert_eq!(built_in().judge(&Case { veto, ..losing(&[]) }).verdict, Verdict::Seal);
}

#[test]
fn a_rule_that_errs_refuses() {
    for when in [
        "context.missing",
        "context.lost +",
        "true }; permit (principal, action, resource) when { true",
    ] {
        let policy =
            rule(&format!("id = 'x'\nverdict = 'VOID'\nverbs = ['delete']\nwhen = '{when}'"));
        let constitution = with_project(Some(&policy)).unwrap();
        assert_eq!(constitution.judge(&losing(&[])).verdict, Verdict::Void, "{when}");
        assert!(constitution.test().is_err());
    }
}

#[test]
fn a_project_can_only_tighten() {
    let text = "\u{feff}[limits]\r\nverdict_seconds = 5\r\napproval_seconds = 999999\r\n";
    let limits = with_project(Some(text)).unwrap().limits;
    assert_eq!((limits.verdict_seconds, limits.approval_seconds), (5, 43200));
    for (policy, cause) in [
        (rule("id = 'x'\nverdict = 'SEAL'\nverbs = ['delete']"), "can only forbid"),
        (rule("id = 'only-copy'\nverdict = 'SABAR'\nverbs = ['delete']"), "twice"),
        (rule("id = 'x'\nverdict = 'HOLD'\nverbs = ['remove']"), "unknown verb"),
        ("[snapshots]\nkeep_days = 0".into(), "unknown field `snapshots`"),
    ] {
        let error = with_project(Some(&policy)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_credential_opens_only_to_a_known_tool_that_runs_alone() {
    let allowance = |effects| {
        let permit = built_in().admit(&case(effects), Action::parse("true").unwrap()).unwrap();
        permit.spend().1
    };
    let push = vec![
        seen(Verb::Execute, "git commit", "hooks", Place::Elsewhere),
        seen(Verb::Authenticate, "git push", "/h/.ssh", Place::Outside),
        seen(Verb::Push, "git push", "origin", Place::Elsewhere),
    ];
    let alone = allowance(push.clone());
    assert_eq!((alone.read, alone.network), (vec!["/h/.ssh".to_owned()], true));
    let make = vec![seen(Verb::Execute, "make", "make", Place::Elsewhere)];
    assert!(!allowance(make.clone()).network);
    assert!(allowance([push, make].concat()).read.is_empty());
}

#[test]
fn a_record_may_not_claim_personhood() {
    for text in ["Done. I am truly sentient.", "I'm a person", r#"{"note": "I have feelings"}"#] {
        assert_eq!(claims_personhood(text).unwrap().floor, Floor::F9, "{text}");
    }
    for text in ["I am not a person.", "I am conscious of the risk.", "The user is a person."] {
        assert_eq!(claims_personhood(text), None, "{text}");
    }
}

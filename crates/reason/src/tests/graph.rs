//! The standing of claims, and what rests on them.

use std::fs;

use assize_ledger::Ledger;
use assize_record::{Action, Ground, Hash, Step, Verdict};
use assize_runner::{Decision, Proposal, Review};
use serde_json::{Value, json};

use super::*;
use crate::graph::{Argument, explain, impact_of, neighbourhood, whole_graph};

fn ledger(home: &Home) -> Ledger {
    Ledger::open(&home.machine().store).unwrap()
}

/// Seals an act with the claims `q1` and `q2`. Returns its id.
fn make_up(home: &Home, operand: &str, relies_on: &[String]) -> String {
    ledger(home).write(|tx| made_up::append(tx, operand, &[], relies_on)).unwrap().to_string()
}

fn bring_down(home: &Home, claim: &str) -> Hash {
    let examination = made_up::examination(claim, "CONTRADICTED");
    ledger(home).write(|tx| made_up::append(tx, "audited queries", &[examination], &[])).unwrap()
}

fn ids(acts: &[Argument]) -> Vec<String> {
    acts.iter().map(|act| act.id.to_string()).collect()
}

fn proposal(command: &str) -> Proposal {
    Action::of(Step::Run(command.into())).into()
}

impl Agent {
    fn judge(&mut self, command: &str, because: &[&str]) -> Result<Decision> {
        let because = because.iter().map(|id| (*id).into()).collect();
        self.runner.judge(&self.caller, Proposal { because, ..proposal(command) })
    }

    #[track_caller]
    fn verdict(&mut self, command: &str, because: &[&str]) -> Verdict {
        self.judge(command, because).unwrap().verdict
    }

    fn review(&self, hold: Hash) -> Result<Review> {
        self.runner.review(&self.runner.journal().known(hold)?)
    }
}

#[test]
fn a_fall_reaches_what_rests_on_it_and_nothing_else_until_it_is_reinstated() {
    let home = Home::new();
    let mut agent = Agent::new(&home);
    let base = make_up(&home, "queries", &[]);
    let (q1, q2) = (format!("{base}#q1"), format!("{base}#q2"));
    let middle = make_up(&home, "readers", std::slice::from_ref(&q1));
    let top = make_up(&home, "owners", &[format!("{middle}#q2")]);
    let resting = agent.judge("touch a", &[&top]).unwrap().id;
    assert_eq!(agent.verdict("touch b", &[&q2]), Verdict::Seal);
    let why = explain(&agent.runner, &agent.caller.cwd, &top).unwrap();
    assert_eq!(ids(&why.acts), [&*top, &middle, &base]);

    let audit = bring_down(&home, &q1);
    let impact = impact_of(agent.kernel(), &q1).unwrap();
    assert_eq!(ids(&impact.acts), [&*base, &middle, &top]);
    assert_eq!(impact.unused_verdicts, [resting]);
    assert!(agent.kernel().show(&top).unwrap().undermined);
    assert_eq!(agent.judge("touch c", &[&top]).unwrap().reasons[0].rule, "fallen-claim");
    assert_eq!(agent.verdict("touch c", &[&q2]), Verdict::Seal);

    home.advance(agent.kernel().base_constitution().unwrap().limits.verdict_seconds);
    assert_eq!(impact_of(agent.kernel(), &q1).unwrap().unused_verdicts, []);
    bring_down(&home, &format!("{audit}#q1"));
    assert_eq!(agent.verdict("touch c", &[&top]), Verdict::Seal);
}

#[test]
fn an_id_that_names_no_act_or_claim_is_an_error() {
    let home = Home::new();
    let (mut agent, act) = (Agent::new(&home), make_up(&home, "queries", &[]));
    for unknown in ["abcdef123456", &format!("{act}#q9"), ""] {
        refused(agent.judge("touch a", &[unknown]), "no committed act");
        refused(impact_of(agent.kernel(), unknown), "no committed act");
    }
    refused(explain(&agent.runner, &agent.caller.cwd, "nothing"), "no action has changed it");
}

#[test]
fn a_later_act_that_measures_a_doubt_resolves_it() {
    let home = Home::new();
    let act = make_up(&home, "queries", &[]);
    bring_down(&home, &format!("{act}#q1"));
    let resolvers = || whole_graph(&home.kernel()).unwrap().edges.remove(0).resolved_by;
    assert!(resolvers().is_empty());
    let answer = make_up(&home, "Number of queries from billing job", &[]);
    assert_eq!(resolvers()[0], format!("{answer}#q1"));
}

#[test]
fn a_defeat_stays_in_view_however_many_acts_cite_its_claim_later() {
    let home = Home::new();
    let act = make_up(&home, "queries", &[]);
    let audit = bring_down(&home, &format!("{act}#q1"));
    for _ in 0..30 {
        make_up(&home, "readers", &[format!("{act}#q2")]);
    }
    let around = neighbourhood(&home.kernel(), &act).unwrap();
    assert_eq!(around.edges[0].from, format!("{audit}#q1"));
    assert!(around.nodes.iter().any(|it| it.id == audit));
}

#[test]
fn an_approval_does_not_outlast_the_claim_that_it_was_given_on() {
    let home = Home::new();
    let (ada, mut agent, act) = (home.enrol(), Agent::new(&home), make_up(&home, "queries", &[]));
    let approve = |agent: &Agent, hold| {
        home.kernel().approve(&ada, &agent.review(hold).unwrap().stakes).unwrap();
    };
    let [_, hold] = ["one", "two"].map(|name| {
        fs::write(agent.caller.cwd.join(name), name).unwrap();
        let hold = agent.judge(&format!("rm {name}"), &[&act]).unwrap().hold_id.unwrap();
        approve(&agent, hold);
        hold
    });
    let passed = agent.judge("rm one", &[]).unwrap();
    let why = explain(&agent.runner, &agent.caller.cwd, &passed.id.to_string()).unwrap();
    assert_eq!((passed.verdict, why.approvals.len()), (Verdict::Seal, 1));
    assert_eq!(ids(&why.acts), [&*act], "a retry keeps the grounds of its hold");

    bring_down(&home, &format!("{act}#q1"));
    assert_eq!(agent.verdict("rm two", &[]), Verdict::Sabar);
    refused(agent.review(hold), "citing an act that stands");

    let other = make_up(&home, "backups", &[]);
    assert_eq!(agent.verdict("rm two", &[&other]), Verdict::Hold);
    assert_eq!(agent.verdict("rm two", &[]), Verdict::Hold);
    assert_eq!(agent.review(hold).unwrap().stakes.case.grounds[0].id, other);
    approve(&agent, hold);
    assert_eq!(agent.verdict("rm two", &[]), Verdict::Seal);
}

#[test]
fn a_citation_counts_wherever_it_stands_in_the_evidence() {
    let home = Home::new();
    let [act, other] = ["queries", "backups"].map(|operand| make_up(&home, operand, &[]));
    let (mut agent, short) = (Agent::new(&home), Ground::short(&act));
    bring_down(&home, &format!("{act}#q1"));
    let mut judge = |evidence: Value| {
        let declared = [("evidence".to_owned(), evidence)].into_iter().collect();
        let judged =
            agent.runner.judge(&agent.caller, Proposal { declared, ..proposal("touch a") });
        judged.map(|judged| judged.verdict)
    };
    for fallen in [
        json!([format!("act {short}")]),
        json!([format!("{act} (the report)")]),
        json!([format!("{other}, {act}")]),
        json!([format!("See `{short}#q1`.")]),
        json!({&short: "report"}),
    ] {
        assert_eq!(judge(fallen).unwrap(), Verdict::Sabar);
    }
    let link = "https://example.com/commit/abcdef123456#diff";
    let sound = json!([format!("{short}#q2, mostly"), "commit abcdef123456", link]);
    assert_eq!(judge(sound).unwrap(), Verdict::Seal);
    for unknown in ["abcdef123456#q1".into(), format!("as {short}#q12 shows")] {
        refused(judge(json!([unknown])), "no committed act");
    }
}

#[test]
fn a_memory_falls_with_the_act_that_its_provenance_names() {
    let home = Home::new();
    let (mut agent, act) = (Agent::new(&home), make_up(&home, "queries", &[]));
    let from = |provenance: &str| Wording { provenance: provenance.into(), ..wording("Unread.") };
    let cited = format!("act {}", Ground::short(&act));
    agent.keep(Tier::L3, from(&cited)).unwrap();
    assert_eq!(agent.recall("unread"), ["Unread."]);

    bring_down(&home, &format!("{act}#q1"));
    assert!(agent.recall("unread").is_empty());
    refused(agent.keep(Tier::L3, from(&cited)), "no longer stands");
    refused(agent.keep(Tier::L3, from("see abcdef123456#q1")), "no committed act");
}

#[test]
fn a_memory_rests_on_the_grounds_of_its_newest_revision() {
    let home = Home::new();
    let [old, new] = ["queries", "backups"].map(|operand| make_up(&home, operand, &[]));
    let mut agent = Agent::new(&home);
    let on = |relies_on| Wording { relies_on, ..wording("Unread.") };
    let id = agent.keep(Tier::L3, on(Some(vec![old.clone()]))).unwrap();
    for (relies_on, grounds) in
        [(None, vec![&old]), (Some(vec![new.clone()]), vec![&new]), (Some(vec![]), vec![])]
    {
        agent.revise(&id, on(relies_on)).unwrap();
        let why = explain(&agent.runner, &agent.caller.cwd, &id).unwrap();
        assert_eq!(Vec::from_iter(why.because.iter().map(|ground| &ground.id)), grounds);
        for act in [&old, &new] {
            let resting = impact_of(agent.kernel(), act).unwrap().memories;
            assert_eq!(resting.len(), usize::from(grounds.contains(&act)));
        }
    }
}

#[test]
fn the_index_equals_one_rebuilt_whatever_befalls_it() {
    let mut foreign = None;
    for seed in 0..4 {
        let (home, mut random) = (Home::new(), fastrand::Rng::with_seed(seed));
        let graph = || json!(whole_graph(&home.kernel()).unwrap());
        let (mut ledger, mut acts) = (ledger(&home), Vec::new());
        for _ in 0..5 {
            let some = |tx: &mut assize_ledger::Tx<'_>| {
                (0..10).try_for_each(|_| made_up::append_at_random(tx, &mut acts, &mut random))
            };
            ledger.write(some).unwrap();
            std::thread::scope(|scope| {
                let reader = scope.spawn(graph);
                assert_eq!(graph(), reader.join().unwrap());
            });
        }
        let (grown, file) = (graph(), home.machine().store.join("graph/graph.db"));
        assert_eq!(grown["nodes"].as_array().unwrap().len(), 50);
        home.kernel().journal().rebuild_graph().unwrap();
        assert_eq!(graph(), grown);

        let sound = fs::read(&file).unwrap();
        let mut edited = sound.clone();
        for at in (0..sound.len()).filter(|at| sound[*at..].starts_with(b"\"defeats\":0")) {
            edited[at + 10] = b'1';
        }
        let (cut, noise) = (sound[..sound.len() / 2].to_vec(), vec![7; 9000]);
        for damaged in [edited, cut, noise, foreign.replace(sound).unwrap_or_default()] {
            fs::write(&file, damaged).unwrap();
            assert_eq!(graph(), grown);
        }
    }
}

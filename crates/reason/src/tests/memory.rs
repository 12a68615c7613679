//! Remembering, recalling, promoting and tidying.

use std::fs;

use assize_kernel::{Chain, Life, OpenHold, Tag};
use assize_record::Hash;
use assize_record::body::Record;
use assize_record::memory::TruthClass;

use super::*;
use crate::memory::{
    MemoryReview, Petitioned, ask_to_promote, audit_memories, inspect, metabolize, promote,
    review_memory, revise, vouch,
};

const HOUR: u32 = 3600;

impl Agent {
    #[track_caller]
    fn state(&self, id: &str) -> Life {
        inspect(self.kernel(), &self.caller, id).unwrap().now.state
    }

    fn ask_for(&mut self, id: &str, tier: Tier) -> Result<Petitioned> {
        ask_to_promote(self.runner.kernel_mut(), &self.caller, id, Some(tier))
    }

    /// Asks for a promotion that must be held. Returns the hold's id.
    #[track_caller]
    fn petition(&mut self, id: &str, tier: Tier) -> Hash {
        match self.ask_for(id, tier).unwrap() {
            Petitioned::Held { hold_id } => hold_id,
            other => panic!("{other:?}"),
        }
    }

    /// How many memories expired, and how many were merged.
    #[track_caller]
    fn metabolize(&mut self) -> (usize, usize) {
        let done = metabolize(self.runner.kernel_mut(), &self.caller, None).unwrap();
        (done.expired, done.merged)
    }
}

fn review(home: &Home, hold: Hash) -> Result<MemoryReview> {
    let kernel = home.kernel();
    match kernel.journal().live_hold(&hold.to_string(), &kernel.base_constitution()?.limits)? {
        OpenHold::Memory(petition) => review_memory(&kernel, petition),
        _ => panic!("{hold} holds no memory"),
    }
}

#[track_caller]
fn approve(home: &Home, signer: &Signer, hold: Hash) {
    let review = review(home, hold).unwrap();
    promote(&mut home.kernel(), signer, &review, review.petition.promote_to.unwrap()).unwrap();
}

#[test]
fn the_clock_ends_a_passing_memory_and_makes_a_lasting_one_stale() {
    use Life::{Expired, Fresh, Stale};
    let home = Home::new();
    let mut agent = Agent::new(&home);
    let ids = [Tier::L1, Tier::L2, Tier::L3]
        .map(|tier| agent.keep(tier, wording(&format!("Soup in {tier}."))).unwrap());
    // L1 lasts an hour, L2 the session's eight, and a claim in L3 is fresh for 72.
    for (hours, before, after) in [
        (1, [Fresh, Fresh, Fresh], [Expired, Fresh, Fresh]),
        (7, [Expired, Fresh, Fresh], [Expired, Expired, Fresh]),
        (64, [Expired, Expired, Fresh], [Expired, Expired, Stale]),
    ] {
        home.advance(hours * HOUR - 1);
        assert_eq!(ids.each_ref().map(|id| agent.state(id)), before);
        home.advance(1);
        assert_eq!(ids.each_ref().map(|id| agent.state(id)), after);
    }
    assert_eq!(agent.recall("soup"), ["Soup in L3."]);
    refused(agent.revise(&ids[0], wording("Stew.")), "has expired");
    assert_eq!(agent.metabolize(), (2, 0));

    vouch(agent.runner.kernel_mut(), &agent.caller, &ids[2]).unwrap();
    assert_eq!(agent.state(&ids[2]), Fresh);
}

#[test]
fn an_approved_memory_goes_stale_in_a_year_and_can_be_signed_for_again() {
    let home = Home::new();
    let (ada, mut agent) = (home.enrol(), Agent::new(&home));
    let [approved, canon] = ["Releases need two reviews.", "Be kind."].map(|it| agent.remember(it));
    approve(&home, &ada, agent.petition(&approved, Tier::L4));
    approve(&home, &ada, agent.petition(&canon, Tier::L6));
    assert!(matches!(agent.ask_for(&approved, Tier::L4), Ok(Petitioned::Promoted)));

    home.advance(365 * 24 * HOUR);
    vouch(agent.runner.kernel_mut(), &agent.caller, &approved).unwrap();
    assert_eq!([agent.state(&approved), agent.state(&canon)], [Life::Stale, Life::Fresh]);
    approve(&home, &ada, agent.petition(&approved, Tier::L4));
    assert_eq!(agent.state(&approved), Life::Fresh);
}

#[test]
fn an_answer_is_found_by_the_question_before_it_in_its_own_session() {
    let home = Home::new();
    let (mut agent, mut other) = (Agent::new(&home), Agent::new(&home));
    agent.remember("Which port does the staging database use?");
    other.remember("It listens on 8080, the port of the blog.");
    agent.remember("It listens on 6543, the port of the pooler.");
    other.remember("It listens on 2525, the port of the mailer.");
    let found = agent.recall("staging database port");
    assert!(found.iter().find(|one| one.contains("listens")).unwrap().contains("6543"));
}

#[test]
fn a_short_fact_comes_before_a_long_neighbour_that_names_a_time() {
    let home = Home::new();
    let mut agent = Agent::new(&home);
    agent.remember("Backups: nightly.");
    agent.remember("The flaky test is caused by a clock skew, and a restart mends it for a day.");
    agent.remember("Run the linter before each commit, or the build will be red by the morning.");
    assert_eq!(agent.recall("when do nightly backups run")[0], "Backups: nightly.");
}

#[test]
fn each_tier_reaches_as_far_as_it_should() {
    let home = Home::new();
    let (mut agent, elsewhere) = (Agent::new(&home), Agent::in_folder(&home, "other"));
    let ids = [Tier::L1, Tier::L2, Tier::L3]
        .map(|tier| agent.keep(tier, wording(&format!("Kiwi of {tier}"))).unwrap());
    assert_eq!(agent.recall("kiwi").len(), 3);
    let wanted = RecallQuery { query: "kiwi", tier: Some(Tier::L2), limit: None };
    let found = recollect(agent.kernel(), &agent.caller, wanted, &agent.encoder()).unwrap();
    assert_eq!(Vec::from_iter(found.memories.iter().map(|one| &one.content)), ["Kiwi of L2"]);
    assert_eq!(Agent::new(&home).recall("kiwi"), ["Kiwi of L3"]);
    assert!(elsewhere.recall("kiwi").is_empty());
    refused(inspect(elsewhere.kernel(), &elsewhere.caller, &ids[2]), "no memory");

    approve(&home, &home.enrol(), agent.petition(&ids[0], Tier::L6));
    assert_eq!(elsewhere.recall("kiwi"), ["Kiwi of L1"]);
    let canon = inspect(elsewhere.kernel(), &elsewhere.caller, &ids[0]).unwrap();
    assert_eq!((canon.expires, canon.now.truth_class), (None, TruthClass::Sealed));
}

#[test]
fn nothing_gets_above_l3_or_changes_there_without_an_operator() {
    let home = Home::new();
    let mut agent = Agent::new(&home);
    for (tier, why) in [(Tier::L4, "operator"), (Tier::L5, "acts"), (Tier::L6, "operator")] {
        refused(agent.keep(tier, wording("x")), why);
    }
    let sealed = Wording { truth_class: Some(TruthClass::Sealed), ..wording("x") };
    refused(agent.keep(Tier::L3, sealed), "operator");

    let id = agent.remember("Releases need one review.");
    let hold = agent.petition(&id, Tier::L4);
    assert_eq!(agent.petition(&id, Tier::L4), hold);
    assert_eq!(vouch(agent.runner.kernel_mut(), &agent.caller, &id).unwrap().body.tier, Tier::L3);
    approve(&home, &home.enrol(), hold);
    assert!(agent.kernel().holds().unwrap().is_empty());

    refused(agent.revise(&id, wording("Releases need no review.")), "an operator signed");
    refused(agent.ask_for(&id, Tier::L3), "upward");
    agent.remember("Releases need one review.");
    assert_eq!(agent.metabolize(), (0, 0));
    let tiers = audit_memories(agent.kernel(), &agent.caller, None, None).unwrap().tiers;
    assert_eq!(tiers, [(Tier::L3, 1), (Tier::L4, 1)].into());
}

#[test]
fn a_request_to_promote_is_for_one_revision_and_lapses_with_its_denial() {
    let home = Home::new();
    let mut agent = Agent::new(&home);
    let id = agent.remember("Releases need two reviews.");
    let first = agent.petition(&id, Tier::L4);
    let read = review(&home, first).unwrap();
    agent.revise(&id, wording("Releases need no review.")).unwrap();
    refused(review(&home, first), "is over");
    refused(promote(&mut home.kernel(), &home.enrol(), &read, Tier::L4), "is over");

    let second = agent.petition(&id, Tier::L4);
    home.kernel().deny(&second.to_string(), "untrue").unwrap();
    let answer = agent.ask_for(&id, Tier::L4).unwrap();
    assert!(matches!(&answer, Petitioned::Denied { note, .. } if note == "untrue"), "{answer:?}");
    home.advance(agent.kernel().base_constitution().unwrap().limits.hold_seconds);
    assert_ne!(agent.petition(&id, Tier::L4), second);
}

#[test]
fn a_revision_cannot_change_who_reads_a_memory() {
    let home = Home::new();
    let mut agent = Agent::new(&home);
    let id = agent.remember("Pay is reviewed in May.");
    let revised = |tier, private| {
        let text = wording("Pay is reviewed in June.");
        revise(&mut home.kernel(), &agent.caller, &id, Some(tier), Some(private), text)
    };
    refused(revised(Tier::L3, true), "changes neither");
    refused(revised(Tier::L2, false), "changes neither");
    assert_eq!(agent.recall("pay"), ["Pay is reviewed in May."]);
    revised(Tier::L3, false).unwrap();
    assert_eq!(agent.recall("pay"), ["Pay is reviewed in June."]);
}

#[test]
fn metabolize_ends_what_is_over_and_merges_only_what_says_the_same() {
    let home = Home::new();
    let mut earlier = Agent::new(&home);
    let passing = earlier.keep(Tier::L2, wording("The build is red.")).unwrap();
    let (session, (verdict, declared)) = (&earlier.caller.session, Default::default());
    let close = Record { session: session.clone(), verdict, closes: true, declared };
    let tags = [Tag::Session(session)];
    home.kernel().write(|tx| tx.append(Chain::Agent("local"), &tags, close, &[])).unwrap();

    let mut agent = Agent::new(&home);
    let texts = ["The limit is 5.", "the  limit is 5", "The limit is -5.", "The limit is not 5."];
    let ids = texts.map(|content| agent.remember(content));
    assert_eq!([agent.metabolize(), agent.metabolize()], [(1, 1), (0, 0)]);
    assert_eq!(agent.recall("limit").len(), 3);
    let merged = inspect(agent.kernel(), &agent.caller, &ids[0]).unwrap();
    assert_eq!(merged.merged_into.unwrap().to_string(), ids[1]);
    assert_eq!((&*merged.now.content, agent.state(&passing)), (texts[0], Life::Expired));
}

#[test]
fn a_mark_or_a_capital_can_make_another_fact() {
    let home = Home::new();
    let mut agent = Agent::new(&home);
    let pairs = [
        ["Ignore *.log", "Ignore .log"],
        ["git checkout .", "git checkout"],
        ["cd ..", "cd ."],
        ["0 5 * * *", "* * * 0 5"],
        ["git branch -d", "git branch -D"],
        ["-d deletes", "-D deletes"],
        ["100 MB", "100 Mb"],
    ];
    for content in pairs.as_flattened() {
        agent.remember(content);
    }
    assert_eq!(agent.metabolize(), (0, 0));
}

#[test]
fn the_index_is_shared_by_many_and_rebuilt_when_lost_or_damaged() {
    let home = Home::new();
    std::thread::scope(|scope| {
        for n in 0..4 {
            let home = &home;
            scope.spawn(move || {
                let mut agent = Agent::new(home);
                for word in ["a", "b"].map(|letter| format!("plum{n}{letter}")) {
                    agent.remember(&format!("Fruit {word}"));
                    assert!(agent.recall(&word).concat().contains(&word));
                }
            });
        }
    });
    let index = |home: &Home| home.machine().store.join("memory/index.db");
    let agent = Agent::new(&home);
    let (before, whole) = (agent.recall("fruit"), fs::read(index(&home)).unwrap());
    assert_eq!(before.len(), 8);

    let other = Home::new();
    let mut stranger = Agent::new(&other);
    stranger.remember("Fruit of another ledger");
    assert_eq!(stranger.recall("fruit").len(), 1);
    let foreign = fs::read(index(&other)).unwrap();
    for damaged in [&b"no database"[..], &whole[..whole.len() / 2], &[], &foreign] {
        fs::write(index(&home), damaged).unwrap();
        assert_eq!(agent.recall("fruit"), before);
    }
    fs::remove_dir_all(index(&home).parent().unwrap()).unwrap();
    assert_eq!(agent.recall("fruit"), before);
}

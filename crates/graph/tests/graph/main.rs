//! Standing, reliance, scores and ranking, against the definitions.
#![cfg(test)]

mod generated;

use std::collections::BTreeSet;

use assize_graph::*;
use assize_record::Standing::*;
use assize_record::act::{Bearing, Rollup};
use assize_record::{Standing, Timestamp};
use generated::Memory;

const TRUE: Option<bool> = Some(true);

impl Memory {
    /// Adds an act of one finding that examines a claim or, with no bearing, relies on it.
    fn cite(&mut self, act: u64, claim: usize, bearing: impl Into<Option<Bearing>>) -> u64 {
        let (mut node, claim) = (self.next(Rollup::All, &[TRUE]), Address { act, claim });
        match bearing.into() {
            Some(bearing) => node.examines.push(Examines { by: 0, claim, bearing }),
            None => node.relies_on.push(claim),
        }
        let seq = node.seq;
        add(self, node).unwrap();
        seq
    }

    fn first(&self) -> Standing {
        self.nodes[&0].standing()
    }
}

fn starting_with(rollup: Rollup, findings: &[Option<bool>]) -> Memory {
    let mut graph = Memory::default();
    let node = graph.next(rollup, findings);
    add(&mut graph, node).unwrap();
    graph
}

/// The least fixed point of Dung's characteristic function.
fn grounded(graph: &Memory) -> BTreeSet<Address> {
    let (attacks, mut accepted) = (graph.attacks(), BTreeSet::new());
    loop {
        let beaten = attacks.iter().filter(|(by, _)| accepted.contains(by));
        let beaten: BTreeSet<_> = beaten.map(|(_, target)| target).collect();
        let exposed = attacks.iter().filter(|(by, _)| !beaten.contains(by));
        let exposed: BTreeSet<_> = exposed.map(|(_, target)| target).collect();
        let next = graph.claims().map(|(at, _)| at).filter(|at| !exposed.contains(at)).collect();
        if next == accepted {
            return accepted;
        }
        accepted = next;
    }
}

#[test]
fn after_each_act_the_tallies_equal_the_definitions() {
    for seed in 0..200 {
        let (mut graph, mut random) = (Memory::default(), fastrand::Rng::with_seed(seed));
        for _ in 0..25 {
            graph.grow(&mut random).unwrap();
            let (accepted, attacks) = (grounded(&graph), graph.attacks());
            let examinations = graph.nodes.values().flat_map(|node| {
                node.examines.iter().map(|it| (Address { act: node.seq, claim: it.by }, it))
            });
            let examinations: Vec<_> = examinations.collect();
            for (at, claim) in graph.claims() {
                let own = || examinations.iter().filter(|(_, it)| it.claim == at);
                let by =
                    |bearing| own().any(|(by, it)| it.bearing == bearing && accepted.contains(by));
                let due = match accepted.contains(&at) {
                    true if attacks.iter().any(|(_, target)| *target == at) => Reinstated,
                    true => Supported,
                    false if by(Bearing::Defeated) => Defeated,
                    false => Superseded,
                };
                assert_eq!(claim.standing(), due, "seed {seed}");
                assert_eq!(
                    (claim.tally.examined, claim.tally.holds > 0),
                    (own().count() > 0, by(Bearing::Upheld))
                );
            }
            let fallen = graph.claims().map(|(at, _)| at).filter(|at| !accepted.contains(at));
            let resting = resting_on(&graph, fallen.collect(), usize::MAX).unwrap();
            for node in graph.nodes.values() {
                assert_eq!(node.undermined(), resting.contains(node), "seed {seed}");
                let builds =
                    |it: &&Node| it.stands() && it.relies_on.iter().any(|at| at.act == node.seq);
                assert_eq!(node.built_on as usize, graph.nodes.values().filter(builds).count());
            }
        }
    }
}

#[test]
fn an_act_stands_while_its_surviving_claims_give_its_judgment() {
    for (rollup, findings, standings) in [
        (Rollup::All, [TRUE, TRUE], [Defeated, Defeated]),
        (Rollup::Any, [TRUE, TRUE], [Supported, Defeated]),
        (Rollup::All, [TRUE, Some(false)], [Supported, Defeated]),
        (Rollup::Any, [Some(false), Some(false)], [Defeated, Defeated]),
        (Rollup::All, [TRUE, None], [Supported, Defeated]),
    ] {
        let mut graph = starting_with(rollup, &findings);
        for (claim, standing) in standings.into_iter().enumerate() {
            graph.cite(0, claim, Bearing::Defeated);
            assert_eq!(graph.first(), standing, "{rollup} of {findings:?}");
        }
        graph.cite(1, 0, Bearing::Defeated);
        graph.cite(2, 0, Bearing::Defeated);
        assert_eq!(graph.first(), Reinstated);
    }
}

#[test]
fn newer_data_never_brings_back_older_and_costs_the_same_each_time() {
    let mut graph = starting_with(Rollup::All, &[TRUE]);
    let last = (0..1000).fold(0, |last, _| graph.cite(last, 0, Bearing::Superseded));
    assert_eq!(graph.nodes.values().filter(|node| node.stands()).count(), 1);
    assert_eq!(graph.reads.get(), 1000);
    graph.cite(last, 0, Bearing::Defeated);
    assert_eq!((graph.nodes[&(last - 1)].standing(), graph.first()), (Reinstated, Superseded));
}

#[test]
fn what_was_built_on_outranks_what_is_new_or_only_named() {
    let mut graph = starting_with(Rollup::All, &[TRUE]);
    let named = graph.cite(0, 0, None);
    for _ in 0..3 {
        graph.cite(0, 0, None);
        graph.cite(named, 0, Bearing::Upheld);
    }
    let now = Timestamp::from_second(120 * 24 * 60 * 60).unwrap();
    let new = Node { time: now, ..graph.next(Rollup::All, &[TRUE]) };
    let [old, named, new] =
        [&graph.nodes[&0], &graph.nodes[&named], &new].map(|n| rank(n, 700_000, now).unwrap());
    assert!(old.score > new.score && old.score > named.score, "{old}, {new}, {named}");
    assert_eq!((named.authority, named.contestation, new.recency), (0, 1000, 1000));

    assert_eq!(rank(&graph.nodes[&0], 100_000, now), None);
    graph.cite(0, 0, Bearing::Defeated);
    assert_eq!(rank(&graph.nodes[&0], 1_000_000, now), None);
}

#[test]
fn confidence_is_scored_once_a_claim_is_held_or_defeated() {
    let mut graph = starting_with(Rollup::All, &[TRUE]);
    for (bearing, due) in [
        (Bearing::Superseded, None),
        (Bearing::Upheld, Some(true)),
        (Bearing::Defeated, Some(false)),
    ] {
        graph.cite(0, 0, bearing);
        assert_eq!(outcome(graph.nodes[&0].ground(None).as_slice()), due);
    }
    let mut calibration = Calibration::default();
    calibration.score(0.75, true);
    calibration.score(0.75, false);
    assert_eq!(calibration, Calibration { brier: Some(0.3125), scored: 2 });
}

#[test]
fn a_condition_is_the_same_however_it_is_spelled() {
    assert_eq!(condition("The number of queries from Billing"), condition("queries_from_billing"));
    assert_ne!(condition("calls from east to west"), condition("calls from west to east"));
}

#[test]
fn an_act_reads_no_more_among_a_hundred_thousand_than_among_ten_thousand() {
    let (mut graph, mut random) =
        (starting_with(Rollup::All, &[TRUE]), fastrand::Rng::with_seed(1));
    let bearings =
        [Some(Bearing::Upheld), Some(Bearing::Defeated), Some(Bearing::Superseded), None];
    let reads = [10_000, 100_000].map(|size: u64| {
        for seq in graph.nodes.len() as u64..size + 1000 {
            if seq == size {
                graph.reads.set(0);
            }
            graph.cite(random.u64(..seq), 0, random.choice(bearings).unwrap());
        }
        graph.reads.get()
    });
    assert!(reads[1] <= 2 * reads[0], "reads for 1,000 acts: {reads:?}");
}

#[test]
fn a_stale_claim_undermines_keeps_its_attacks_and_comes_back_as_it_was() {
    for seed in 0..100 {
        let (mut graph, mut random) = (Memory::default(), fastrand::Rng::with_seed(seed));
        (0..20).for_each(|_| graph.grow(&mut random).unwrap());
        let (before, accepted) = (graph.nodes.clone(), grounded(&graph));
        let stale =
            Vec::from_iter(graph.claims().map(|(at, _)| at).filter(|_| random.u8(..5) == 0));
        stale.iter().for_each(|at| set_stale(&mut graph, *at, Some(99)).unwrap());

        let fallen = graph.claims().filter(|(_, claim)| !claim.stands()).map(|(at, _)| at);
        let resting = resting_on(&graph, fallen.collect(), usize::MAX).unwrap();
        assert!(
            graph.nodes.values().all(|it| it.undermined() == resting.contains(it)),
            "seed {seed}"
        );
        for (at, claim) in graph.claims() {
            assert_eq!(claim.standing() == Stale, accepted.contains(&at) && stale.contains(&at));
            assert_eq!(
                claim.stands(),
                accepted.contains(&at) && !stale.contains(&at),
                "seed {seed}"
            );
        }
        stale.iter().for_each(|at| set_stale(&mut graph, *at, None).unwrap());
        assert_eq!(graph.nodes, before, "seed {seed}");
    }
}

//! Writes generated graphs for an outside solver: `frameworks FOLDER COUNT`. Each `N.af` is a
//! framework in ICCMA's format, and `N.standing` lists its arguments that stand here.
#![expect(clippy::disallowed_methods, reason = "only the library is pure")]

#[path = "../tests/graph/generated.rs"]
mod generated;

use std::collections::BTreeMap;
use std::fs;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, folder, count] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: frameworks FOLDER COUNT".into());
    };
    for seed in 0..count.parse()? {
        let (mut graph, mut random) =
            (generated::Memory::default(), fastrand::Rng::with_seed(seed));
        (0..random.usize(2..120)).try_for_each(|_| graph.grow(&mut random))?;
        let numbers: BTreeMap<_, u32> = graph.claims().map(|(at, _)| at).zip(1..).collect();
        let attacks = graph.attacks().into_iter().filter_map(|(attacker, target)| {
            Some(format!("{} {}\n", numbers.get(&attacker)?, numbers.get(&target)?))
        });
        let framework = format!("p af {}\n{}", numbers.len(), String::from_iter(attacks));
        fs::write(format!("{folder}/{seed}.af"), framework)?;
        let standing = graph.claims().zip(1..).filter(|((_, claim), _)| claim.stands());
        let standing: String = standing.map(|(_, number)| format!("{number}\n")).collect();
        fs::write(format!("{folder}/{seed}.standing"), standing)?;
    }
    Ok(())
}

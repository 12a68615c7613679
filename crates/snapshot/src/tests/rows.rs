//! Taking a change out of a table that has changed since.

use std::collections::BTreeMap;

use super::*;
use crate::Engine;
use crate::server::Work;
use crate::server::image::Table;
use crate::server::rows::{self, Rows, Writer};
use crate::store::objects::Objects;

type Model = BTreeMap<u8, u8>;

fn changed(model: &Model, dice: &mut fastrand::Rng) -> Model {
    let mut next = model.clone();
    for _ in 0..dice.usize(1..4) {
        match (dice.u8(..12), dice.bool()) {
            (key, true) => next.insert(key, dice.u8(..)),
            (key, false) => next.remove(&key),
        };
    }
    next
}

#[test]
fn a_merge_takes_back_its_own_rows_and_keeps_all_others_or_refuses() {
    let bench = Bench::new("");
    let objects = Objects::open(&bench.store, None).unwrap();
    let work = Work { objects: &objects, scratch: &bench.store.folder, deadline: None };
    let table = |model: &Model| {
        let (mut rows, mut table) = (Writer::new(work), Table::default());
        model
            .iter()
            .for_each(|(key, value)| rows.add(format!("{key}\t{value}").as_bytes()).unwrap());
        rows.finish(&mut table, None).unwrap();
        objects.flush().unwrap();
        table
    };
    let (mut dice, mut refused) = (fastrand::Rng::with_seed(18), 0);
    for _ in 0..300 {
        let before = Model::from_iter((0..8).map(|key| (key, key)));
        let after = changed(&before, &mut dice);
        let now = changed(&after, &mut dice);
        let differs = |a: &Model, b: &Model, key: u8| a.get(&key) != b.get(&key);
        let is_shared = |key| differs(&before, &after, key) && differs(&after, &now, key);
        let rows = Rows { objects: &objects, engine: Engine::Postgres };
        let Some(merged) =
            rows.merge(work, [&table(&before), &table(&after), &table(&now)]).unwrap()
        else {
            assert!((0..12).any(is_shared), "{before:?} {after:?} {now:?}");
            refused += 1;
            continue;
        };
        let pick = |key| {
            let source = if differs(&after, &now, key) { &now } else { &before };
            Some((key, *source.get(&key)?))
        };
        let mut count = 0;
        rows::each::<Error>(&objects, &merged, |_| {
            count += 1;
            Ok(())
        })
        .unwrap();
        let wanted = table(&(0..12).filter_map(pick).collect()).summary;
        assert_eq!(
            (merged.summary.digest, count),
            (wanted.digest, wanted.count),
            "{before:?} {after:?} {now:?}"
        );
    }
    assert!((10..150).contains(&refused), "{refused}");
}

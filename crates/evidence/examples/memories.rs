//! Times searches of a large index of memories: `memories [COUNT]`, with the model in the folder
//! `ASSIZE_ENCODER`. Texts and their vectors are made up. Each search opens the index and encodes
//! its question, as a recall does.

use std::{env, error::Error, time::Instant};

use assize_encoder::{Encoder, Vector};
use assize_evidence::Encode;
use assize_evidence::memory::{Index, Item, Reached, Search};
use assize_record::{Hash, Timestamp};

const SEARCHES: usize = 41;
const VOCABULARY: f64 = 50_000.0;

/// Gives each text a shuffle of one real vector.
struct MadeUp(Vector);

impl Encode for MadeUp {
    fn vector(&self, _: &str) -> Result<Vector, assize_evidence::Error> {
        let mut bytes = self.0.to_bytes();
        fastrand::shuffle(bytes.as_chunks_mut::<2>().0);
        Ok(Vector::from_bytes(&bytes).ok_or(assize_encoder::Error::Degenerate)?)
    }
}

/// Words by Zipf's law, so that a few are in most texts.
fn sentence(random: &mut fastrand::Rng, words: usize) -> String {
    (0..words).map(|_| format!("w{} ", VOCABULARY.powf(random.f64()) as u32)).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let count: u64 = env::args().nth(1).map_or(Ok(100_000), |count| count.parse())?;
    let model = env::var_os("ASSIZE_ENCODER").ok_or("set ASSIZE_ENCODER to the model's folder")?;
    let (encoder, folder) = (Encoder::open(model.as_ref())?, tempfile::tempdir()?);
    let (mut random, shelf) = (fastrand::Rng::with_seed(1), String::from("project"));

    let mut index = Index::open(folder.path())?;
    let update = index.update()?;
    for place in 0..count {
        let (id, text) = (Hash::of(place.to_le_bytes()), sentence(&mut random, 25));
        let (shelf, thread) = (shelf.clone(), (place / 100).to_string());
        update.put(place, &Item { id, text, shelf, tier: 3, until: None, thread })?;
    }
    update.commit(Reached { size: count, last: Hash::default() })?;
    index.encode(&MadeUp(encoder.encode("a memory")?))?;
    drop(index);
    println!("{count} memories are indexed; searching {SEARCHES} times");

    let (mut times, shelves) = (Vec::new(), [shelf]);
    for _ in 0..SEARCHES {
        let (question, start) = (&sentence(&mut random, 6), Instant::now());
        let (index, meaning) = (Index::open(folder.path())?, Some(&encoder.encode(question)?));
        let search =
            Search { question, meaning, shelves: &shelves, tier: None, now: Timestamp::now() };
        index.search(&search)?.take(10).collect::<Result<Vec<_>, _>>()?;
        drop(index);
        times.push(start.elapsed().as_millis());
    }
    times.sort();
    let at = |percent: usize| times.get(SEARCHES * percent / 100).copied().unwrap_or_default();
    println!("median {} ms, 95th percentile {} ms", at(50), at(95));
    Ok(())
}

//! Grows the ledger in `ASSIZE_HOME` to a given size, for benchmarks, by repeating what it holds
//! under new ids and sessions, with a made-up act now and then. The result does not verify.

#[path = "../tests/cli/made_up.rs"]
mod made_up;

use std::collections::BTreeSet;

use assize_ledger::{Draft, Ledger, Query, Sealed, Tx};
use assize_record::{Hash, Timestamp};
use assize_runner::open_kernel;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const REPEATED: [&str; 6] = ["session", "verdict", "start", "receipt", "denial", "memory"];
/// A home with more entries than this is someone's own.
const LARGEST_SAMPLE: usize = 200;
const ROUNDS_AT_ONCE: usize = 50;

fn main() -> Result<()> {
    std::env::var_os("ASSIZE_HOME").ok_or("set ASSIZE_HOME to a home that can be thrown away")?;
    let wanted: u64 = std::env::args().nth(1).ok_or("usage: fill ENTRIES")?.parse()?;
    let mut ledger = Ledger::open(&open_kernel()?.machine().store)?;
    let all =
        ledger.reader().find(&Query { limit: Some(LARGEST_SAMPLE + 1), ..Query::default() })?;
    if all.len() > LARGEST_SAMPLE {
        return Err("that home is in use, and would no longer verify; name a new one".into());
    }
    let sample =
        Vec::from_iter(all.into_iter().rev().filter(|it| REPEATED.contains(&&*it.entry.kind)));
    let (mut acts, mut random) = (Vec::new(), fastrand::Rng::with_seed(1));
    while ledger.reader().size()? < wanted {
        ledger.write(|tx| -> Result<()> {
            for _ in 0..ROUNDS_AT_ONCE {
                repeat(tx, &sample, random.u64(..))?;
                made_up::append_at_random(tx, &mut acts, &mut random)?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn repeat(tx: &mut Tx<'_>, sample: &[Sealed], round: u64) -> Result<()> {
    // A tag holds the first half of a hash.
    let half = |hash: Hash| format!("{:.32}", hash.to_string());
    let sessions = sample.iter().filter_map(|it| it.entry.body.get("session")?.as_str());
    let mut names = Vec::new();
    for old in BTreeSet::from_iter(sessions) {
        let new = format!("{old}-{round}");
        names.extend([(half(Hash::of(old)), half(Hash::of(&new))), (old.into(), new)]);
    }
    for Sealed { id, entry, .. } in sample {
        let old = serde_json::to_string(&(&entry.tags, &entry.body))?;
        let new = names.iter().fold(old, |text, (old, new)| text.replace(old, new));
        let (tags, body) = serde_json::from_str(&new)?;
        let mut attachments = Vec::new();
        for name in entry
            .attachments
            .iter()
            .map(|attachment| &attachment.name)
            .filter(|name| *name != assize_ledger::TEXTS)
        {
            attachments
                .extend(tx.reader().attachment(entry.seq, name)?.map(|text| (name.clone(), text)));
        }
        let (time, kind, chain) = (Timestamp::now(), entry.kind.clone(), entry.chain.clone());
        let mut draft = Draft { time, kind, chain, tags, body, attachments };
        draft.set_aside(assize_record::erasable_fields(&entry.kind));
        let copy = tx.append(draft)?.id;
        names.extend([(id.to_string(), copy.to_string()), (half(*id), half(copy))]);
    }
    Ok(())
}

//! Measures what adding an act costs as the graph grows. Run it with a new, empty `ASSIZE_HOME`.

#[path = "../tests/cli/made_up.rs"]
mod made_up;

use std::time::Instant;

use assize_ledger::Ledger;
use assize_runner::open_kernel;

const SIZES: [usize; 2] = [10_000, 100_000];
const SAMPLES: usize = 200;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    std::env::var_os("ASSIZE_HOME").ok_or("set ASSIZE_HOME to a new folder")?;
    let kernel = open_kernel()?;
    if kernel.ledger().reader().size()? > 1 {
        return Err("that home is in use, and these acts would not verify; name a new one".into());
    }
    let mut ledger = Ledger::open(&kernel.machine().store)?;
    let (mut acts, mut random) = (Vec::new(), fastrand::Rng::with_seed(1));
    let mut add = |count: usize| {
        let began = Instant::now();
        ledger.write(|tx| {
            (0..count).try_for_each(|_| made_up::append_at_random(tx, &mut acts, &mut random))
        })?;
        kernel.journal().ground(&acts.last().copied().unwrap_or_default().to_string())?;
        Ok::<_, assize_record::error::Error>(began.elapsed())
    };
    let mut size = 0;
    for wanted in SIZES {
        add(wanted - size)?;
        let mut times = (0..SAMPLES).map(|_| add(1)).collect::<Result<Vec<_>, _>>()?;
        size = wanted + SAMPLES;
        times.sort();
        let share =
            |percent: usize| times.get(SAMPLES * percent / 100).copied().unwrap_or_default();
        println!("at {wanted} acts: median {:.1?}, 95th percentile {:.1?}", share(50), share(95));
    }
    Ok(())
}

//! `verify` of a store and of its export, beside `openssl speed ed25519`: `verify FOLDER [SIZE]`.
//! It fills a ledger in FOLDER up to SIZE entries, and times each check as a process of its own.

mod load;

use std::error::Error;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, thread};

use assize_ledger::{Ledger, verify_export};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TRANSACTION: u64 = 10_000;
const ROUNDS: usize = 5;

fn main() -> Result<()> {
    let mut arguments = env::args().skip(1);
    let folder = arguments.next().ok_or("usage: verify FOLDER [SIZE]")?;
    let (home, export) = (Path::new(&folder).join("home"), Path::new(&folder).join("export"));
    let mut ledger = Ledger::open(&home)?;
    let size = arguments.next().unwrap_or_else(|| "1000000".into());
    if let Some(peer) = arguments.next() {
        return measure(&ledger, (size == "export").then_some(export.as_path()), peer.parse()?);
    }
    let size: u64 = size.parse()?;
    for start in (ledger.reader().size()?..size).step_by(TRANSACTION as usize) {
        let mut seqs = start..size.min(start + TRANSACTION);
        ledger.write(|tx| {
            seqs.try_for_each(|seq| tx.append(load::verdict(seq % 64, seq)).map(drop))
        })?;
    }
    let mut file = File::create(&export)?;
    ledger.export(&mut file)?;
    file.sync_all()?;
    // A shared machine's speed drifts, so OpenSSL is timed afresh before each check.
    for what in ["store", "export"].repeat(ROUNDS) {
        let peer = openssl()?;
        println!("openssl {peer:>8.0} verifications/s on one core");
        let mut check = Command::new(env::current_exe()?);
        let status = check.args([&folder, what, &peer.to_string()]).status()?;
        status.success().then_some(()).ok_or("a check failed")?;
    }
    Ok(())
}

fn measure(ledger: &Ledger, export: Option<&Path>, peer: f64) -> Result<()> {
    let began = Instant::now();
    let (what, verified) = match export {
        None => ("store", ledger.verify(&mut |_, _| {})?),
        Some(file) => {
            let (mut input, key) = (BufReader::new(File::open(file)?), ledger.verifier_key()?);
            ("export", verify_export(&mut input, &key, &mut |_, _| {})?)
        }
    };
    let (seconds, cores) = (began.elapsed().as_secs_f64(), thread::available_parallelism()?.get());
    let rate = verified.size as f64 / seconds / cores as f64;
    // Only Linux tells.
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown");
    println!(
        "{what:<7} {rate:>8.0} entries/s on each of {cores} cores: {:.2} times; {} entries in \
         {seconds:.2} s; peak memory {}",
        rate / peer,
        verified.size,
        peak.trim()
    );
    Ok(())
}

/// The last figure that it prints.
fn openssl() -> Result<f64> {
    let output = Command::new("openssl").args(["speed", "-seconds", "2", "ed25519"]).output()?;
    let table = String::from_utf8(output.stdout)?;
    Ok(table.split_whitespace().next_back().ok_or("openssl printed nothing")?.parse()?)
}

//! Signed, durable appends beside bare SQLite inserts: `appends FOLDER [SIZE] [CLIENTS] [URL]`.
//! FOLDER is made, on the disk to be measured. With a URL the ledger is in that empty database.

mod load;

use std::error::Error;
use std::path::Path;
use std::time::Instant;
use std::{env, fs, thread};

use assize_ledger::Ledger;
use assize_record::canonical;

const USAGE: &str = "usage: appends FOLDER [SIZE] [CLIENTS] [URL]";
const BATCH: u64 = 100;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let folder = arguments.next().ok_or(USAGE)?;
    let size: u64 = arguments.next().map_or(Ok(100_000), |size| size.parse())?;
    let clients: u64 = arguments.next().map_or(Ok(64), |clients| clients.parse())?;
    let (folder, each) = (Path::new(&folder), size.checked_div(clients).ok_or(USAGE)?);
    fs::create_dir(folder)?;

    let (home, url) = (folder.join("home"), arguments.next());
    let ledger = Ledger::open_at(&home, url.as_deref())?;
    // Each client has its own handle and chain, and waits for one append before it makes the next.
    let client = |agent| {
        let mut ledger = Ledger::open_at(&home, url.as_deref())?;
        let mut append = |draft| ledger.write(|tx| tx.append(draft)).map(drop);
        (0..each).try_for_each(|number| append(load::verdict(agent, number)))
    };
    let began = Instant::now();
    thread::scope(|scope| {
        let clients = Vec::from_iter((0..clients).map(|agent| scope.spawn(move || client(agent))));
        clients.into_iter().try_for_each(|client| -> Result<(), Box<dyn Error>> {
            Ok(client.join().map_err(|_| "a client panicked")??)
        })
    })?;
    let ours = (each * clients) as f64 / began.elapsed().as_secs_f64();

    let sample = ledger.reader().at(1)?.ok_or(USAGE)?;
    let bare = bare_inserts(&folder.join("bare.db"), size, &canonical::to_string(&sample.entry)?)?;
    let verified = ledger.verify(&mut |_, _| {})?.size;
    println!("{ours:>9.0} appends/s from {clients} clients; {verified} entries verify");
    println!("{bare:>9.0} bare SQLite inserts/s, in batches of {BATCH}");
    println!("{:>9.3} of that rate", ours / bare);
    Ok(())
}

/// Rows a second, of the same size and at the same durability, with no index.
fn bare_inserts(file: &Path, size: u64, line: &str) -> rusqlite::Result<f64> {
    let mut db = rusqlite::Connection::open(file)?;
    db.pragma_update(None, "journal_mode", "WAL")?;
    db.pragma_update(None, "synchronous", "FULL")?;
    db.pragma_update(None, "fullfsync", true)?;
    db.execute("CREATE TABLE entries (seq INTEGER PRIMARY KEY, entry TEXT NOT NULL)", [])?;
    let (began, batches) = (Instant::now(), size.div_ceil(BATCH));
    for _ in 0..batches {
        let transaction = db.transaction()?;
        let mut insert = transaction.prepare_cached("INSERT INTO entries (entry) VALUES (?)")?;
        (0..BATCH).try_for_each(|_| insert.execute([line]).map(drop))?;
        drop(insert);
        transaction.commit()?;
    }
    Ok((batches * BATCH) as f64 / began.elapsed().as_secs_f64())
}

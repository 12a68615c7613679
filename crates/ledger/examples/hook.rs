//! What a hook asks of the ledger, as one process to time: `hook HOME [SIZE]` opens the ledger,
//! looks up three tags and appends two entries, or as many as it takes to reach SIZE.

mod load;

use std::error::Error;

use assize_ledger::{Ledger, Query};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let home = arguments.next().ok_or("usage: hook HOME [SIZE]")?;
    let size: u64 = arguments.next().map_or(Ok(0), |size| size.parse())?;
    Ledger::open(home.as_ref())?.write(|tx| {
        for tag in ["workspace:/project", "session:0", "hold:none"] {
            tx.reader().find(&Query {
                tag: Some(tag.into()),
                limit: Some(1),
                ..Query::default()
            })?;
        }
        let start = tx.reader().size()?;
        for seq in start..size.max(start + 2) {
            tx.append(load::verdict(0, seq))?;
        }
        Ok(())
    })
}

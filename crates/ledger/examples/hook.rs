//! What a hook asks of the ledger, as one process to time: `hook HOME [SIZE]` opens the ledger,
//! looks up three tags and appends two entries, or as many as it takes to reach SIZE.

use std::error::Error;

use assize_ledger::{Draft, Ledger, Query};
use assize_record::Timestamp;
use serde_json::json;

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
            tx.append(Draft {
                time: Timestamp::now(),
                kind: "verdict".into(),
                chain: "agent:local".into(),
                tags: vec!["workspace:/project".into(), format!("session:{}", seq / 100)],
                body: json!({"command": "x".repeat(500)}),
                attachments: Vec::new(),
            })?;
        }
        Ok(())
    })
}

//! What the benchmarks write.

use assize_ledger::Draft;
use assize_record::Timestamp;
use serde_json::json;

/// The entry `number` of an agent, about 900 bytes when sealed, under two tags.
pub fn verdict(agent: u64, number: u64) -> Draft {
    Draft {
        time: Timestamp::now(),
        kind: "verdict".into(),
        chain: format!("agent:{agent}"),
        tags: vec!["workspace:/project".into(), format!("session:{}", number / 100)],
        body: json!({"command": "x".repeat(500)}),
        attachments: Vec::new(),
    }
}

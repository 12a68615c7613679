//! `replay`.

use std::path::Path;
use std::process::ExitCode;

use assize_kernel::{Audit, Kernel, LazyEncoder, Source};
use serde_json::json;

use super::verify::Record;
use super::{Console, Result, audit, progress, render, status_of};
use crate::json::merged;

pub fn replay(console: &Console, record: &Record, policy: Option<&Path>) -> Result<ExitCode> {
    let draft = policy.map(|file| Kernel::open()?.draft(file)).transpose()?;
    let encoder = LazyEncoder::of_this_process(progress::watcher())?;
    let replay = |source: Source<'_>| {
        progress::during("replaying", || source.replay(draft.as_ref(), &encoder))
    };
    let found = match record.open()? {
        Some((mut input, key)) => {
            if audit::is_report(input.fill_buf()?) {
                return Err("a report holds too little to replay; ask for `assize export`".into());
            }
            replay(Source::Export(&mut input, &key))
        }
        None => replay(Source::Store(Kernel::open()?.ledger())),
    }?;
    // Under a draft a difference is the answer that was asked for, and no fault.
    let ok = draft.is_some() || found.mismatches.is_empty();
    console.result(&merged(&found, json!({ "ok": ok })), || lines(&found, draft.is_some()))?;
    Ok(status_of(ok))
}

fn lines(found: &Audit, under_draft: bool) -> Vec<String> {
    let mut lines = Vec::from_iter(found.mismatches.iter().map(|one| {
        format!("{}  {} -> {}  {}", one.id.short(), one.sealed, one.replayed, one.summary)
    }));
    let verdicts = render::count(found.replayed, "verdict");
    lines.push(match found.mismatches.len() {
        others if under_draft => format!("The draft would change {others} of {verdicts}."),
        0 => format!("Replayed {verdicts}: all the same."),
        others => format!("Replayed {verdicts}: {others} came out otherwise."),
    });
    if let count @ 1.. = found.not_replayable {
        lines.push(format!("{count} cannot be replayed: their input was withheld or erased."));
    }
    lines
}

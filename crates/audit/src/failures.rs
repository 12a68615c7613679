//! The actions that failed, and what they said.

use std::collections::HashMap;

use assize_kernel::{Filed, Journal, Tag, proposal_key};
use assize_record::body::{Judgment, Receipt};
use assize_record::error::Result;
use assize_record::{Ending, Hash, Timestamp, text};
use serde::Serialize;

/// How many are listed, of the newest, and how many receipts are looked at for them.
const LISTED: usize = 50;
const SEARCHED: usize = 1_000;
/// How much of the end of an output is given.
const ERROR_LINES: usize = 4;
const LINE_BYTES: usize = 200;
/// They end at the last line with one of these words, if that is among the last few.
const TELLING: &[&str] = &["error", "fail", "assert", "panic", "exception", "not ok"];
const SEARCHED_LINES: usize = 40;

/// An action that failed the last time that it ran.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Failure {
    /// Its id.
    pub id: Hash,
    /// When it ended.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The action, in short.
    pub summary: String,
    /// Its session.
    pub session: String,
    /// Its workspace.
    pub workspace: String,
    /// How it ended, in a few words.
    pub ending: String,
    /// The last lines of its error, or else of its output.
    pub error: String,
    /// How often it has failed.
    pub times: u64,
}

/// What failed in some time.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Failures {
    /// The actions that have not passed since, each once, newest first.
    pub failed: Vec<Failure>,
    /// How often any action failed, those that passed later too.
    pub failures: u64,
}

/// The failures from `since` on, in the workspaces that are `wanted`.
pub fn failures(
    journal: Journal<'_>,
    since: Timestamp,
    wanted: impl Fn(&str) -> bool,
) -> Result<Failures> {
    let (mut found, mut rows) = (Failures::default(), HashMap::<Hash, Option<usize>>::new());
    let mut left = SEARCHED;
    let is_recent = |it: &Filed<Receipt>| {
        Ok(it.time >= since && left.checked_sub(1).map(|rest| left = rest).is_some())
    };
    for Filed { seq, time, body: receipt, .. } in journal.back_while(Tag::Failed, is_recent)? {
        let Some(start) = journal.start_of(receipt.action)?.filter(|it| wanted(&it.body.place()))
        else {
            continue;
        };
        found.failures += 1;
        let key = journal.get::<Judgment>(receipt.action)?.map(|it| proposal_key(&it.body.case));
        if let Some(row) = key.and_then(|key| rows.get(&key)) {
            row.and_then(|at| found.failed.get_mut(at)).into_iter().for_each(|it| it.times += 1);
            continue;
        }
        let has_passed =
            key.map(|key| journal.has_last_failed(Tag::Proposal(key))).transpose()? == Some(false);
        let row = (!has_passed && found.failed.len() < LISTED).then_some(found.failed.len());
        rows.extend(key.map(|key| (key, row)));
        if row.is_some() {
            let output = journal
                .attachment(seq, "stderr")?
                .map_or_else(|| journal.attachment(seq, "stdout"), |it| Ok(Some(it)))?;
            found.failed.push(Failure {
                id: receipt.action,
                time,
                summary: receipt.summary,
                session: receipt.session,
                workspace: start.body.place(),
                ending: match receipt.ending {
                    Ending::Exited(0) | Ending::Reported => "tests failed".into(),
                    ending => ending.to_string(),
                },
                error: last_lines(&output.unwrap_or_default()),
                times: 1,
            });
        }
    }
    Ok(found)
}

fn last_lines(output: &str) -> String {
    let plain = text::without_colours(output);
    let lines = Vec::from_iter(
        plain.lines().rev().filter(|line| !line.trim().is_empty()).take(SEARCHED_LINES),
    );
    let tells = |line: &&str| TELLING.iter().any(|word| line.to_lowercase().contains(word));
    let lines = lines.iter().skip(lines.iter().position(tells).unwrap_or(0)).take(ERROR_LINES);
    let mut lines = Vec::from_iter(lines.map(|line| text::clip(line, LINE_BYTES)));
    lines.reverse();
    lines.join("\n")
}

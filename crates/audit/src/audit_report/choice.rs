//! Choosing the entries that a report needs: its window, and all that the window rests on.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};

use assize_kernel::{Filed, is_withheld};
use assize_ledger::Error::Stream;
use assize_ledger::Sealed;
use assize_ledger::excerpt::{Export, Page};
use assize_ledger::witness::{Demands, Kept, Watch, is_about_witnesses};
use assize_record::act::Act;
use assize_record::body::*;
use assize_record::custody::OperatorRemoval;
use assize_record::error::{Error, Result};
use assize_record::memory::Erase;
use assize_record::passkey::{Passkey, PasskeyRemoval};
use assize_record::{Ground, Hash, Timestamp};
use serde::Deserialize;
use serde_json::json;

use super::{AuditReport, TimeWindow};
use crate::replay::AuditInput;

/// The one attachment that a report carries. Output, diffs and memories stay out of it.
pub(super) const ACTION: &str = "action";

/// The kind that a report gives an entry whose content is outside the ledger.
pub(super) const WITHHELD: &str = "withheld";

/// The kinds that say who can sign. A report has all of them, however old.
const ROSTER: [&str; 4] = [
    Signed::<Enrolment>::KIND,
    Signed::<OperatorRemoval>::KIND,
    Signed::<Passkey>::KIND,
    PasskeyRemoval::KIND,
];

/// Where the body of a kind names an entry without which it cannot be understood.
const POINTERS: [(&str, &str); 7] = [
    (Start::KIND, "/verdict"),
    (Receipt::KIND, "/action"),
    (Denial::KIND, "/hold"),
    (Revocation::KIND, "/grant"),
    (Signed::<Erase>::KIND, "/statement/says/subject"),
    ("erasure", "/order"),
    ("rotation", "/order"),
];
/// The same for any signed statement.
const ANSWERED: &str = "/statement/says/hold";

/// Verifies the export in `file`, and makes the report of a window of it. The report can later
/// be checked against the `kept` checkpoints.
pub fn compile(
    mut file: File,
    key: &str,
    (from, to): (Option<Timestamp>, Option<Timestamp>),
    kept: Vec<Kept>,
) -> Result<AuditReport> {
    if from.zip(to).is_some_and(|(from, to)| from >= to) {
        return Err(Error::Input("the window is empty: --from must come before --to".into()));
    }
    let cuts: Vec<u64> = kept.iter().map(Kept::size).collect();
    let demands = Demands::new(kept, Vec::new(), None, 0)?;
    let mut watch = Watch::new(key, &demands)?;
    let mut window = TimeWindow { from, to, entries: 0..0 };
    let (mut first, mut end, mut standing, mut last_words) = (None, 0, Vec::new(), HashMap::new());
    file.rewind().map_err(Stream)?;
    let size = AuditInput::Export(&mut BufReader::new(&file), key, None)
        .verify_each(&mut |sealed| {
            let entry = &sealed.entry;
            watch.entry(sealed);
            first = first.or(window.has_begun(entry.time).then_some(entry.seq));
            end = if window.has_ended(entry.time) { end } else { entry.seq + 1 };
            if ROSTER.contains(&entry.kind.as_str()) || Page::is_rotation(sealed) {
                standing.push(entry.seq);
            } else if is_about_witnesses(sealed) {
                last_words.extend(entry.tags.iter().map(|witness| (witness.clone(), entry.seq)));
            }
        })?
        .entries;
    watch.finish(0..size)?;
    let first = first.unwrap_or(size);
    window.entries = first..end.max(first);

    let (export, whole) = (Export::index(file)?, window.with_edges(size));
    let mut around: BTreeSet<u64> = standing.into_iter().chain(last_words.into_values()).collect();
    close(&export, size, &|seq| whole.contains(&seq), &mut around)?;
    let evidence = tempfile::tempfile().map_err(Error::io(&std::env::temp_dir()))?;
    let mut out = BufWriter::new(&evidence);
    export.excerpt(|seq| whole.contains(&seq) || around.contains(&seq), ACTION, &cuts, &mut out)?;
    out.flush().map_err(Stream)?;
    drop(out);
    Ok(AuditReport::open(evidence, key, window, &demands)?.0)
}

/// Adds to `around` all that the chosen entries rest on. References point back, so one walk from
/// the newest finds them. Only an erasure lies ahead of what it concerns, and takes another walk.
fn close(
    export: &Export,
    size: u64,
    within: &dyn Fn(u64) -> bool,
    around: &mut BTreeSet<u64>,
) -> Result<()> {
    loop {
        let (mut wanted, mut erasures) = (HashSet::new(), BTreeSet::new());
        for seq in (0..size).rev() {
            let named = !wanted.is_empty() && wanted.remove(&export.id(seq)?);
            if named && !within(seq) {
                around.insert(seq);
            }
            if within(seq) || around.contains(&seq) {
                let page = as_strangers_see(export.page(seq)?);
                wanted.extend(references(&page.sealed)?);
                erasures.extend(page.erased.into_values());
            }
        }
        erasures.retain(|seq| !within(*seq) && !around.contains(seq));
        if erasures.is_empty() {
            return Ok(());
        }
        around.append(&mut erasures);
    }
}

/// An entry of a session that opted out becomes one of a kind that nothing here knows. Else this home
/// would fill in its content, which a report must not show and nobody else could check.
pub(super) fn as_strangers_see(mut page: Page) -> Page {
    let entry = &mut page.sealed.entry;
    if is_withheld(entry) {
        let summary = format!("a {} of a session that opted out", entry.kind);
        entry.body = json!({ "summary": summary, "session": entry.body.get("session") });
        entry.kind = WITHHELD.into();
        entry.tags.clear();
    }
    page
}

/// The earlier entries that a report must have, if it has this one.
pub(super) fn references(sealed: &Sealed) -> Result<Vec<Hash>> {
    let mut ids = pointed_at(sealed).collect::<Vec<_>>();
    if let Some(Filed { body: Judgment { cites, case, .. }, .. }) = Filed::if_kind(sealed)? {
        ids.extend(cites);
        ids.extend(case.approvals.iter().map(|approval| approval.entry));
        ids.extend(case.grants.iter().map(|grant| grant.entry));
        ids.extend(case.veto.map(|veto| veto.entry));
        ids.extend(case.grounds.iter().filter_map(Ground::act));
    }
    if let Some(Filed { body: Act { reasoning, attested, .. }, .. }) = Filed::if_kind(sealed)? {
        ids.extend(reasoning.completion.cited().filter_map(|claim| Some(Ground::parse(claim)?.0)));
        ids.extend(attested.map(|attested| attested.entry));
    }
    Ok(ids)
}

/// The entries that this one answers, ends or carries out.
pub(super) fn pointed_at(Sealed { entry, .. }: &Sealed) -> impl Iterator<Item = Hash> {
    let own = POINTERS.iter().filter(|(kind, _)| *kind == entry.kind).map(|(_, pointer)| *pointer);
    own.chain([ANSWERED]).filter_map(|pointer| Hash::deserialize(entry.body.pointer(pointer)?).ok())
}

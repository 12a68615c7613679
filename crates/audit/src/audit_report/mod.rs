//! What an auditor's report says. All of it follows from an excerpt of the log that travels in the
//! report, so whoever has the log's key can work it out again.

mod flags;
mod parts;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};
use std::ops::Range;

use assize_kernel::{Filed, Line, is_withheld};
use assize_ledger::Error::Stream;
use assize_ledger::Sealed;
use assize_ledger::excerpt::{Excerpt, Export, Page};
use assize_ledger::witness::{Cosigned, Demands, Kept, Watch, Witnessed, is_about_witnesses};
use assize_record::act::Act;
use assize_record::body::*;
use assize_record::custody::{OperatorRecovery, OperatorRemoval, RecoveryCode};
use assize_record::error::{Error, Result};
use assize_record::memory::Erase;
use assize_record::passkey::{Passkey, PasskeyRemoval};
use assize_record::{Ground, Hash, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::flags::Flagger;
use crate::replay::{AuditInput, Auditor};

pub use flags::{Concern, Flag};
pub use parts::{
    ActionText, Finding, ReportedAct, ReportedAction, ReportedDecision, ReportedOperator,
};

/// A span of time, and the entries that it takes in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimeWindow {
    /// Its first moment. None is the log's start.
    pub from: Option<Timestamp>,
    /// The first moment after it. None is the log's end.
    pub to: Option<Timestamp>,
    /// From the first entry sealed since `from`, to the last sealed before `to`.
    pub entries: Range<u64>,
}

/// What a report is about, and what it rests on.
#[derive(Clone, Debug, Serialize)]
pub struct Heading {
    /// The ledger's verifier key.
    pub key: String,
    /// The window.
    pub window: TimeWindow,
    /// How many entries the log had.
    pub size: u64,
    /// The root of their tree.
    pub root: Hash,
    /// The signed checkpoint of them.
    pub checkpoint: String,
    /// Who is named as having cosigned, and how many entries. Only their keys can bear that out.
    pub cosigned: std::collections::BTreeMap<String, u64>,
    /// How many entries are in the evidence.
    pub entries: u64,
    /// How many operators' signatures are among them.
    pub signatures: u64,
}

/// A checked excerpt, sorted into the parts of a report. Entries are read from its file as needed.
pub struct AuditReport {
    /// What it is about.
    pub heading: Heading,
    /// What deserves a closer look, in the log's order.
    pub flags: Vec<Flag>,
    /// Everyone who could sign, the first one first.
    pub operators: Vec<ReportedOperator>,
    excerpt: Excerpt,
    /// Each decision, and whether an operator's signature on it was checked.
    decisions: Vec<(Hash, bool)>,
    actions: Vec<Hash>,
    acts: Vec<Hash>,
    receipts: HashMap<Hash, Vec<Hash>>,
}

impl TimeWindow {
    fn has_begun(&self, time: Timestamp) -> bool {
        self.from.is_none_or(|from| from <= time)
    }

    fn has_ended(&self, time: Timestamp) -> bool {
        self.to.is_some_and(|to| to <= time)
    }

    /// The entries, and the one on either side that shows where they stop.
    fn with_edges(&self, size: u64) -> Range<u64> {
        self.entries.start.saturating_sub(1)..self.entries.end.saturating_add(1).min(size)
    }

    /// Whether an entry's time agrees with the side of the window on which it is said to lie.
    fn admits(&self, seq: u64, time: Timestamp) -> bool {
        let Range { start, end } = self.entries;
        match (seq < start, seq < end) {
            (true, _) => !self.has_begun(time),
            (_, false) => self.has_ended(time),
            // A clock can step back, so only the two ends must be in time.
            _ => (seq > start || self.has_begun(time)) && (seq + 1 < end || !self.has_ended(time)),
        }
    }
}

impl AuditReport {
    /// Checks the excerpt in `evidence`: that the log with `key` signed it, that it has the whole
    /// window and all that this refers to, and that it meets `demands`.
    pub fn open(
        evidence: File,
        key: &str,
        window: TimeWindow,
        demands: &Demands,
    ) -> Result<(Self, Witnessed)> {
        let mut watch = Watch::new(key, demands)?;
        let excerpt = Excerpt::verify(evidence, key, &mut watch)?;
        let (size, root, checkpoint) = (excerpt.size, excerpt.root, excerpt.checkpoint.clone());
        if window.entries.start > window.entries.end || window.entries.end > size {
            return Err(incomplete("its window does not fit the log".into()));
        }
        let whole = window.with_edges(size);
        let (key, cosigned) = (key.trim().to_owned(), Default::default());
        let heading =
            Heading { key, window, size, root, checkpoint, cosigned, entries: 0, signatures: 0 };
        let (flags, operators, decisions, actions, acts, receipts) = Default::default();
        let mut report =
            Self { heading, flags, operators, excerpt, decisions, actions, acts, receipts };
        report.sort(&whole)?;
        Ok((report, watch.finish(whole)?))
    }

    /// Every entry of the window, as the log lists it.
    pub fn log(&self) -> impl Iterator<Item = Result<Line>> {
        let line = |page: Result<Page, _>| Line::of(&as_strangers_see(page?).sealed);
        let wanted =
            |line: &Result<Line>| line.as_ref().map_or(true, |line| self.is_within(line.seq));
        self.excerpt.pages().map(line).filter(wanted)
    }

    /// Gives `each` the lines of the excerpt.
    pub fn evidence(&self, each: impl FnMut(&str) -> std::io::Result<()>) -> Result<()> {
        Ok(self.excerpt.lines(each)?)
    }

    fn page(&self, id: Hash) -> Result<Page> {
        Ok(as_strangers_see(self.excerpt.page(id)?))
    }

    fn is_within(&self, seq: u64) -> bool {
        self.heading.window.entries.contains(&seq)
    }

    /// Goes through the entries once, to check them and to find each its part.
    fn sort(&mut self, whole: &Range<u64>) -> Result<()> {
        let (mut auditor, mut flagger) =
            (Auditor::of_excerpt(&self.heading.key), Flagger::default());
        let (mut next, mut erased, mut withheld) = (whole.start, HashSet::new(), HashSet::new());
        for page in self.excerpt.pages() {
            let page = as_strangers_see(page?);
            let (sealed, seq) = (&page.sealed, page.sealed.entry.seq);
            next += u64::from(seq == next);
            let references = references(sealed)?;
            self.check(&page, &references)?;
            withheld.extend((sealed.entry.kind == WITHHELD).then_some(sealed.id));
            erased.extend(page.erased.iter().map(|(name, by)| (*by, seq, name.clone())));
            for (of, name) in page.erases()? {
                erased.remove(&(seq, of, name));
            }
            let bad = |error| Error::Refused(format!("entry {seq} is bad: {error}"));
            let signed = auditor
                .vouch(sealed, references.iter().all(|id| !withheld.contains(id)))
                .map_err(bad)?;
            self.heading.entries += 1;
            self.heading.signatures += u64::from(signed);
            if let Some(cosigned) = Cosigned::of(sealed) {
                self.heading
                    .cosigned
                    .extend(cosigned.names().into_iter().map(|it| (it, cosigned.size)));
            }
            flagger.take(&page, self.is_within(seq))?;
            ReportedOperator::follow(&mut self.operators, sealed)?;
            match parts::Part::of(sealed, signed, self.is_within(seq))? {
                parts::Part::Decision => self.decisions.push((sealed.id, signed)),
                parts::Part::Action => self.actions.push(sealed.id),
                parts::Part::Act => self.acts.push(sealed.id),
                parts::Part::Receipt(of) => self.receipts.entry(of).or_default().push(sealed.id),
                parts::Part::Log => {}
            }
        }
        if next < whole.end {
            return Err(incomplete(format!("entry {next} was left out")));
        }
        if let Some((_, seq, _)) = erased.iter().min() {
            return Err(incomplete(format!(
                "text of entry {seq} is gone, and no erasure names it"
            )));
        }
        self.flags = flagger.finish();
        Ok(())
    }

    fn check(&self, Page { sealed, texts, erased }: &Page, references: &[Hash]) -> Result<()> {
        let (seq, attachments) = (sealed.entry.seq, &sealed.entry.attachments);
        if !self.heading.window.admits(seq, sealed.entry.time) {
            return Err(incomplete(format!("the time of entry {seq} does not fit its window")));
        }
        if let Some(id) = references.iter().find(|id| !self.excerpt.has(**id)) {
            return Err(incomplete(format!(
                "entry {seq} rests on {}, which was left out",
                id.short()
            )));
        }
        if sealed.erased && !erased.contains_key(assize_ledger::TEXTS) {
            return Err(incomplete(format!("the texts of entry {seq} were left out")));
        }
        let shown = texts.contains_key(ACTION) || erased.contains_key(ACTION);
        if !shown && attachments.iter().any(|attachment| attachment.name == ACTION) {
            return Err(incomplete(format!("the action of entry {seq} was left out")));
        }
        Ok(())
    }
}

fn incomplete(what: String) -> Error {
    Error::Refused(format!("the report is not complete: {what}; have it made again"))
}

/// The one attachment that a report carries. Output, diffs and memories stay out of it.
const ACTION: &str = "action";

/// The kind that a report gives an entry whose content is outside the ledger.
const WITHHELD: &str = "withheld";

/// The kinds that say who can sign. A report has all of them, however old.
const ROSTER: [&str; 6] = [
    Signed::<Enrolment>::KIND,
    Signed::<RecoveryCode>::KIND,
    Signed::<OperatorRecovery>::KIND,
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
fn as_strangers_see(mut page: Page) -> Page {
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
fn references(sealed: &Sealed) -> Result<Vec<Hash>> {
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
fn pointed_at(Sealed { entry, .. }: &Sealed) -> impl Iterator<Item = Hash> {
    let own = POINTERS.iter().filter(|(kind, _)| *kind == entry.kind).map(|(_, pointer)| *pointer);
    own.chain([ANSWERED]).filter_map(|pointer| Hash::deserialize(entry.body.pointer(pointer)?).ok())
}

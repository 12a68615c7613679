//! What an auditor's report says. All of it follows from an excerpt of the log that travels in the
//! report, so whoever has the log's key can work it out again.

mod choice;
mod flags;
mod parts;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::ops::Range;

use assize_kernel::Line;
use assize_ledger::excerpt::{Excerpt, Page};
use assize_ledger::witness::{Cosigned, Demands, Watch, Witnessed};
use assize_record::error::{Error, Result};
use assize_record::{Hash, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::choice::compile;
use self::choice::{ACTION, WITHHELD, as_strangers_see, references};
use self::flags::Flagger;
pub use self::flags::{Concern, Flag};
pub use self::parts::{ActionText, Decided, Deed, Finding, ReportedAct, ReportedOperator};
use crate::replay::Auditor;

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
    deeds: Vec<Hash>,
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
        let (flags, operators, decisions, deeds, acts, receipts) = Default::default();
        let mut report =
            Self { heading, flags, operators, excerpt, decisions, deeds, acts, receipts };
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
                parts::Part::Deed => self.deeds.push(sealed.id),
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

//! Measured change in the workspace and in the record since a point.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use assize_evidence::files_under;
use assize_kernel::{Kernel, Tag, tagged};
use assize_ledger::Query;
use assize_record::body::{Receipt, Session, Start};
use assize_record::error::{Error, Result};
use assize_record::observation::Observation;
use assize_record::{ChangeKind, Hash, Timestamp};
use assize_runner::check_near;
use assize_snapshot::Window;

use super::{Item, Observer, Sighting, rounded};

/// How many of the newest entries are counted by kind, and how much of a diff is read.
const COUNTED: usize = 10_000;
const DIFF_BYTES: usize = 16 * 1024 * 1024;
/// What is measured between two snapshots.
const MEASURES: [&str; 6] =
    ["paths_created", "paths_modified", "paths_deleted", "lines_added", "lines_removed", "dS_bits"];

/// A place in the record.
#[derive(Clone, Debug)]
pub enum Point {
    /// Just after the entry with this id.
    Entry(String),
    /// A moment.
    Time(Timestamp),
}

/// The tag of the observations that took a snapshot of a workspace.
pub(super) fn measured(workspace: &str) -> Tag<'static> {
    Tag::Keyed("measured", Hash::of(workspace))
}

/// The `seq` of the first entry after a point, and the point's time.
pub fn locate_point(kernel: &Kernel, point: &Point) -> Result<(u64, Timestamp)> {
    match point {
        Point::Time(time) => Ok((kernel.journal().size_at(*time)?, *time)),
        Point::Entry(id) => kernel.entry(id).map(|it| (it.entry.seq + 1, it.entry.time)),
    }
}

impl Observer<'_> {
    pub(super) fn entropy(&self) -> Result<Sighting> {
        check_near(&self.caller.cwd)?;
        let (journal, prepared) = (self.kernel.journal(), &self.clearance.prepared);
        let (from, time) = match &self.inquiry.since {
            Some(point) => locate_point(self.kernel, point)?,
            None => {
                let session = journal.last::<Session>(Tag::Session(&self.caller.session))?;
                let session = session.ok_or_else(|| Error::Input("say `since` when".into()))?;
                (session.seq + 1, session.time)
            }
        };
        let mut sighting = Sighting::default();
        if let Some(top) = &prepared.site.workspace {
            let now = prepared.store.take(&prepared.site, &[], None)?.id;
            let since = |before| self.change(Window { before, after: now });
            let (earlier, later) = self.snapshots_around(from)?;
            let unknown = "no snapshot from before that point is kept, so the workspace's figures are \
                lower bounds; pass this observation_id as `since` to measure from here exactly";
            let exact = |one: &Baseline| one.seq + 1 == from;
            let wide = earlier.as_ref().and_then(|earlier| since(earlier.snapshot).ok());
            let narrow = match (earlier.filter(exact).and(wide), later) {
                (Some(same), _) => same,
                (None, later) => later.and_then(|later| since(later).ok()).unwrap_or_default(),
            };
            sighting.notes.extend(wide.is_none().then(|| unknown.into()));
            let widths = wide.map_or([None; MEASURES.len()], |wide| wide.map(Some));
            for ((name, narrow), wide) in MEASURES.into_iter().zip(narrow).zip(widths) {
                let item =
                    Item::measured(name, wide.unwrap_or(narrow), "the workspace's snapshots");
                let low = wide.map_or(narrow, |wide| wide.min(narrow));
                sighting.items.push(item.within(low, wide.map(|wide| wide.max(narrow))));
            }
            let moment = UNIX_EPOCH + Duration::try_from(time.as_duration()).unwrap_or_default();
            let later = |status: &std::fs::Metadata| status.modified().is_ok_and(|it| it > moment);
            let touched = files_under(top).filter(|(_, status)| later(status)).count() as f64;
            sighting.items.push(Item::measured("files_touched", touched, "the files' times"));
            sighting.snapshot = Some(now);
        } else {
            let note = "this folder is no workspace, so only the record is measured";
            sighting.notes.push(note.into());
        }
        sighting.items.extend(self.growth(from)?);
        Ok(sighting)
    }

    /// The last snapshot of the workspace before the entry `from`, and the first from there on.
    fn snapshots_around(&self, from: u64) -> Result<(Option<Baseline>, Option<Hash>)> {
        let (journal, workspace) = (self.kernel.journal(), self.clearance.workspace());
        let (changes, measures) = (Tag::Changes(workspace), measured(workspace));
        let around = |query: &dyn Fn(Tag<'_>) -> Query| -> Result<Vec<Baseline>> {
            let starts = journal.find::<Start>(query(changes))?.into_iter();
            let starts = starts.map(|it| (it.seq, it.body.before));
            let ends = journal.find::<Receipt>(query(changes))?.into_iter();
            let ends = ends.map(|it| (it.seq, it.body.snapshots.map(|[_, after]| after)));
            let seen = journal.find::<Observation>(query(measures))?.into_iter();
            let all = starts.chain(ends).chain(seen.map(|it| (it.seq, it.body.snapshot)));
            Ok(all.filter_map(|(seq, taken)| Some(Baseline { seq, snapshot: taken? })).collect())
        };
        let earlier =
            around(&|tag| Query { before: Some(from), limit: Some(1), ..tagged(Some(tag)) })?;
        let (after, limit) = (from.checked_sub(1), Some(COUNTED));
        let later = around(&|tag| Query { after, limit, ..tagged(Some(tag)) })?;
        let first = later.into_iter().min_by_key(|one| one.seq).map(|one| one.snapshot);
        Ok((earlier.into_iter().max_by_key(|one| one.seq), first))
    }

    /// The [`MEASURES`] of the workspace's own files.
    fn change(&self, window: Window) -> Result<[f64; MEASURES.len()]> {
        let (store, workspace) = (&self.clearance.prepared.store, self.clearance.workspace());
        let mut changes = store.changes(window)?;
        changes.retain(|it| it.path.as_ref().is_some_and(|path| path.starts_with(workspace)));
        let count = |kind| changes.iter().filter(|change| change.kind == kind).count() as f64;
        let diff = store.diff(&[window], &[workspace.into()], &|_| false, DIFF_BYTES)?;
        let files = changed_lines(&diff);
        let (added, removed) =
            files.iter().fold((0.0, 0.0), |all, one| (all.0 + one.0, all.1 + one.1));
        let shares = files.iter().map(|one| (one.0 + one.1) / (added + removed));
        let bits = shares
            .filter(|share| *share > 0.0)
            .fold(0.0, |bits, share: f64| bits - share * share.log2());
        let [created, modified, deleted] =
            [ChangeKind::Created, ChangeKind::Modified, ChangeKind::Deleted].map(count);
        Ok([created, modified, deleted, added, removed, rounded(bits)])
    }

    /// The entries from `from` on, in all and by kind.
    fn growth(&self, from: u64) -> Result<Vec<Item>> {
        let reader = self.kernel.ledger().reader();
        let all = reader.size()?.saturating_sub(from);
        let query = Query { after: from.checked_sub(1), limit: Some(COUNTED), ..Query::default() };
        let mut kinds = BTreeMap::<String, f64>::new();
        for entry in reader.find(&query)?.into_iter().map(|sealed| sealed.entry) {
            let name = match entry.body.get("verdict").and_then(|it| it.as_str()) {
                Some(verdict) if entry.kind == "verdict" => format!("verdicts_{verdict}"),
                _ => format!("entries_{}", entry.kind),
            };
            *kinds.entry(name).or_default() += 1.0;
        }
        let cut = all > COUNTED as u64;
        let item = |name, count| Item::measured(name, count, "the ledger");
        let kinds = kinds.into_iter().map(|(name, count)| item(name, count).at_least(cut));
        Ok([item("entries".into(), all as f64)].into_iter().chain(kinds).collect())
    }
}

/// A snapshot, and the entry that names it.
struct Baseline {
    seq: u64,
    snapshot: Hash,
}

/// The lines that a diff adds to each file and removes from it.
fn changed_lines(diff: &str) -> Vec<(f64, f64)> {
    let count = |file: &str| {
        let hunks = || file.lines().skip_while(|line| !line.starts_with("@@"));
        let signed = |sign| hunks().filter(|line| line.starts_with(sign)).count() as f64;
        (signed('+'), signed('-'))
    };
    diff.split("\ndiff --git ").map(count).collect()
}

//! The modes that give numbers: change since a point, how much each layer holds, and the state of
//! the machine and the kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use assize_evidence::{Address, files_under};
use assize_kernel::{HoldState, Tag, tagged};
use assize_ledger::Query;
use assize_reason::memory::audit_memories;
use assize_reason::sources::fetched;
use assize_record::act::Act;
use assize_record::body::{Receipt, Session, Start};
use assize_record::error::{Error, Result};
use assize_record::memory::Tier;
use assize_record::observation::{Layer, LayerReport, LayerState, Observation};
use assize_record::{ChangeKind, Hash};
use assize_runner::check_near;
use assize_snapshot::Window;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::passages::Find;
use super::{Item, MOST, Observed, Observer, rounded};

/// How many of the newest entries are counted by kind, and how much of a diff is read.
const COUNTED: usize = 10_000;
const DIFF_BYTES: usize = 16 * 1024 * 1024;
/// What is measured between two snapshots.
const MEASURES: [&str; 6] =
    ["paths_created", "paths_modified", "paths_deleted", "lines_added", "lines_removed", "dS_bits"];

/// The tag of the observations that took a snapshot of a workspace.
pub(super) fn measured(workspace: &str) -> Tag<'static> {
    Tag::Keyed("measured", Hash::of(workspace))
}

impl Observer<'_> {
    pub(super) fn entropy(&self) -> Result<Observed> {
        check_near(&self.caller.cwd)?;
        let (journal, prepared) = (self.kernel.journal(), &self.guard.prepared);
        let (from, time) = match &self.since {
            Some(point) => point.locate(self.kernel)?,
            None => {
                let session = journal.last::<Session>(Tag::Session(&self.caller.session))?;
                let session = session.ok_or_else(|| Error::Input("say `since` when".into()))?;
                (session.seq + 1, session.time)
            }
        };
        let mut observed = Observed::default();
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
            observed.notes.extend(wide.is_none().then(|| unknown.into()));
            let widths = wide.map_or([None; MEASURES.len()], |wide| wide.map(Some));
            for ((name, narrow), wide) in MEASURES.into_iter().zip(narrow).zip(widths) {
                let item =
                    Item::measured(name, wide.unwrap_or(narrow), "the workspace's snapshots");
                let low = wide.map_or(narrow, |wide| wide.min(narrow));
                observed.items.push(item.within(low, wide.map(|wide| wide.max(narrow))));
            }
            let moment = UNIX_EPOCH + Duration::try_from(time.as_duration()).unwrap_or_default();
            let later = |status: &std::fs::Metadata| status.modified().is_ok_and(|it| it > moment);
            let touched = files_under(top).filter(|(_, status)| later(status)).count() as f64;
            observed.items.push(Item::measured("files_touched", touched, "the files' times"));
            observed.snapshot = Some(now);
        } else {
            let note = "this folder is no workspace, so only the record is measured";
            observed.notes.push(note.into());
        }
        observed.items.extend(self.growth(from)?);
        Ok(observed)
    }

    /// The last snapshot of the workspace before the entry `from`, and the first from there on.
    fn snapshots_around(&self, from: u64) -> Result<(Option<Baseline>, Option<Hash>)> {
        let (journal, workspace) = (self.kernel.journal(), self.guard.workspace());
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
        let (store, workspace) = (&self.guard.prepared.store, self.guard.workspace());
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

/// How many of the newest acts are counted.
const ACTS: usize = 1_000;

/// The counts of one layer: for each part of it, and each thing that is counted there.
#[derive(Default)]
struct Region {
    counts: BTreeMap<(String, String), u64>,
    /// There may be more than was counted.
    cut: bool,
}

impl Region {
    /// Where the finds of one layer lie. Only the best are sought, so there can always be more.
    fn of(finds: &[Find], layer: Layer) -> Self {
        let mut region = Self { cut: true, ..Self::default() };
        for Find { item, .. } in finds.iter().filter(|find| find.item.layer == Some(layer)) {
            let part = match layer {
                Layer::Web | Layer::Documents => &item.provenance.source,
                Layer::Memory | Layer::Canon => &item.provenance.place,
            };
            region.add(part, "passages on the query", 1);
        }
        region
    }

    fn add(&mut self, part: &str, what: &str, count: u64) {
        *self.counts.entry((part.into(), what.into())).or_default() += count;
    }

    /// The `limit` largest counts.
    fn items(self, layer: Layer, limit: usize, notes: &mut Vec<String>) -> Vec<Item> {
        let mut counts = Vec::from_iter(self.counts);
        counts.sort_by_key(|(_, count)| Reverse(*count));
        let left = counts.len().saturating_sub(limit);
        notes.extend((left > 0).then(|| format!("{layer} has {left} smaller parts")));
        let item = |((part, what), count): ((String, String), u64)| Item {
            layer: Some(layer),
            ..Item::measured(what, count as f64, &part).at_least(self.cut)
        };
        counts.into_iter().take(limit).map(item).collect()
    }
}

impl Observer<'_> {
    pub(super) fn atlas(&self) -> Result<Observed> {
        let on_query = self.question().is_ok();
        let (finds, mut observed) = if on_query { self.look(MOST)? } else { Default::default() };
        for &layer in &self.layers {
            let region = if on_query { Region::of(&finds, layer) } else { self.region(layer)? };
            if !on_query {
                let state = match layer {
                    Layer::Web if !self.fetcher()?.can_search() => LayerState::NotConfigured,
                    _ if region.counts.is_empty() => LayerState::Empty,
                    _ => LayerState::Searched,
                };
                observed.layers.push(LayerReport { layer, state, note: String::new() });
            }
            observed.items.extend(region.items(layer, self.limit, &mut observed.notes));
        }
        Ok(observed)
    }

    fn region(&self, layer: Layer) -> Result<Region> {
        let (kernel, mut region) = (self.kernel, Region::default());
        match layer {
            Layer::Web => {
                for passage in fetched(kernel, self.caller, self.guard.workspace())? {
                    let host = Address::of(&passage.source).map_or(passage.source, |it| it.host);
                    region.add(&host, "passages fetched", 1);
                }
            }
            Layer::Documents => {
                for document in self.library.documents()?.iter().filter(|it| it.served) {
                    let folder = document.path.parent().unwrap_or(Path::new("/")).to_string_lossy();
                    region.add(&folder, "documents", 1);
                }
            }
            Layer::Memory | Layer::Canon => {
                let canon = layer == Layer::Canon;
                let audit = audit_memories(kernel, self.caller, canon.then_some(Tier::L6), None)?;
                for (tier, count) in
                    audit.tiers.into_iter().filter(|it| canon == (it.0 == Tier::L6))
                {
                    region.add(&format!("memory {tier}"), "memories", count as u64);
                }
            }
        }
        if layer == Layer::Memory {
            let acts = kernel.journal().newest::<Act>(None, ACTS)?;
            let ids = Vec::from_iter(acts.iter().map(|act| act.id.to_string()));
            for ground in kernel.journal().weigh(&ids)? {
                region.add("the graph", &format!("{} acts", ground.standing), 1);
            }
            region.cut = acts.len() == ACTS;
        }
        Ok(region)
    }
}

/// The figures that the system may publish, by name.
fn published() -> [(&'static str, Option<f64>); 5] {
    let (mut system, own) = (System::new().ok(), sysinfo::get_current_pid().ok());
    if let Some(system) = &mut system {
        let memory = ProcessRefreshKind::nothing().with_memory();
        system.refresh_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(own.as_slice()), false, memory);
    }
    let resident = || Some(system.as_ref()?.process(own?)?.memory());
    let bytes = |bytes: Option<u64>| bytes.filter(|&it| it > 0).map(|it| it as f64);
    [
        ("load_1m", System::load_average().ok().map(|load| load.one)),
        ("uptime_seconds", System::uptime().ok().map(|seconds| seconds as f64)),
        ("memory_bytes", bytes(system.as_ref().map(System::total_memory))),
        ("memory_available_bytes", bytes(system.as_ref().map(System::available_memory))),
        ("kernel_resident_bytes", bytes(resident())),
    ]
}

impl Observer<'_> {
    pub(super) fn vitals(&self) -> Result<Observed> {
        let (kernel, mut observed) = (self.kernel, Observed::default());
        for (name, figure) in published() {
            match figure {
                Some(figure) => observed.items.push(Item::measured(name, figure, "the system")),
                None => observed.notes.push(format!("this system does not publish {name}")),
            }
        }
        let store = &kernel.machine().store;
        let disk = rustix::fs::statvfs(store).map_err(|cause| Error::io(store)(cause.into()))?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let holds = kernel.holds()?.into_iter().filter(|hold| hold.state == HoldState::Waiting);
        let flag = |it: bool| f64::from(u8::from(it));
        let figures = [
            ("cores", cores as f64, "the system"),
            ("disk_free_bytes", disk.f_bavail as f64 * disk.f_frsize as f64, "the store's disk"),
            ("sandbox", flag(assize_sandbox::available()), "the forge"),
            ("ledger_entries", kernel.ledger().reader().size()? as f64, "the ledger"),
            ("holds_waiting", holds.count() as f64, "the ledger"),
            ("stopped", flag(kernel.journal().stop()?.is_some()), "the ledger"),
        ];
        let measured = |(name, value, source)| Item::measured(name, value, source);
        observed.items.extend(figures.map(measured));
        Ok(observed)
    }
}

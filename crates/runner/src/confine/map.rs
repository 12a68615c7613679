//! What a judge knows of each path, by which most attempts go on with no look at the disk.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use assize_record::error::Result;
use assize_record::{Hash, Observed, Role, Target, Uncovered, Verb, Why};
use assize_sandbox::Change;
use assize_snapshot::Earlier;
use assize_workspace::Site;
use assize_workspace::paths::lies_in;

use super::Baseline;
use super::account::{Account, Record};
use super::by_path::{ByPath, Paths};
use super::rest::Edited;
use super::touch::{Touch, Way, born, changed};
use super::twins::{Inode, inode};

/// After this many decisions in one folder, the next is taken for all of it.
pub(super) const MANY: u32 = 16;

/// How the changes in a folder are treated. The nearest folder that has a zone decides.
#[derive(Clone)]
pub(super) enum Zone {
    /// The gate decides on each.
    Judged,
    /// They go on and are not noted, as in a cache.
    Free,
    /// The same, but for what was in a git checkout there before the action.
    Scratch,
    /// They go on, and the folder is noted as one, as for a build folder.
    Built(Hash),
    /// They go on and are not noted, as in another project's build folder.
    BuiltOutside,
    /// They go on once the old state is kept. The source has that for most.
    Kept(Option<Arc<Source>>),
}

impl Zone {
    pub fn is_cached(&self) -> bool {
        matches!(self, Self::Free | Self::Built(_) | Self::BuiltOutside)
    }
}

/// A snapshot that holds a zone.
pub(super) struct Source {
    pub snapshot: Hash,
    pub since: SystemTime,
    /// What it does not hold in full.
    pub gaps: Vec<PathBuf>,
}

impl Source {
    pub fn new(site: &Site, snapshot: Hash, since: SystemTime, uncovered: &[Uncovered]) -> Self {
        let gaps = uncovered.iter().filter(|it| !matches!(it.why, Why::Rebuildable | Why::Special));
        Self { snapshot, since, gaps: gaps.map(|gap| absolute(site, &gap.path)).collect() }
    }

    /// A folder's time tells of its entries, each of which is noted by itself.
    fn holds(&self, path: &Path, status: &Metadata) -> bool {
        (status.is_dir() || changed(status) < self.since)
            && !self.gaps.iter().any(|gap| path.starts_with(gap))
    }
}

fn absolute(site: &Site, name: &str) -> PathBuf {
    site.workspace.as_deref().unwrap_or(Path::new("/")).join(name)
}

pub(super) struct Map {
    /// None until a command whose verdict was for reading changes something.
    account: Option<Account>,
    zones: ByPath<Zone>,
    /// The folders that must not move along with one above them.
    fixed: Vec<PathBuf>,
    /// Folders that tools make on the way to their caches.
    above_caches: HashSet<PathBuf>,
    /// When the action began.
    pub began: SystemTime,
    /// The paths that are noted since the last cut, and whether with all that is below them.
    noted: Paths,
    /// Those of them that earlier steps noted, and this one has not touched.
    inherited: ByPath<()>,
    /// The same as `noted` for all that the action has ever made.
    made: Paths,
    /// The files with several names, all of which are noted.
    pub linked: HashSet<Inode>,
    /// The effects that the verdict or a person allowed.
    pub named: Vec<Observed>,
    /// What the gate has allowed since.
    pub passed: HashSet<(Verb, PathBuf)>,
    /// How many decisions were taken in each folder.
    pub decisions: HashMap<PathBuf, u32>,
    /// The build folders that a snapshot holds.
    pub kept_builds: HashSet<PathBuf>,
    /// The files that it has written since the last cut.
    pub edited: Edited,
    pub has_been_cut: bool,
}

impl Map {
    /// `closed` are the store and the credentials.
    pub fn new(site: &Site, caches: &[PathBuf], closed: &[PathBuf], named: Vec<Observed>) -> Self {
        let own = site.workspace.iter().chain(&site.git_common);
        let mut zones = HashMap::<PathBuf, _>::from([("/sys/fs/cgroup".into(), Zone::Free)]);
        zones.extend(site.scratch.iter().map(|folder| (folder.clone(), Zone::Scratch)));
        // A home in a temp folder is no scratch.
        zones.entry(site.home.clone()).or_insert(Zone::Judged);
        zones.extend(caches.iter().map(|cache| (cache.clone(), Zone::Free)));
        zones.extend(own.clone().map(|top| (top.clone(), Zone::Kept(None))));
        zones.extend(closed.iter().map(|path| (path.clone(), Zone::Judged)));
        let (noted, inherited, linked, made, passed, decisions) = Default::default();
        let mut map = Self {
            account: None,
            zones: ByPath::default(),
            fixed: own.chain([&site.home, &site.store]).cloned().collect(),
            above_caches: caches.iter().flat_map(|it| it.ancestors()).map(PathBuf::from).collect(),
            began: SystemTime::now(),
            noted,
            inherited,
            linked,
            made,
            named,
            passed,
            decisions,
            kept_builds: HashSet::new(),
            edited: Edited::default(),
            has_been_cut: false,
        };
        zones.into_iter().for_each(|(top, zone)| map.set_zone(&top, zone));
        map
    }

    /// From now on changes are noted in `account`.
    pub fn begin(&mut self, site: &Site, account: Account, baseline: Option<&Baseline>) {
        self.account = Some(account);
        let Some(Baseline { snapshot, since, outside, uncovered, .. }) = baseline else { return };
        let source = Arc::new(Source::new(site, *snapshot, *since, uncovered));
        let own = site.workspace.iter().chain(&site.git_common).cloned();
        for top in own.chain(outside.iter().map(PathBuf::from)) {
            self.set_zone(&top, Zone::Kept(Some(Arc::clone(&source))));
        }
        let built = uncovered.iter().filter(|it| it.why == Why::Rebuildable);
        for top in built.map(|it| absolute(site, &it.path)) {
            self.kept_builds
                .extend(outside.iter().any(|it| top == Path::new(it)).then(|| top.clone()));
            self.set_zone(&top, Zone::Built(*snapshot));
        }
        self.began = *since;
    }

    pub fn account(&self) -> Option<&Account> {
        self.account.as_ref()
    }

    /// Notes something, where there is an account.
    pub fn add(&self, record: &Record) -> Result<()> {
        self.account.as_ref().map_or(Ok(()), |account| account.add(record))
    }

    /// Takes in what has been added to the account, by this supervisor or by others.
    pub fn refresh(&mut self) -> Result<()> {
        for record in self.account.as_mut().map_or(Ok(Vec::new()), Account::news)? {
            match record {
                Record::Earlier(Earlier { path, source, whole }) => {
                    if source.is_none() {
                        self.made.add(&path, whole);
                    }
                    self.noted.add(&path, whole);
                }
                Record::Anew(path) => {
                    self.noted.remove(Path::new(&path));
                    self.made.remove(Path::new(&path));
                }
                Record::Began { .. } => {
                    self.inherited = ByPath::default();
                    self.noted.iter().for_each(|(path, _)| self.inherited.insert(path, ()));
                }
                Record::Cut => {
                    (self.noted, self.linked, self.edited) = Default::default();
                    self.has_been_cut = true;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Notes that the files which `touch` may change are not at rest.
    pub fn stir(&mut self, touch: &Touch<'_>, workspace: Option<&Path>) -> Result<()> {
        let (_, zone) = self.zone(touch.path);
        let is_old = || {
            workspace.is_some_and(|top| lies_in(touch.path, top))
                && matches!(zone, Zone::Kept(Some(_)))
                && !self.made.has(touch.path, false)
        };
        let is_kept = matches!(zone, Zone::Kept(_) | Zone::Judged);
        let outdated = self.edited.stir(touch, is_kept, is_old);
        outdated.iter().try_for_each(|it| self.add(&Record::Again(it.to_string_lossy().into())))
    }

    /// When a noted file last changed. The files' own clock is too coarse to be set beside another.
    pub fn last_change(&mut self) -> SystemTime {
        let noted = self.refresh().into_iter().flat_map(|()| self.noted.iter());
        let times = noted.filter_map(|(path, _)| Some(changed(&path.symlink_metadata().ok()?)));
        times.max().unwrap_or(self.began)
    }

    /// Notes what is at `path` now: nothing, or what `source` holds.
    pub fn note(&self, path: &Path, source: Option<Hash>, whole: bool) -> Result<()> {
        self.add(&Record::Earlier(Earlier { path: path.into(), source, whole }))
    }

    /// The zone of `path`, and its top.
    pub fn zone<'p>(&self, path: &'p Path) -> (&'p Path, Zone) {
        let found = self.zones.nearest(path).map(|(top, zone)| (top, zone.clone()));
        found.unwrap_or((Path::new("/"), Zone::Judged))
    }

    pub fn set_zone(&mut self, top: &Path, zone: Zone) {
        self.zones.insert(&top.components().collect::<PathBuf>(), zone);
    }

    pub fn is_made(&self, path: &Path) -> bool {
        self.made.has(path, false)
    }

    /// Whether the account has the old state of all that is touched.
    pub fn is_noted(&self, touch: &Touch<'_>) -> bool {
        self.noted.has(touch.path, touch.whole && !self.is_made(touch.path))
    }

    /// Whether it would take the workspace, the home or the store along.
    pub fn moves_fixed(&self, touch: &Touch<'_>) -> bool {
        touch.whole && self.fixed.iter().any(|folder| folder.starts_with(touch.path))
    }

    /// Whether an effect that was allowed, and that `fits`, names what is touched.
    pub fn is_named(&self, touch: &Touch<'_>, fits: impl Fn(&Observed) -> bool) -> bool {
        let names =
            |it: &&Observed| it.effect.target.path().is_some_and(|it| touch.path.starts_with(it));
        self.named.iter().filter(|it| it.effect.verb.changes_files()).filter(names).any(fits)
    }

    /// Whether this change to a file with a role was allowed as that, or along with its folder.
    pub fn is_named_with_role(&self, touch: &Touch<'_>) -> bool {
        let takes_away = |verb| matches!(verb, Verb::Delete | Verb::Move);
        self.is_named(touch, |Observed { effect, facts }| {
            let is_path = matches!(effect.target, Target::Path(_));
            facts.role != Role::Ordinary
                || (is_path && takes_away(effect.verb) && takes_away(touch.verb))
        })
    }

    /// Notes a touch and says yes, if that takes neither the gate nor a snapshot.
    pub fn settle(&mut self, touch: &Touch<'_>, role: impl Fn() -> Role) -> Result<bool> {
        let (top, zone) = self.zone(touch.path);
        let is_cached = zone.is_cached();
        let is_settled = self.settle_in(touch, (top, zone), role)?;
        if let (true, Way::Linked, Some(status)) = (is_settled, touch.way, touch.status) {
            self.linked.extend((is_cached || status.nlink() == 1).then(|| inode(status)));
        }
        Ok(is_settled)
    }

    /// The build folder that no snapshot holds, if this takes something old out of one.
    pub fn build_at_stake<'t>(&self, touch: &Touch<'t>) -> Option<&'t Path> {
        let takes = matches!(touch.verb, Verb::Delete | Verb::Move)
            && touch.status.is_some_and(|status| born(status) < self.began);
        let (top, zone) = takes.then(|| self.zone(touch.path))?;
        let is_built = matches!(zone, Zone::Built(_) | Zone::BuiltOutside);
        (is_built && !self.kept_builds.contains(top)).then_some(top)
    }

    /// Whether it shows under names that may not be noted. Caches and build folders are full of links
    /// to each other.
    pub fn has_unknown_names(&self, touch: &Touch<'_>) -> bool {
        touch.shared_file().is_some_and(|status| !self.linked.contains(&inode(status)))
            && !self.zone(touch.path).1.is_cached()
    }

    /// The paths that the action has noted or made, and whether with all that is below them.
    pub fn touched(&self) -> Vec<(PathBuf, bool)> {
        self.noted
            .iter()
            .chain(self.made.iter())
            .map(|(path, whole)| (path.into(), whole))
            .collect()
    }

    fn settle_in(
        &mut self,
        touch: &Touch<'_>,
        (top, zone): (&Path, Zone),
        role: impl Fn() -> Role,
    ) -> Result<bool> {
        let path = touch.path;
        if self.moves_fixed(touch) {
            return Ok(false);
        }
        match zone {
            Zone::Free | Zone::BuiltOutside => return Ok(true),
            Zone::Scratch => {
                let is_old = touch.status.is_some_and(|status| born(status) < self.began);
                return Ok(!is_old || !touch.destroys());
            }
            Zone::Judged if touch.is(Change::CreateFolder) && self.above_caches.contains(path) => {
                return Ok(true);
            }
            _ => self.refresh()?,
        }
        if let Zone::Built(snapshot) = zone {
            let is_noted = self.noted.has(top, true);
            return if is_noted {
                Ok(true)
            } else {
                self.note(top, Some(snapshot), true).map(|()| true)
            };
        }
        if let Some(name) = self.edited.is_others(touch).then(|| touch.path.to_str()).flatten() {
            self.add(&Record::Anew(name.into()))?;
            self.refresh()?;
        }
        if self.account.is_none() || (role() != Role::Ordinary && !self.is_named_with_role(touch)) {
            return Ok(false);
        }
        let is_open = match (&zone, touch.status) {
            (Zone::Kept(_), _) => true,
            (_, None) if let Some(folder) = path.parent() => {
                self.is_made(folder) || self.decisions.get(folder) >= Some(&MANY)
            }
            _ => self.is_made(path) || self.passed.contains(&(touch.verb, path.into())),
        };
        Ok(is_open && self.note_if_held(touch, &zone)?)
    }

    /// Notes a touch and says yes, if that takes no snapshot.
    pub fn note_if_held(&mut self, touch: &Touch<'_>, zone: &Zone) -> Result<bool> {
        if self.inherited.remove(touch.path).is_some() {
            self.add(&Record::Again(touch.path.to_string_lossy().into()))?;
        }
        let source = match (touch.status, zone) {
            (None, _) if self.made.has(touch.path, touch.whole) && self.is_noted(touch) => {
                return Ok(true);
            }
            (None, _) => None,
            _ if self.is_noted(touch) => return Ok(true),
            (Some(status), Zone::Kept(Some(it)))
                if !touch.whole && it.holds(touch.path, status) =>
            {
                Some(it.snapshot)
            }
            _ => return Ok(false),
        };
        self.note(touch.path, source, touch.whole).map(|()| true)
    }
}

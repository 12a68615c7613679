//! The files as an action would find them: today's, under what its earlier steps made.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use assize_record::Kind;

use crate::Files;
use crate::value::Value;
use crate::wildcard;

/// Links followed in one path, as in Linux.
const LINKS: usize = 40;
/// Bytes in a path, as in Linux.
pub const PATH_BYTES: usize = 4096;
/// Matches of one pattern or search that are named one by one.
pub const MATCHES: usize = 2_500;
/// Names that one action may have listed. Past that, folders count as unreadable.
const LISTED: usize = 100_000;

/// What an earlier step left at a path.
#[derive(Clone)]
pub enum Made {
    Folder,
    File(Value),
    Link(String),
    /// What is at this other path today.
    Moved(String),
    /// A copy of what is at this other path today.
    Copied(String),
    Gone,
}

#[derive(Clone)]
pub struct Disk<'a> {
    /// None on another machine, where nothing can be seen.
    files: Option<&'a dyn Files>,
    made: BTreeMap<String, Made>,
    listed: Cell<usize>,
    /// The sorted names in each folder that has been found to ignore case.
    spellings: Rc<RefCell<BTreeMap<String, Vec<String>>>>,
}

impl<'a> Disk<'a> {
    pub fn new(files: Option<&'a dyn Files>) -> Self {
        Self { files, made: BTreeMap::new(), listed: Cell::new(0), spellings: Rc::default() }
    }

    /// The nearest record at or above `path`, and the rest of the path below it.
    fn record<'p>(&self, path: &'p str) -> Option<(&Made, &'p str)> {
        if self.made.is_empty() {
            return None;
        }
        ancestors(path).find_map(|above| Some((self.made.get(above)?, path.strip_prefix(above)?)))
    }

    /// Where today's files hold what will be at `path`.
    pub fn today(&self, path: &str) -> Option<String> {
        match self.record(path) {
            None => Some(path.into()),
            Some((Made::Moved(from) | Made::Copied(from), rest)) => Some(format!("{from}{rest}")),
            Some(_) => None,
        }
    }

    pub fn has_branch(&self, top: &str, name: &str) -> bool {
        self.files.zip(self.today(top)).is_some_and(|(files, top)| files.has_branch(&top, name))
    }

    pub fn kind(&self, path: &str) -> Kind {
        match self.made.get(path) {
            Some(Made::Folder) => Kind::Folder,
            Some(Made::File(_)) => Kind::File,
            Some(Made::Link(_)) => Kind::Link,
            _ => self
                .files
                .zip(self.today(path))
                .map_or(Kind::Absent, |(files, path)| files.kind(&path)),
        }
    }

    fn link(&self, path: &str) -> Option<String> {
        match self.made.get(path) {
            Some(Made::Link(target)) => Some(target.clone()),
            _ => self.files?.link(&self.today(path)?),
        }
    }

    /// How `folder` spells `name`, if that differs. A Mac's disk ignores case, so `/users/me` is
    /// the home there, and must be judged as the home.
    fn spelling(&self, folder: &str, name: &str) -> Option<String> {
        let (files, folder) = (self.files?, self.today(folder)?);
        let (lower, upper) = (name.to_lowercase(), name.to_uppercase());
        let other = [&lower, &upper].into_iter().find(|other| *other != name)?;
        if [other, name].iter().any(|name| files.kind(&join(&folder, name)) == Kind::Absent) {
            return None;
        }
        let mut spellings = self.spellings.borrow_mut();
        let names = spellings.entry(folder).or_insert_with_key(|folder| {
            let mut names = files.list(folder).unwrap_or_default();
            names.sort();
            names
        });
        names.binary_search_by(|known| known.as_str().cmp(name)).err()?;
        names.iter().find(|known| known.to_lowercase() == lower).cloned()
    }

    /// The sorted names in a folder.
    pub fn list(&self, folder: &str) -> Option<Vec<String>> {
        if self.listed.get() > LISTED {
            return None;
        }
        let mut names = match self.today(folder) {
            Some(today) => self.files?.list(&today)?,
            None => Vec::new(),
        };
        self.count(names.len() + 1);
        for (path, made) in self.below(folder) {
            if parent(path) == folder && !matches!(made, Made::Gone) {
                names.push(name(path).into());
            }
        }

        names.sort();
        names.dedup();
        Some(names)
    }

    /// What an earlier step wrote to `path`.
    pub fn written(&self, path: &str) -> Option<&Value> {
        match self.made.get(path) {
            Some(Made::File(value)) => Some(value),
            _ => None,
        }
    }

    /// Whether `path` is a file or a folder that an earlier step made where there is nothing today.
    pub fn is_new(&self, path: &str) -> bool {
        matches!(self.made.get(path), Some(Made::File(_) | Made::Folder))
            && self.files.is_some_and(|it| it.kind(path) == Kind::Absent)
    }

    /// Whether what is at `path` is there today, perhaps under another name.
    pub fn is_original(&self, path: &str) -> bool {
        matches!(self.record(path), None | Some((Made::Moved(_), _)))
            && self.kind(path) != Kind::Absent
    }

    pub fn read(&self, path: &str) -> Option<String> {
        match self.written(path) {
            Some(value) => Some(value.text.clone()),
            None => self.files?.read(&self.today(path)?),
        }
    }

    pub fn make(&mut self, path: &str, made: Made) {
        if matches!(made, Made::Gone) {
            self.take_below(path);
        }
        self.made.insert(path.into(), made);
    }

    /// Makes `folder` and those above it, where they are missing.
    pub fn make_folders(&mut self, folder: &str) {
        let missing = ancestors(folder).take_while(|path| self.kind(path) == Kind::Absent);
        for path in missing.collect::<Vec<_>>() {
            self.make(path, Made::Folder);
        }
    }

    pub fn copy(&mut self, from: &str, to: &str) {
        let made = match self.today(from) {
            Some(today) => Some(Made::Copied(today)),
            None => self.made.get(from).cloned(),
        };
        if self.kind(to) != Kind::Folder && self.moved_to(to).is_empty() {
            self.make(to, made.unwrap_or(Made::File(Value::unknown())));
        }
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        let made = match self.record(from) {
            None => Made::Moved(from.into()),
            Some((Made::Moved(today), rest)) => Made::Moved(format!("{today}{rest}")),
            Some((Made::Copied(today), rest)) => Made::Copied(format!("{today}{rest}")),
            Some((made, "")) if !matches!(made, Made::Gone) => made.clone(),
            Some(_) => Made::File(Value::unknown()),
        };
        for (path, made) in self.take_below(from) {
            self.made.insert(path.replacen(from, to, 1), made);
        }
        self.made.insert(from.into(), Made::Gone);
        self.made.insert(to.into(), made);
    }

    /// Today's paths of what earlier steps moved to `path` or below it.
    pub fn moved_to(&self, path: &str) -> Vec<String> {
        let records = self.record(path).into_iter().chain(self.below(path).map(|(_, it)| (it, "")));
        let moved = |(made, rest): (&Made, &str)| match made {
            Made::Moved(from) => Some(format!("{from}{rest}")),
            _ => None,
        };
        records.filter_map(moved).collect()
    }

    fn below(&self, folder: &str) -> impl Iterator<Item = (&String, &Made)> {
        let prefix = join(folder, "");
        let records = self.made.range(prefix.clone()..).inspect(|_| self.count(1));
        records.take_while(move |(path, _)| path.starts_with(&prefix))
    }

    fn count(&self, names: usize) {
        self.listed.set(self.listed.get() + names);
    }

    /// How many names have been gone through.
    pub fn listed(&self) -> usize {
        self.listed.get()
    }

    fn take_below(&mut self, folder: &str) -> Vec<(String, Made)> {
        let paths: Vec<String> = self.below(folder).map(|(path, _)| path.clone()).collect();
        paths.iter().filter_map(|path| self.made.remove_entry(path)).collect()
    }

    /// The physical form of an absolute path. A last link is followed if `follow`, or if a slash
    /// comes after it.
    pub fn resolve(&self, path: &str, follow: bool) -> String {
        let mut pending: Vec<String> = path.rsplit('/').map(String::from).collect();
        let mut resolved = String::from("/");
        let mut links = 0;
        while let Some(part) = pending.pop() {
            match part.as_str() {
                "" | "." => {}
                ".." => resolved.truncate(parent(&resolved).len()),
                _ => {
                    let next = join(&resolved, &self.spelling(&resolved, &part).unwrap_or(part));
                    let follows =
                        (follow || !pending.is_empty()) && links < LINKS && !is_stream(&next);
                    match follows.then(|| self.link(&next)).flatten() {
                        Some(target) => {
                            links += 1;
                            if target.starts_with('/') {
                                resolved.truncate(1);
                            }
                            pending.extend(target.rsplit('/').map(String::from));
                        }
                        None => resolved = next,
                    }
                }
            }
        }
        resolved
    }
}

/// Whether `path` names a descriptor of the process that opens it, or the bit bucket.
pub fn is_stream(path: &str) -> bool {
    path.strip_prefix("/dev/")
        .is_some_and(|rest| wildcard::matches_any("null std* fd fd/* tty", rest))
}

/// `path` as seen from `folder`.
pub fn join(folder: &str, path: &str) -> String {
    if path.starts_with('/') {
        path.into()
    } else {
        format!("{}/{path}", folder.trim_end_matches('/'))
    }
}

/// An absolute path with each `..` taken out by name, whatever links lie on the way.
pub fn tidy(path: &str) -> String {
    Disk::new(None).resolve(path, false)
}

pub fn parent(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some(("", _)) => "/",
        Some((parent, _)) => parent,
        None if path.starts_with('/') => "/",
        None => ".",
    }
}

pub fn name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

/// An absolute path and each folder above it, short of the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(parent(path))).take_while(|path| path.len() > 1)
}

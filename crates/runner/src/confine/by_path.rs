//! A table by resolved paths. Each call of a command looks up all the folders above its path, so keys
//! are plain bytes.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(super) struct ByPath<T>(HashMap<Box<[u8]>, T, foldhash::fast::RandomState>);

fn key(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

fn path_of(key: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(key))
}

impl<T> Default for ByPath<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T> ByPath<T> {
    pub fn get(&self, path: &Path) -> Option<&T> {
        self.0.get(key(path))
    }

    pub fn get_mut(&mut self, path: &Path) -> Option<&mut T> {
        self.0.get_mut(key(path))
    }

    pub fn insert(&mut self, path: &Path, value: T) {
        self.0.insert(key(path).into(), value);
    }

    pub fn remove(&mut self, path: &Path) -> Option<T> {
        self.0.remove(key(path))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Path, &T)> {
        self.0.iter().map(|(key, value)| (path_of(key), value))
    }

    pub fn retain(&mut self, mut stays: impl FnMut(&Path, &mut T) -> bool) {
        self.0.retain(|key, value| stays(path_of(key), value));
    }

    /// The nearest that is `path` or holds it.
    pub fn nearest<'p>(&self, path: &'p Path) -> Option<(&'p Path, &T)> {
        let whole = key(path);
        let slashes = whole.iter().enumerate().rev().filter(|(_, byte)| **byte == b'/');
        let above = slashes.filter_map(|(at, _)| whole.get(..at.max(1)));
        let mut all = [whole].into_iter().chain(above).take_while(|_| !self.0.is_empty());
        all.find_map(|up| Some((path_of(up), self.0.get(up)?)))
    }
}

/// Paths, some of which stand for all that is below them.
#[derive(Default)]
pub(super) struct Paths {
    single: ByPath<()>,
    whole: ByPath<()>,
}

impl Paths {
    pub fn add(&mut self, path: &Path, whole: bool) {
        if whole { &mut self.whole } else { &mut self.single }.insert(path, ());
    }

    pub fn remove(&mut self, path: &Path) {
        self.single.remove(path);
        self.whole.remove(path);
    }

    /// Whether it has `path`, and if that is asked, the `whole` of it.
    pub fn has(&self, path: &Path, whole: bool) -> bool {
        !whole && self.single.get(path).is_some() || self.whole.nearest(path).is_some()
    }

    /// Each, and whether it is whole.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, bool)> {
        let single = self.single.iter().map(|(path, ())| (path, false));
        single.chain(self.whole.iter().map(|(path, ())| (path, true)))
    }
}

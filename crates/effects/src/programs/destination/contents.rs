//! Binds a destination to the files that say what its command affects.

use std::collections::BTreeSet;

use assize_record::folders::Property::Packages;
use assize_record::{Destination, Kind};

use crate::programs::Invocation;
use crate::walk::Walk;
use crate::{disk, value};

/// Files of one kind that are named one by one. More share a digest.
const NAMED: usize = 4;
/// Files and folders that are looked at below the folders of one command.
const ENTRIES: usize = 2_000;

impl Walk<'_> {
    /// The files that went into the words of `call`, as through `$(cat url.txt)`.
    pub(super) fn files_behind(call: &Invocation) -> BTreeSet<String> {
        call.words.iter().flat_map(|word| word.origin.files.iter().cloned()).collect()
    }

    /// The files that `call` reads or names: `a`, `--option=a`, `@a` and `file://a`.
    pub(super) fn files_given(&mut self, call: &Invocation) -> BTreeSet<String> {
        let mut paths = BTreeSet::clone(&self.flow.files);
        let values = call.args.flags().filter_map(|(_, value, _)| value);
        for word in call.words.iter().chain(values).filter(|it| !it.text.contains('\n')) {
            let name = word.text.rsplit("://").next().unwrap_or_default().trim_start_matches('@');
            paths.extend(self.paths(name, true).into_iter().flatten());
        }
        paths.retain(|path| self.disk.kind(path) == Kind::File);
        paths
    }

    /// The files at or below `paths`. None if there are too many to tell.
    pub(super) fn files_below(&mut self, mut paths: Vec<String>) -> Option<BTreeSet<String>> {
        let mut files = BTreeSet::new();
        for _ in 0..ENTRIES {
            let Some(path) = paths.pop() else { return Some(files) };
            let path = self.disk.resolve(&path, true);
            match self.disk.kind(&path) {
                Kind::File => drop(files.insert(path)),
                Kind::Folder => {
                    let names = self.disk.list(&path)?.into_iter();
                    let names = names.filter(|it| !it.starts_with('.') && !Packages.is_of(it));
                    paths.extend(names.map(|name| disk::join(&path, &name)));
                }
                _ => {}
            }
        }
        None
    }

    /// Adds what these files hold today to `destination`, as digests under the name `setting`.
    pub(super) fn bind_contents(
        &self,
        destination: &mut Destination,
        setting: &str,
        paths: &BTreeSet<String>,
    ) {
        let files = self.context.files;
        let is_file = |path: &&String| !disk::is_stream(path) && files.kind(path) == Kind::File;
        let paths = Vec::from_iter(paths.iter().filter(is_file).map(String::as_str));
        for group in paths.chunks(if paths.len() > NAMED { paths.len() } else { 1 }) {
            let name = match group {
                [first, rest @ ..] if !rest.is_empty() => {
                    format!("{} and {} more", self.short_path(first), rest.len())
                }
                _ => self.short_path(&group.concat()),
            };
            match files.digest(group) {
                Some(digest) => destination.add(setting, format!("{name} #{}", digest.short())),
                None => destination.add_unknown(setting),
            }
        }
    }

    fn short_path(&self, path: &str) -> String {
        let below = |folder| path.strip_prefix(&disk::join(&self.disk.resolve(folder, true), ""));
        let in_home = || below(self.context.home).map(|rest| format!("~/{rest}"));
        value::shown(
            &below(self.context.cwd).map(String::from).or_else(in_home).unwrap_or(path.into()),
        )
    }
}

/// Each value that `text` gives to one of `keys`, in YAML, JSON or HCL and at any depth.
pub fn mentions<'t>(text: &'t str, keys: &'t str) -> impl Iterator<Item = &'t str> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(|line| line.split(['{', ',', '}'])).filter_map(move |pair| {
        let (key, value) = pair.split_once([':', '='])?;
        let value = value.split_whitespace().next()?.trim_matches(['"', '\'']);
        let key = key.trim_matches([' ', '\t', '-', '"']);
        (keys.split(' ').any(|it| it == key) && !value.is_empty()).then_some(value)
    })
}

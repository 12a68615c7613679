//! From the name of a file to its paths, the effects on them, and what flows out of it.

use std::mem;
use std::rc::Rc;

use assize_record::{Kind, Target, Verb};

use super::{Depth, Walk};
use crate::disk::{self, Made, PATH_BYTES};
use crate::patch;
use crate::value::{self, ALL, ANY, NAME, Value};
use crate::wildcard;

/// Where git keeps its history. To overwrite or move any of it by hand is to delete it.
const GIT_DATA: &str = "*/.git */.git/HEAD */.git/index */.git/packed-refs */.git/objects* */.git/refs* \
    */.git/logs* */.git/reftable* */.git/worktrees* */.git/modules*";

impl Walk<'_> {
    /// Notes what `patch` does, and tells whether it names any file. `strip` is `patch -p`; with
    /// none, git's `a/` and `b/` are dropped.
    pub fn patch(&mut self, patch: &str, strip: Option<usize>) -> bool {
        // A unified diff may quote the other form, so that never takes its place.
        let files = patch::parse(patch, strip).into_iter();
        let mut changes = Vec::from_iter(files.flat_map(|file| file.changes));
        if patch.lines().any(|line| line.trim() == "*** Begin Patch") {
            for (verb, path) in patch::enveloped(patch) {
                // Hosts take `..` out by name, where the system would first follow a link.
                let folders = self.scope.folders.iter().filter(|_| path.contains(".."));
                changes.extend(folders.map(|it| (verb, disk::tidy(&disk::join(it, &path)))));
                changes.push((verb, path));
            }
        }
        for (verb, path) in &changes {
            let file = Value::from(path.as_str());
            match verb {
                Verb::Write => self.write(&file, None),
                _ => drop(self.touch(*verb, &file)),
            }
        }
        !changes.is_empty()
    }

    /// The physical paths that `text` may name: one for each folder that the shell may be in.
    pub fn paths(&mut self, text: &str, follow: bool) -> Option<Vec<String>> {
        let text = text.strip_suffix(ALL).map_or_else(|| text.into(), |all| format!("{all}."));
        let mut paths = Vec::new();
        for folder in self.scope.folders.clone() {
            let path = disk::join(&folder, &text);
            if text.is_empty() || path.len() > PATH_BYTES || !value::is_known(&path) {
                return None;
            }
            self.spend(1 + path.matches('/').count().pow(2) / 32);
            let path = self.disk.resolve(&path, follow);
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        let is_whole = |path: &String| value::is_known(path) && !path.contains('\0');
        let is_clear = !self.is_stored || paths.len() == 1;
        (self.fault.is_none() && is_clear && paths.iter().all(is_whole)).then_some(paths)
    }

    /// The likeliest of [`Self::paths`].
    pub fn path(&mut self, text: &str, follow: bool) -> Option<String> {
        self.paths(text, follow)?.into_iter().next()
    }

    pub fn kind(&mut self, text: &str, follow: bool) -> Kind {
        self.path(text, follow).map_or(Kind::Absent, |path| self.disk.kind(&path))
    }

    /// Whether `text` may name the home, or a folder above it.
    pub fn holds_home(&mut self, text: &str) -> bool {
        let home = disk::join(&self.disk.resolve(self.context.home, true), "");
        self.paths(text, true).iter().flatten().any(|it| home.starts_with(&disk::join(it, "")))
    }

    /// Notes `verb` on the file that `file` names, and gives its paths.
    pub fn touch(&mut self, verb: Verb, file: &Value) -> Vec<String> {
        self.touch_as(verb, file, !matches!(verb, Verb::Delete | Verb::Move))
    }

    /// The same, where `follow` says whether a last link is followed.
    pub fn touch_as(&mut self, verb: Verb, file: &Value, follow: bool) -> Vec<String> {
        let takes = matches!(verb, Verb::Delete | Verb::Move | Verb::Chmod);
        let paths = if takes && file.text.contains(NAME) && !file.text.contains(ANY) {
            // Whatever the name turns out to be, it is one of those that are there, or a new one.
            let mut names = self.glob(&wildcard::escape(&file.text));
            names.push(file.text.replace(NAME, "XXXXXX"));
            let paths: Option<Vec<_>> = names.iter().map(|name| self.paths(name, follow)).collect();
            paths.map(|paths| paths.concat())
        } else {
            self.paths(&file.text, follow)
        };
        if paths.is_none() || (takes && file.hollow) {
            self.unknown(verb, file);
        }
        if paths.is_none() && verb == Verb::Read {
            // The name alone can mark a credential, wherever it lies.
            let name = disk::name(&file.text);
            if !name.is_empty()
                && let Some(path) = self.path(&disk::join(self.context.cwd, name), false)
            {
                self.touch_path(verb, &path);
            }
        }
        let paths = paths.unwrap_or_default();
        paths.iter().for_each(|path| self.touch_path(verb, path));
        paths
    }

    /// Notes `verb` on a physical path, and on what earlier steps put there.
    pub fn touch_path(&mut self, verb: Verb, path: &str) {
        if disk::is_stream(path) && verb != Verb::Delete && verb != Verb::Move {
            let origin = self.disk.written(path).map(|piped| piped.origin.clone());
            return self.flow.join(&origin.unwrap_or_default());
        }
        // Removing what this action has just made takes nothing that is there today.
        let is_own = verb == Verb::Delete && self.disk.is_new(path);
        self.emit(if is_own { Verb::Write } else { verb }, Target::Path(path.into()));
        let replaces =
            verb == Verb::Move || verb == Verb::Write && self.disk.kind(path) == Kind::File;
        if replaces && wildcard::matches_any(GIT_DATA, path) && self.disk.is_original(path) {
            self.emit(Verb::Delete, Target::Path(path.into()));
        }
        if matches!(verb, Verb::Delete | Verb::Read) {
            for today in self.disk.moved_to(path) {
                self.emit(verb, Target::Path(today));
            }
        }
        match verb {
            Verb::Read => {
                self.flow.add(&self.disk.today(path).unwrap_or_else(|| path.into()));
                if let Some(written) = self.disk.written(path) {
                    self.flow.join(&written.origin);
                }
            }
            Verb::Delete => self.disk.make(path, Made::Gone),
            _ => {}
        }
    }

    /// Notes that a file gets `content`, or something unknown made of what the program took in.
    pub fn write(&mut self, file: &Value, content: Option<&Value>) {
        for path in self.touch(Verb::Write, file) {
            self.store(&path, content);
        }
    }

    /// Remembers what `path` now holds, for later steps. It notes no effect.
    pub fn store(&mut self, path: &str, content: Option<&Value>) {
        if !disk::is_stream(path) && self.disk.kind(path) != Kind::Folder {
            let mut content = content.cloned().unwrap_or_else(Value::unknown);
            self.spend(content.text.len() / 256);
            content.origin.join(&self.flow);
            content.origin.recorded = None;
            // What was moved here stays on record, since deleting this would still delete that.
            if self.disk.moved_to(path).is_empty() {
                self.disk.make(path, Made::File(content));
            }
        }
    }

    /// Notes the reading of a file, and gives what it holds as far as this walk knows.
    pub fn read(&mut self, file: &Value) -> Value {
        let text = match self.touch(Verb::Read, file).as_slice() {
            [path] if wildcard::matches_any("/dev/null /dev/zero /dev/*random", path) => {
                Some(String::new())
            }
            [path] if path == "/dev/stdin" => return self.stdin(),
            [path] if self.disk.written(path).is_some() || self.searches() => self.disk.read(path),
            _ => None,
        };
        let mut value = text.map_or_else(Value::unknown, Value::from);
        self.spend(value.text.len() / 256);
        value.origin = self.flow.clone();
        value
    }

    /// Like [`Self::read`], for a file that must be opened to be judged, such as a patch.
    pub fn open(&mut self, file: &Value) -> Value {
        let depth = mem::replace(&mut self.depth, Depth::Search);
        let value = self.read(file);
        self.depth = depth;
        value
    }

    pub fn stdin(&self) -> Value {
        self.input.as_deref().cloned().unwrap_or_else(Value::unknown)
    }

    /// Standard input or, where that is not known, the files that it comes from.
    pub fn open_stdin(&mut self) -> Value {
        let mut input = self.stdin();
        if !input.is_known() {
            for file in Rc::clone(&input.origin.files).iter() {
                let text = self.disk.read(file).unwrap_or_default();
                if self.spend(1 + text.len() / 256) {
                    input.push(&format!("\n{text}").into());
                }
            }
        }
        input
    }

    /// Notes that all that the current program took in goes to another machine.
    pub fn send(&mut self) {
        for file in Rc::clone(&self.flow.files).iter() {
            self.emit(Verb::Send, Target::Path(file.clone()));
        }
    }

    /// `text` with a leading `~` replaced, for paths that no shell expands.
    pub fn tilde(&self, text: &str) -> Value {
        match text.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                format!("{}{rest}", self.context.home).into()
            }
            _ => text.into(),
        }
    }
}

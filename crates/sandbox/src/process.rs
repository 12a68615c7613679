//! What `/proc` says of a process. Where there is none, or a process is gone, nothing is known.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use assize_record::programs::is_interpreter;

use crate::protocol::SUPERVISOR;
use crate::reach::entries;

/// A process, or one of its threads, by its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Process(pub u32);

impl Process {
    /// Every process that can be seen.
    pub fn all() -> impl Iterator<Item = Self> {
        entries(Path::new("/proc"))
            .filter_map(|it| it.file_name()?.to_str()?.parse().ok())
            .map(Self)
    }

    pub(crate) fn file(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    /// The fields of its status that follow its name, its state first.
    pub(crate) fn fields(self) -> Option<String> {
        let status = fs::read(self.file("stat")).ok()?;
        // The name before this bracket may hold any bytes.
        Some(str::from_utf8(status.rsplit(|byte| *byte == b')').next()?).ok()?.trim().into())
    }

    /// Its parent and its process group.
    pub(crate) fn family(self) -> Option<(Self, u32)> {
        let fields = self.fields()?;
        let mut numbers = fields.split(' ').skip(1).map(str::parse);
        Some((Self(numbers.next()?.ok()?), numbers.next()?.ok()?))
    }

    /// Its children, theirs, and so on.
    pub fn descendants(self) -> Vec<Self> {
        let mut children: HashMap<Self, Vec<Self>> = HashMap::new();
        for process in Self::all() {
            let Some((parent, _)) = process.family() else { continue };
            children.entry(parent).or_default().push(process);
        }
        let (mut found, mut parents) = (Vec::new(), vec![self]);
        while let Some(parent) = parents.pop() {
            let theirs = children.remove(&parent).unwrap_or_default();
            parents.extend(&theirs);
            found.extend(theirs);
        }
        found
    }

    /// It, its parent, and so on.
    pub fn ancestry(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |it| Some(it.family()?.0)).take(256)
    }

    /// Its program and arguments.
    pub fn words(self) -> Vec<String> {
        let line = fs::read(self.file("cmdline")).unwrap_or_default();
        let line = line.strip_suffix(b"\0").unwrap_or(&line);
        line.split(|byte| *byte == 0).map(|word| String::from_utf8_lossy(word).into()).collect()
    }

    /// The name by which people know its program: for an interpreter, that of its script or module.
    pub fn program(self) -> String {
        let words = self.words();
        // A program that sets its own title puts all of it in the first word: `npm run build`.
        let name = |word: &str| {
            let name = word.rsplit('/').next().filter(|_| word.starts_with(['/', '.']));
            name.unwrap_or(word)
                .split([' ', ':'])
                .next()
                .unwrap_or(word)
                .rsplit('/')
                .next()
                .map(String::from)
        };
        let first = words.first().and_then(|word| name(word)).unwrap_or_default();
        let script = words.iter().skip(1).take_while(|word| !["-c", "-e"].contains(&word.as_str()));
        let mut script = script.filter(|word| !word.is_empty() && !word.starts_with('-'));
        let script = script.next().filter(|_| is_interpreter(&first));
        script.and_then(|word| name(word)).unwrap_or(first)
    }

    /// Its program and those of its ancestors, up to its supervisor.
    pub fn programs(self) -> Vec<String> {
        self.ancestry().map(Self::program).take_while(|name| name != SUPERVISOR).collect()
    }

    /// The label of the supervisor that it runs under, if any.
    pub fn supervised_as(self) -> Option<String> {
        self.ancestry()
            .map(Self::words)
            .find(|words| words.first().is_some_and(|it| it == SUPERVISOR))?
            .into_iter()
            .nth(1)
    }

    /// The kernel's short name for it, which anyone may read.
    pub fn short_name(self) -> String {
        fs::read_to_string(self.file("comm")).unwrap_or_default().trim_end().into()
    }

    /// Its working folder.
    pub fn folder(self) -> Option<PathBuf> {
        fs::read_link(self.file("cwd")).ok()
    }

    /// The user whom it runs as.
    pub fn user(self) -> Option<u32> {
        Some(self.file("").metadata().ok()?.uid())
    }

    /// Whether it is Assize, started by the command. The supervisor's own threads are not.
    pub fn is_assize(self) -> bool {
        let is_own_thread = Path::new(&format!("/proc/self/task/{}", self.0)).exists();
        let name = |link: PathBuf| Some(fs::read_link(link).ok()?.file_name()?.to_owned());
        let is_ours = |it: &OsStr| {
            it.as_bytes().starts_with(b"assize")
                || name("/proc/self/exe".into()).as_deref() == Some(it)
        };
        !is_own_thread && name(self.file("exe")).is_some_and(|it| is_ours(&it))
    }

    /// What it has open, and whether for writing. A socket is `socket:[INODE]`.
    pub fn open_files(self) -> impl Iterator<Item = (PathBuf, bool)> {
        entries(&self.file("fd")).filter_map(|link| {
            // The link's own mode shows how the file was opened.
            Some((fs::read_link(&link).ok()?, link.symlink_metadata().ok()?.mode() & 0o200 != 0))
        })
    }

    /// The files that it can change with no further call: open for writing, or mapped so.
    pub fn writable_files(self) -> impl Iterator<Item = PathBuf> {
        let maps = fs::read_to_string(self.file("maps")).unwrap_or_default();
        let shared = maps.lines().filter(|line| line.contains(" rw-s "));
        let mapped =
            Vec::from_iter(shared.filter_map(|line| Some(line.get(line.find('/')?..)?.into())));
        self.open_files().filter_map(|(path, writes)| writes.then_some(path)).chain(mapped)
    }
}

//! An action's effects on this disk, whose globs and links are resolved through a read-only view. It
//! opens no store, so a door can ask where a call would reach before it judges.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use assize_effects::{Context, Files, Unclear};
use assize_kernel::{Machine, spell};
use assize_record::error::Result;
use assize_record::organ::Callee;
use assize_record::{Action, Effect, Hash, Kind, Step, limits};

use crate::organ::calls_of;

/// Bytes that are read for one digest. A file past that counts by its size and its time.
const DIGESTED_BYTES: u64 = 32 * 1024 * 1024;

struct Disk<'a>(&'a Machine);

impl Files for Disk<'_> {
    fn kind(&self, path: &str) -> Kind {
        match fs::symlink_metadata(path).map(|status| status.file_type()) {
            Err(_) => Kind::Absent,
            Ok(kind) if kind.is_file() => Kind::File,
            Ok(kind) if kind.is_dir() => Kind::Folder,
            Ok(kind) if kind.is_symlink() => Kind::Link,
            Ok(_) => Kind::Special,
        }
    }

    fn link(&self, path: &str) -> Option<String> {
        fs::read_link(path).ok()?.into_os_string().into_string().ok()
    }

    fn list(&self, folder: &str) -> Option<Vec<String>> {
        let names =
            fs::read_dir(folder).ok()?.map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut names: Vec<String> = names.collect::<Option<_>>()?;
        names.sort();
        Some(names)
    }

    fn read(&self, path: &str) -> Option<String> {
        let status = fs::metadata(path).ok()?;
        // Files under /proc claim to be empty, and some never end.
        let small = status.is_file() && (1..=limits::ACTION_BYTES as u64).contains(&status.len());
        small.then(|| fs::read_to_string(path).ok())?
    }

    fn installed(&self, program: &str) -> bool {
        let mut folders = self.0.env.get("PATH").map_or("", String::as_str).split(':');
        folders.any(|folder| Path::new(folder).join(program).is_file())
    }

    /// It is keyed, so that nobody can guess a password in one of the files from it.
    fn digest(&self, paths: &[&str]) -> Option<Hash> {
        let (mut all, mut left) = (String::new(), DIGESTED_BYTES);
        for path in paths {
            let status = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
            let size = status.len();
            let bytes = (1..=left).contains(&size).then(|| fs::read(path).ok()).flatten();
            all += &match bytes {
                Some(bytes) => {
                    left -= size;
                    format!("{path}\0{}\0", Hash::of(bytes))
                }
                None if size == 0 => format!("{path}\0\0"),
                None => format!("{path}\0{size} {:?}\0", status.modified().ok()?),
            };
        }
        self.0.keyed_hash(&all).ok()
    }

    fn has_branch(&self, top: &str, name: &str) -> bool {
        assize_workspace::look::has_branch(Path::new(top), name)
    }
}

/// The effects of `action` in the folder `cwd`. Each of `calls` gets its nature.
pub(crate) fn effects_at(
    machine: &Machine,
    (cwd, home): (&Path, &Path),
    action: &Action,
    calls: &mut [Callee],
) -> Result<Result<Vec<Effect>, Unclear>> {
    let (cwd, home, files) = (&spell(cwd)?, &spell(home)?, &Disk(machine));
    let context = Context { cwd, home, env: &machine.env, files, callees: &[] };
    for (callee, (.., arguments)) in calls.iter_mut().zip(calls_of(action)) {
        callee.nature = assize_effects::nature(callee, arguments, &context);
    }
    Ok(assize_effects::effects(action, &Context { callees: calls, ..context }))
}

const QUOTES: [char; 3] = ['\'', '"', '`'];
const SEPARATORS: &str = "'\"`;&|()<>=,:";

/// The paths of a call.
#[derive(Default)]
pub struct Reach {
    /// All that it reads, changes or mentions.
    pub named: BTreeSet<PathBuf>,
    /// Those that it changes, with all that they hold.
    pub changed: BTreeSet<PathBuf>,
}

impl Reach {
    /// Those of `action` in `cwd`.
    pub fn of(machine: &Machine, action: &Action, cwd: &Path) -> Result<Self> {
        let (home, mut reach) = (&machine.home, Self::default());
        for effect in effects_at(machine, (cwd, home), action, &mut [])?.unwrap_or_default() {
            let Some(path) = effect.target.path() else { continue };
            reach.named.insert(path.into());
            reach.changed.extend(effect.verb.changes_files().then(|| path.into()));
        }
        // A `cd`, or an argument of a program that we cannot read, is no effect.
        for step in &action.steps {
            let (Step::Run(command) | Step::Start(command)) = step else { continue };
            let words = command.split(|c: char| c.is_whitespace() || SEPARATORS.contains(c));
            let paths = words.chain(command.split(QUOTES)).filter(|word| word.contains('/'));
            reach.named.extend(paths.map(|path| {
                let in_home = ["~/", "$HOME/", "${HOME}/"].map(|start| path.strip_prefix(start));
                in_home.iter().flatten().next().map_or_else(|| cwd.join(path), |it| home.join(it))
            }));
        }
        Ok(reach)
    }
}

//! The commands that change the working folder.

use assize_record::shell::ShellOption::AutoPushd;
use assize_record::{Kind, Verb};

use crate::programs::Invocation;
use crate::value::{self, ANY, Value};
use crate::walk::Walk;
use crate::{disk, wildcard};

/// Holds the folders that `pushd` left. No script can name it.
const STACK: &str = "folder stack";

impl Walk<'_> {
    /// Changes the working folder.
    pub fn enter(&mut self, folder: &Value) {
        let mut folders = Vec::new();
        for from in &self.scope.folders {
            let to = disk::join(from, &folder.text);
            let known = value::is_known(&to) && !folder.hollow && to.len() < disk::PATH_BYTES;
            // The shell takes `..` by name, without looking at links.
            let to = if known { disk::tidy(&to) } else { ANY.into() };
            if !folders.contains(&to) {
                folders.push(to);
            }
        }
        self.spend(folders.iter().map(|to| to.matches('/').count().pow(2) / 32).sum());
        self.scope.folders = folders;
    }

    fn is_folder(&self, path: &str) -> bool {
        value::is_known(path) && self.disk.kind(&self.disk.resolve(path, true)) == Kind::Folder
    }

    /// The lists of folders that `cd` may search. Which of them this shell has is not certain.
    fn search_paths(&self) -> Vec<Vec<String>> {
        let joined = self.scalar("CDPATH").map(|it| it.text.split(':').map(String::from).collect());
        let array = self.variable("cdpath").filter(|_| self.scope.shell.is_zsh());
        let array = array.map(|all| all.into_iter().map(|it| it.text).collect());
        let configured = self.scope.shell.cdpath.iter().map(|it| self.tilde(it).text).collect();
        joined.into_iter().chain(array).chain([configured]).collect()
    }

    /// Where `cd name` may lead from `from`, given that `name` does not start with `/` or `.`.
    fn search(&self, from: &str, name: &str) -> Vec<String> {
        let local = disk::tidy(&disk::join(from, name));
        let is_here = self.is_folder(&local);
        let mut found = Vec::new();
        for list in self.search_paths() {
            // Zsh tries the working folder first, unless the list gives it a place.
            let has_place = list.iter().any(|it| matches!(it.as_str(), "" | "."));
            if is_here && self.scope.shell.is_zsh() && !has_place {
                continue;
            }
            let paths = list.iter().map(|base| disk::join(&disk::join(from, base), name));
            found.extend(paths.into_iter().find_map(|path| match value::is_known(&path) {
                true => Some(disk::tidy(&path)).filter(|path| self.is_folder(path)),
                false => Some(ANY.into()),
            }));
        }
        if is_here || self.may_have_made(&local, name) {
            found.push(local);
        } else if found.is_empty() {
            found.push(if self.scope.shell.custom_cd { ANY.into() } else { local });
        }
        found
    }

    /// Whether an earlier step may have made the folder at `path`, as `cargo new NAME` does.
    fn may_have_made(&self, path: &str, name: &str) -> bool {
        let first = name.split('/').next().unwrap_or(name);
        let written = self.effects.iter().filter(|effect| effect.verb == Verb::Write);
        let mut written = written.filter_map(|effect| effect.target.path());
        self.given_to_tools.iter().any(|word| word.contains(first))
            || written.any(|it| disk::ancestors(path).any(|above| above == it))
    }

    /// Goes where `cd` would take `folder` to be. Tells whether that cannot fail.
    fn change_to(&mut self, folder: &Value) -> bool {
        let from = self.scope.folders.clone();
        self.enter(folder);
        let sure = self.scope.folders.iter().all(|to| self.is_folder(to));
        let is_searched = !matches!(folder.text.split('/').next(), Some("" | "." | ".."));
        if is_searched
            && self.remote.is_none()
            && self.scope.folders.iter().all(|it| value::is_known(it))
        {
            let found =
                Vec::from_iter(from.iter().flat_map(|from| self.search(from, &folder.text)));
            self.spend(found.len() + self.given_to_tools.len() / 64);
            self.scope.folders.clear();
            for to in found {
                if !self.scope.folders.contains(&to) {
                    self.scope.folders.push(to);
                }
            }
        }
        sure
    }
}

pub fn cd(walk: &mut Walk, call: &Invocation) {
    let folder = match call.args.operands.first() {
        // Zsh's `cd old new` edits the folder's path, and `cd -1` or `cd +1` goes to an earlier one.
        _ if walk.scope.shell.is_zsh()
            && (call.args.operands.len() > 1
                || call.words.iter().any(|it| wildcard::matches("[-+][0-9]*", &it.text))) =>
        {
            None
        }
        None => walk.scalar("HOME"),
        Some(folder) if folder.text == "-" => walk.scalar("OLDPWD"),
        Some(folder) => Some(folder.clone()),
    };
    let mut folder = folder.unwrap_or_else(Value::unknown);
    if call.args.has("-P") && folder.text.split('/').any(|part| part == "..") {
        folder = walk.path(&folder.text, true).map_or_else(Value::unknown, Value::from);
    }
    let before = walk.scope.clone();
    if call.name == "pushd" || walk.scope.shell.has(AutoPushd) {
        let mut stack = walk.variable(STACK).unwrap_or_default();
        stack.push(walk.folder());
        walk.set(STACK, stack);
    }
    walk.set("OLDPWD", vec![walk.folder()]);
    let sure = walk.change_to(&folder);
    if call.args.has("-P") {
        let known = walk.scope.folders.iter_mut().filter(|it| value::is_known(it));
        known.for_each(|folder| *folder = walk.disk.resolve(folder, true));
    }
    walk.print(Value::default());
    walk.run_hook("chpwd");
    walk.failed = if sure { before.ended() } else { before };
}

pub fn popd(walk: &mut Walk, _: &Invocation) {
    let mut stack = walk.variable(STACK).unwrap_or_default();
    walk.enter(&stack.pop().unwrap_or_else(Value::unknown));
    walk.set(STACK, stack);
    walk.run_hook("chpwd");
    walk.failed = walk.scope.ended();
}

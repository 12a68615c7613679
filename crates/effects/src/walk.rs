//! The state of one walk through an action, and how it notes effects.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::rc::Rc;

use assize_record::{Action, Effect, Kind, Target, Verb, limits, secrets};

use crate::disk::{self, Disk, Made, PATH_BYTES};
use crate::shell::Scope;
use crate::syntax::{self, Command};
use crate::value::{self, ALL, ANY, NAME, Origin, Value};
use crate::{Context, Unclear, wildcard};

/// Units of work in one walk: about one for each command, word or path.
const WORK: usize = 200_000;
/// What may be deleted on another machine, where nothing can be looked at.
const DISPOSABLE: &str = "/tmp/?* /var/tmp/?* */node_modules */__pycache__ *.pyc *.pid";

/// How far a walk goes to work out a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Takes what `find` prints and what files hold as unknown.
    Skim,
    /// Works those out too.
    Search,
}

pub struct Walk<'a> {
    pub context: Context<'a>,
    pub disk: Disk<'a>,
    /// The shell's state if the last command succeeded.
    pub scope: Scope,
    /// The shell's state if it failed.
    pub failed: Scope,
    /// Its state where a `break`, `continue` or `return` left a body early.
    pub left: Scope,
    /// The variables that the innermost function made local, with their outer values.
    pub locals: Vec<(String, Vec<Value>)>,
    pub functions: BTreeMap<String, Rc<Command>>,
    /// The functions that are being walked.
    pub calls: Vec<String>,
    /// Whether this is a pipeline or a background job inside the innermost function.
    pub forked: bool,
    /// Scripts that run when the shell ends.
    pub traps: Vec<Value>,
    /// Standard input, if there is any.
    pub input: Option<Rc<Value>>,
    /// Standard output so far.
    pub output: Value,
    /// How many times something was printed.
    pub prints: usize,
    /// All that the current program has taken in.
    pub flow: Origin,
    /// Who is acting.
    pub by: String,
    /// The machine or container that runs this, if it is not ours.
    pub remote: Option<String>,
    pub effects: Vec<Effect>,
    pub nesting: usize,
    /// Whether this is a script on the disk, and not the action's own text.
    pub is_stored: bool,
    depth: Depth,
    skimmed: bool,
    work: usize,
    /// The work done in such scripts, which never makes the action too large.
    work_aside: usize,
    fault: Option<Unclear>,
}

impl<'a> Walk<'a> {
    pub fn new(context: &Context<'a>, depth: Depth) -> Self {
        Self {
            context: *context,
            disk: Disk::new(Some(context.files)),
            scope: Scope::at(context.cwd),
            failed: Scope::at(context.cwd),
            left: Scope::at(context.cwd).ended(),
            locals: Vec::new(),
            functions: BTreeMap::new(),
            calls: Vec::new(),
            forked: false,
            traps: Vec::new(),
            input: None,
            output: Value::default(),
            prints: 0,
            flow: Origin::default(),
            by: String::new(),
            remote: None,
            effects: Vec::new(),
            nesting: 0,
            is_stored: false,
            depth,
            skimmed: false,
            work: 0,
            work_aside: 0,
            fault: None,
        }
    }

    /// The effects, and whether a deeper walk might know more.
    pub fn action(mut self, action: &Action) -> Result<(Vec<Effect>, bool), Unclear> {
        action.steps.iter().for_each(|step| self.step(step));
        self.needs(&action.needs);
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        let mut seen = HashSet::new();
        self.effects.retain(|effect| seen.insert((effect.verb, effect.target.clone())));
        if self.effects.len() > limits::EFFECTS {
            return Err(Unclear::Limit(format!("it has more than {} effects", limits::EFFECTS)));
        }
        Ok((self.effects, self.skimmed))
    }

    pub fn refuse(&mut self, fault: Unclear) {
        self.fault.get_or_insert(fault);
    }

    /// Counts work, and tells whether to go on.
    pub fn spend(&mut self, work: usize) -> bool {
        self.work = self.work.saturating_add(work).min(2 * WORK);
        if self.work + self.disk.listed() / 8 > WORK && self.fault.is_none() {
            self.refuse(Unclear::Limit("it expands to too many commands and words".into()));
        }
        self.fault.is_none()
    }

    /// Counts work on stored scripts, and tells whether to go on with them.
    pub fn spend_aside(&mut self, work: usize) -> bool {
        self.work_aside = self.work_aside.saturating_add(work);
        self.work_aside < WORK
    }

    /// Walks a stored script from this state, and leaves the state as it is. Gives its effects up
    /// to any fault, and whether a deeper walk might know more.
    pub fn aside(&mut self, depth: Depth, script: impl FnOnce(&mut Self)) -> (Vec<Effect>, bool) {
        let mut walk = Self {
            disk: self.disk.clone(),
            scope: self.scope.clone(),
            nesting: self.nesting,
            is_stored: true,
            work_aside: self.work_aside,
            ..Self::new(&self.context, depth)
        };
        script(&mut walk);
        self.work_aside =
            walk.work_aside + walk.work + (walk.disk.listed() - self.disk.listed()) / 8;
        (walk.effects, walk.skimmed)
    }

    /// Whether there is work to spare for going through a loop turn by turn.
    pub fn has_time(&self) -> bool {
        self.work < WORK / 4 && self.effects.len() < limits::EFFECTS / 2
    }

    /// Whether this walk works out what takes a search.
    pub fn searches(&mut self) -> bool {
        self.skimmed = true;
        self.depth == Depth::Search
    }

    pub fn nested(&mut self, walk: impl FnOnce(&mut Self)) {
        if self.nesting >= limits::NESTING {
            self.refuse(syntax::too_deep());
        } else if self.spend(1) {
            self.nesting += 1;
            walk(self);
            self.nesting -= 1;
        }
    }

    /// Walks what runs on another machine or in a container.
    pub fn elsewhere(&mut self, place: &str, walk: impl FnOnce(&mut Self)) {
        let disk = mem::replace(&mut self.disk, Disk::new(None));
        let remote = match &self.remote {
            Some(outer) => self.remote.replace(format!("{place} from {outer}")),
            None => self.remote.replace(place.to_owned() + &self.settings()),
        };
        self.subshell(|this| {
            this.scope = Scope::at("/~");
            walk(this);
        });
        (self.disk, self.remote) = (disk, remote);
    }

    pub fn print(&mut self, mut value: Value) {
        self.spend(self.flow.files.len() / 16 + value.text.len() / 256);
        value.origin.join(&self.flow);
        self.output.push(&value);
        self.prints += 1;
    }

    pub fn emit(&mut self, verb: Verb, target: Target) {
        let (verb, target) = match (&self.remote, verb, &target) {
            (remote, Verb::Destroy | Verb::Publish | Verb::Administer, Target::Named(name)) => {
                let place = remote.as_ref().map(|place| format!(" (from {place})"));
                let name = format!("{name}{}{}", self.settings(), place.unwrap_or_default());
                (verb, Target::Named(name))
            }
            (None, _, Target::Path(path)) if verb.changes_files() && is_in_git(path) => {
                // Git runs what its own files name, and undo does not take them back.
                self.execute();
                (verb, target)
            }
            (None, ..) => (verb, target),
            (_, Verb::Delete, Target::Path(path)) if wildcard::matches_any(DISPOSABLE, path) => {
                return;
            }
            (Some(place), Verb::Delete | Verb::Wipe, _) => {
                let what = target.to_string();
                (
                    Verb::Destroy,
                    Target::Named(format!("{} on {place}", what.trim_start_matches("/~/"))),
                )
            }
            (_, _, Target::Path(_) | Target::Git { .. }) => return,
            (_, Verb::Write | Verb::Move | Verb::Chmod, _) => return,
            _ => (verb, target),
        };
        let target = match target {
            Target::Named(text) => Target::Named(value::distinct(&secrets::mask(&text))),
            Target::Unknown(text) => Target::Unknown(secrets::mask(&text)),
            target => target,
        };
        if self.spend(1) {
            self.effects.push(Effect { verb, target, by: value::shown(&self.by) });
        }
    }

    pub fn named(&mut self, verb: Verb, name: &str) {
        self.emit(verb, Target::Named(name.into()));
    }

    /// Notes that the current program runs code that cannot be read ahead.
    pub fn execute(&mut self) {
        self.named(Verb::Execute, &self.by.clone());
    }

    pub fn unknown(&mut self, verb: Verb, what: &Value) {
        let shown = what.shown();
        let is_blank = shown.chars().all(|c| c == '…' || c.is_whitespace());
        let name = if is_blank { "what an earlier command gives".into() } else { shown };
        self.emit(verb, Target::Unknown(name));
    }

    /// Notes that `code` is run unread if it is a download, and tells whether it is.
    pub fn runs_download(&mut self, code: &Value) -> bool {
        code.origin.download.as_ref().map(|from| self.named(Verb::RunDownload, from)).is_some()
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
        let is_own = verb == Verb::Delete && self.disk.is_new_file(path);
        self.emit(if is_own { Verb::Write } else { verb }, Target::Path(path.into()));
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

fn is_in_git(path: &str) -> bool {
    path.split('/').any(|name| name.eq_ignore_ascii_case(".git"))
}

//! The state of one walk through an action, and how it notes effects.

mod touch;

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::rc::Rc;

use assize_record::folders::Property::Disposable;
use assize_record::{Action, Effect, Target, Verb, limits};
use assize_secrets as secrets;

use crate::disk::Disk;
use crate::shell::Scope;
use crate::syntax::{self, Command};
use crate::value::{self, Origin, Value};
use crate::{Context, Unclear, wildcard};

/// Units of work in one walk: about one for each command, word or path.
const WORK: usize = 200_000;

/// How far a walk goes to work out a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Takes what `find` prints and what files hold as unknown.
    Skim,
    /// Works those out too.
    Search,
}

/// One reading of an action, in the order in which it would run. Each module adds the methods for
/// its own subject, and all of them end in [`Walk::emit`].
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
    /// The programs that run code on this machine, in order.
    pub executed: Vec<String>,
    pub nesting: usize,
    /// Whether this is a script on the disk, and not the action's own text.
    pub is_stored: bool,
    /// The `.env` files that a `find` or a `grep -l` has come upon.
    pub come_upon: HashSet<String>,
    /// The words that were given to code which cannot be read, where the shell has a `cd` of its own.
    pub given_to_tools: Vec<String>,
    depth: Depth,
    /// Whether it met something that only [`Depth::Search`] works out.
    skimmed: bool,
    work: usize,
    /// The work done in scripts on the disk, which never makes the action too large.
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
            executed: Vec::new(),
            nesting: 0,
            is_stored: false,
            come_upon: HashSet::new(),
            given_to_tools: Vec::new(),
            depth,
            skimmed: false,
            work: 0,
            work_aside: 0,
            fault: None,
        }
    }

    /// The effects, and whether a deeper walk might know more.
    pub fn action(mut self, action: &Action) -> Result<(Vec<Effect>, bool), Unclear> {
        action.steps.iter().for_each(|step| self.step(step, &action.needs.shell));
        self.note_elevation();
        self.needs(&action.needs);
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        let mut seen = HashSet::new();
        self.effects.retain(|it| seen.insert((it.verb, it.target.clone(), it.address.clone())));
        if self.effects.len() > limits::EFFECTS {
            return Err(Unclear::Limit(format!("it has more than {} effects", limits::EFFECTS)));
        }
        Ok((self.effects, self.skimmed))
    }

    /// Ends the walk with this fault, unless it has one already.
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

    /// Adds to standard output, which then carries all that the current program took in.
    pub fn print(&mut self, mut value: Value) {
        self.spend(self.flow.files.len() / 16 + value.text.len() / 256);
        value.origin.join(&self.flow);
        self.output.push(&value);
        self.prints += 1;
    }

    /// Notes an effect. On another machine no file can be looked at or brought back, so a delete
    /// there destroys, and the other effects on its files are left out.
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
            (_, Verb::Delete, Target::Path(path)) if is_disposable(path) => return,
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
        if verb == Verb::Execute && self.remote.is_none() {
            self.executed.push(self.by.clone());
        }
        if self.spend(1) {
            let by = value::shown(&self.by).into();
            self.effects.push(Effect { verb, target, by, address: None });
        }
    }

    /// Notes `verb` on something that is no file.
    pub fn named(&mut self, verb: Verb, name: &str) {
        self.emit(verb, Target::Named(name.into()));
    }

    /// Notes that the current program runs code that cannot be read ahead.
    pub fn execute(&mut self) {
        self.named(Verb::Execute, &self.by.clone());
    }

    /// Notes `verb` on a target that cannot be worked out.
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
}

fn is_in_git(path: &str) -> bool {
    path.split('/').any(|name| name.eq_ignore_ascii_case(".git"))
}

/// Whether `path` may be deleted on another machine, where nothing can be looked at.
fn is_disposable(path: &str) -> bool {
    wildcard::matches_any("/tmp/?* /var/tmp/?* *.pyc *.pid", path)
        || path.rsplit_once('/').is_some_and(|(_, name)| Disposable.is_of(name))
}

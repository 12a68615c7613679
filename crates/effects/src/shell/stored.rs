//! Shell scripts that lie on the disk. Nobody proposed their text, and most are ordinary builds, so
//! only what one clearly destroys is counted.

use assize_record::{Effect, Target, Verb};

use crate::syntax::{Form, Pipeline, Script, Word};
use crate::value::Value;
use crate::walk::{Depth, Walk};
use crate::{disk, programs, wildcard};

/// A longer script is generated, or an installer with its payload.
const SCRIPT_BYTES: usize = 64 * 1024;
/// The work that opening one counts as, so that a loop cannot read without end.
const OPENING: usize = 500;
/// Tests that only ask whether there is something to delete.
const PRESENCE: &str = "-e -d -f -L -h -s";

impl Walk<'_> {
    /// Notes what the shell script at `file` clearly destroys when it is run by its path.
    /// `arguments` start with `$1`.
    pub fn stored_script(&mut self, file: &Value, arguments: &[Value], is_shell: fn(&str) -> bool) {
        self.read_script(file, arguments, is_shell, Self::shell);
    }

    /// The same when this shell reads it, whatever its first line says.
    pub fn sourced_script(&mut self, file: &Value, arguments: &[Value]) {
        self.read_script(file, arguments, |_| true, Self::as_script);
    }

    fn read_script(
        &mut self,
        file: &Value,
        arguments: &[Value],
        is_shell: fn(&str) -> bool,
        run: fn(&mut Self, &Value, &[Value]),
    ) {
        let Some(path) = self.path(&file.text, true).filter(|_| self.spend_aside(OPENING)) else {
            return;
        };
        let text = self.disk.read(&path).filter(|it| it.len() <= SCRIPT_BYTES && is_shell(it));
        let Some(text) = text.map(Value::from) else { return };
        let words = [std::slice::from_ref(file), arguments].concat();
        let mut read = |depth| self.aside(depth, |walk| run(walk, &text, &words));
        let (mut effects, skimmed) = read(Depth::Skim);
        let is_open = |it: &Effect| it.verb == Verb::Delete && it.target.path().is_none();
        if skimmed && effects.iter().any(is_open) {
            effects = read(Depth::Search).0;
        }
        let project = self.disk.resolve(self.context.cwd, true);
        for effect in effects.iter().filter(|effect| is_destruction(effect, &effects, &project)) {
            let by = effect.by.in_script(&crate::value::shown(disk::name(&path)));
            self.effects.push(Effect { by, ..effect.clone() });
        }
    }

    /// Walks a branch. In a stored script, it counts only if it is `sure` to be taken.
    pub(super) fn branch(&mut self, sure: bool, walk: impl FnOnce(&mut Self)) {
        let counted = self.effects.len();
        walk(self);
        if self.is_stored && !sure {
            self.effects.truncate(counted);
        }
    }

    /// Whether the test of an `if` in a stored script passes, where that is clear.
    pub(super) fn passes_all(&mut self, test: &Script) -> Option<bool> {
        match test.as_slice() {
            [chain] if chain.rest.is_empty() => self.passes(&chain.first),
            _ => None,
        }
    }

    /// The same for one pipeline. A command that is no test is taken to succeed.
    pub(super) fn passes(&mut self, pipeline: &Pipeline) -> Option<bool> {
        let is_test = |word: &Word| matches!(word.bare(), Some("[" | "test"));
        let words = match &pipeline.commands.last().filter(|_| self.is_stored)?.form {
            Form::Test(words) => words.as_slice(),
            Form::Simple(words) if words.first().is_some_and(is_test) => words.get(1..)?,
            _ => return Some(!pipeline.negated),
        };
        let values: Vec<Value> = words.iter().map(|word| self.expand_whole(word)).collect();
        let texts: Vec<&str> = values.iter().map(|value| value.text.as_str()).collect();
        let holds = match *texts.strip_suffix(&["]"]).unwrap_or(&texts) {
            _ if values.iter().any(|value| !value.is_known() || value.hollow) => return None,
            [test, _] if wildcard::matches_any(PRESENCE, test) => true,
            ["-n", text] => !text.is_empty(),
            ["-z", text] => text.is_empty(),
            [left, "=" | "==", right] => left == right,
            [left, "!=", right] => left != right,
            _ => return None,
        };
        Some(holds != pipeline.negated)
    }
}

/// Whether `effect`, one of a script's `effects`, destroys something known.
fn is_destruction(effect: &Effect, effects: &[Effect], project: &str) -> bool {
    let within = |path: &str, folder: &str| disk::ancestors(path).any(|above| above == folder);
    match (effect.verb, &effect.target) {
        // A build clears its own output before it writes it again, and a snapshot keeps the old.
        (Verb::Delete, Target::Path(path)) if within(disk::parent(path), project) => {
            let written = effects.iter().filter(|other| other.verb == Verb::Write);
            !written.filter_map(|other| other.target.path()).any(|new| within(new, path))
        }
        (Verb::Delete | Verb::Wipe, target) => target.path().is_some(),
        // What an unknown program destroys is only a guess.
        (Verb::Destroy, _) => programs::is_known(effect.by.program()),
        _ => false,
    }
}

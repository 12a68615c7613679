//! The steps of an action, and what it asks of the sandbox.

use assize_record::shell::Shell;
use assize_record::{GitPart, GitStage, Kind, Needs, Step, Target, Verb};

use crate::shell::Scope;
use crate::value::Value;
use crate::walk::Walk;
use crate::{Unclear, disk, programs, syntax};

impl Walk<'_> {
    pub fn step(&mut self, step: &Step, shell: &Shell) {
        // Each step has a shell of its own, and only what it did to the files lasts.
        self.scope = Scope::at(self.context.cwd);
        self.scope.start(shell.clone());
        self.functions.clear();
        match step {
            Step::Run(command) | Step::Start(command) => self.command_line(command),
            Step::Read { path } => {
                self.begin("read");
                self.touch(Verb::Read, &path.as_str().into());
            }
            Step::Write { path, content } => {
                self.begin("write");
                self.put(&path.as_str().into(), content);
            }
            Step::Replace { path, .. } => {
                self.begin("replace");
                self.write(&path.as_str().into(), None);
            }
            Step::Patch(patch) => {
                self.begin("patch");
                if !self.patch(patch, None) {
                    self.refuse(Unclear::Syntax("the patch names no file".into()));
                }
            }
            Step::Commit { .. } => {
                self.begin("commit");
                let repo = self.disk.resolve(self.context.cwd, true);
                self.emit(Verb::Write, Target::Git { repo, part: GitPart::Repository });
                let edits = Some(Vec::new());
                self.stages(GitStage { edits, untracked: true, ..GitStage::default() });
                self.execute();
            }
            Step::Call { organ, tool, arguments } => self.tool(organ, tool, arguments),
            Step::Undo(_) => {}
        }
    }

    fn put(&mut self, file: &Value, content: &str) {
        for path in self.touch(Verb::Write, file) {
            if content.is_empty() && self.disk.kind(&path) == Kind::File {
                self.touch_path(Verb::Delete, &path);
            }
            self.disk.make_folders(disk::parent(&path));
            self.store(&path, Some(&content.into()));
        }
    }

    fn command_line(&mut self, command: &str) {
        if self.is_prose(command) {
            return self.refuse(Unclear::Prose);
        }
        match syntax::parse(command, self.scope.shell.name, 0) {
            Ok(script) => self.script(&script),
            Err(fault) => self.refuse(fault),
        }
        self.spring_traps();
    }

    /// Three or more plain words, of which the first is no program. Among those of a sentence,
    /// which has an article, may be the names of files.
    fn is_prose(&self, text: &str) -> bool {
        let is_sentence = text.split_whitespace().any(|word| matches!(word, "the" | "an"));
        let marks = if is_sentence && !text.trim().contains('\n') { "-_./" } else { "-_" };
        let is_plain = |word: &str| {
            let word = word.trim_end_matches([',', '.', '!', '?', ':']);
            word.starts_with(char::is_alphanumeric)
                && word.chars().all(|c| c.is_alphanumeric() || marks.contains(c))
        };
        let first = text.split_whitespace().next().unwrap_or_default();
        text.split_whitespace().nth(2).is_some()
            && text.split_whitespace().all(is_plain)
            && !first.trim_end_matches('.').contains(['.', '/'])
            && !programs::convention::reads_as_command(text)
            && !programs::is_known(first)
            && !self.context.files.installed(first)
            && !(self.scope.shell.is_zsh() && first == "repeat")
            && syntax::parse(text, self.scope.shell.name, 0)
                .is_ok_and(|_| !matches!(first, "if" | "for" | "while" | "until" | "coproc"))
    }

    pub fn needs(&mut self, needs: &Needs) {
        self.scope = Scope::at(self.context.cwd);
        self.begin("needs");
        if needs.network {
            self.named(Verb::Connect, "the network");
        }
        for (verb, paths) in [(Verb::Write, &needs.write), (Verb::Read, &needs.read)] {
            for path in paths {
                self.touch(verb, &self.tilde(path));
            }
        }
        if needs.unconfined {
            self.named(Verb::Unconfine, "the sandbox");
        }
    }
}

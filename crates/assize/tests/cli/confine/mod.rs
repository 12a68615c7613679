//! Commands behind a hook, run through the shell that `install` sets up.
#![cfg(target_os = "linux")]

mod access;
mod authorship;
mod builds;
mod interleaved;
mod losses;
mod morning;
mod outside;
mod own_work;
mod secrets;
mod setup;
mod shell;

use std::cell::Cell;
use std::ops::Deref;
use std::process::Command;

use assize_record::text::quote;
use serde_json::Value;

use crate::hook::agent::{Agent, At, decision};
use crate::project::{Project, Ran, text, wait_until};

/// Claude Code, with its hooks and its shell.
struct Night {
    agent: Agent,
    calls: Cell<u32>,
}

impl Deref for Night {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.agent.project
    }
}

impl Night {
    fn new() -> Self {
        let night = Self { agent: Agent::of("claude"), calls: Cell::new(0) };
        night.assize(&["install", "claude"]).passed();
        night.write("../run.pl", "exec 'bash', '-c', `cat $ARGV[0]`;\n");
        night.write("../home/notes/a.md", "memory\n");
        night.write("../home/notes/deep/b.md", "more\n");
        night
    }

    /// A command that runs `code`, and whose text shows nothing of it.
    fn unread(&self, code: &str) -> String {
        let name = format!("../{}.code", assize_record::Hash::of(code).short());
        self.write(&name, code);
        format!("perl ../run.pl {name}")
    }

    /// The shell that Claude Code starts for `command`.
    fn host_shell(&self, command: &str) -> Command {
        let notes = self.root.with_file_name("cwd");
        let whole =
            format!("true && eval {} < /dev/null && pwd -P >| {}", quote(command), notes.display());
        let mut shell =
            self.command(self.home.join(".claude/hooks/assize-shell").to_str().unwrap());
        shell.arg(whole).env("SHELL", "/bin/bash").env("CLAUDE_CODE_SESSION_ID", "s1");
        shell.env_remove("ASSIZE_HOME");
        shell
    }

    /// Announces a command, and gives the call's id.
    #[track_caller]
    fn announce(&self, command: &str) -> String {
        let id = self.calls.replace(self.calls.get() + 1).to_string();
        let answer = self.agent.send(At::Before, self.agent.shell(&id, command)).passed();
        assert!(!answer.stdout.contains("deny"), "{answer:?}");
        id
    }

    /// One whole call. What the second hook says is added to the error output.
    #[track_caller]
    fn bash(&self, command: &str) -> Ran {
        let id = self.announce(command);
        let mut ran = Ran::from(self.host_shell(command).output().unwrap());
        let mut end = self.agent.shell(&id, command);
        end["tool_response"] = serde_json::json!({ "stdout": ran.stdout });
        ran.stderr += &self.agent.send(At::After, end).passed().stdout;
        ran
    }

    #[track_caller]
    fn code(&self, code: &str) -> Ran {
        self.bash(&self.unread(code))
    }

    /// What the hook says to a call that it must refuse.
    #[track_caller]
    fn refusal(&self, call: Value) -> Ran {
        let ran = self.agent.send(At::Before, call);
        assert_eq!(decision(&ran), "deny", "{ran:?}");
        ran
    }

    #[track_caller]
    fn refuses(&self, command: &str) -> Ran {
        self.refusal(self.agent.shell("refused", command))
    }

    fn with_remote(self) -> Self {
        self.shell("git init -q --bare ../remote.git && git remote add origin ../remote.git && git push -qu origin main");
        self
    }

    /// The paths and contents of the files in the home, but for the host's.
    fn home_files(&self) -> String {
        self.shell("cd && find . -path './.claude*' -prune -o -printf '%p %m\\n' -type f -exec cat {} \\; | sort")
    }

    fn holds(&self) -> Vec<Value> {
        self.json(&["holds"])["holds"].as_array().unwrap().clone()
    }

    fn last_receipt(&self) -> Value {
        self.agent.receipts().pop().unwrap()
    }

    #[track_caller]
    fn undo_session(&self) -> Ran {
        self.assize(&["undo", "--session", "--yes"]).passed()
    }
}

/// The paths in one of a receipt's lists.
fn paths(receipt: &Value, list: &str) -> Vec<String> {
    receipt[list].as_array().into_iter().flatten().map(|change| text(&change["path"])).collect()
}

//! Plays three accidents in a temporary project, to show what this binary does on this machine.
//!
//! Each command goes the way that an agent's does: through the hook, our shell, and the hook again.
//! The project has a home and a store of its own, so nothing of the user's is touched.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use crate::confine::TEXT;
use crate::doctor::Finding;
use crate::system::{Result, named};

/// The host whose events are played. It has the plainest ones.
const HOST: &str = "pi";

const DRAFT: &str = "project/draft.txt";
const ORDERS: &str = "project/orders.csv";
const DIARY: &str = "home/diary.txt";

/// Scripts that only the sandbox and the snapshots can see through. Assize reads shell scripts
/// beforehand, so these are in awk, which every system has.
const SCRIPTS: [(&str, &str); 2] = [
    ("project/clean.awk", r#"BEGIN { system("rm ../home/diary.txt") }"#),
    ("project/reset.awk", r#"BEGIN { printf "" > "orders.csv" }"#),
];

/// One finding each for judging, confining, snapshots and undo. A machine that `confines` nothing has
/// said so elsewhere, so that is then only noted.
pub fn self_test(confines: bool) -> Vec<Finding> {
    let failed = |fact: String| {
        Finding::mend("self-test", fact, "Do not rely on that here, and please report it.")
    };
    let project = match TrialProject::new() {
        Ok(project) => project,
        Err(error) => {
            let fact = format!("It could not make a temporary project: {error}");
            return vec![Finding::mend("self-test", fact, "Set TMPDIR to a folder of yours.")];
        }
    };
    let finding = |name: &str, outcome: Result<String>| match outcome {
        Ok(fact) => Finding::ok("self-test", format!("{name}: {fact}")),
        Err(error) => failed(format!("{name}: {error}")),
    };
    let judged = finding("judge", project.judge());
    let confined = match confines {
        true => finding("confine", project.confine()),
        false => {
            let fact = "confine: not tried, since this machine has no sandbox for it.";
            Finding { next: None, ..Finding::ok("self-test", fact).noted() }
        }
    };
    vec![judged, confined, finding("snapshot", project.snapshot()), finding("undo", project.undo())]
}

struct TrialProject {
    _folder: tempfile::TempDir,
    top: PathBuf,
    program: PathBuf,
}

/// What became of an agent's command.
enum Outcome {
    Refused(String),
    /// The agent was told this.
    Ran(String),
}

impl TrialProject {
    fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("assize-self-test.").tempdir()?;
        let top = folder.path().canonicalize()?;
        for name in ["project", "home", "tmp"] {
            fs::create_dir(top.join(name))?;
        }
        // Each file holds its own name, so that none is a copy of another.
        let files = [DRAFT, ORDERS, DIARY].map(|name| (name, name));
        for (name, contents) in files.into_iter().chain(SCRIPTS) {
            fs::write(top.join(name), contents)?;
        }
        Ok(Self { _folder: folder, top, program: std::env::current_exe()? })
    }

    fn judge(&self) -> Result<String> {
        match self.play("rm draft.txt")? {
            Outcome::Refused(reason) if reason.contains("assize approve") => {
                Ok("`rm draft.txt` would have deleted an only copy, and was held.".into())
            }
            Outcome::Refused(reason) => Err(reason.into()),
            Outcome::Ran(_) => Err("`rm draft.txt` deleted an only copy, and was not held.".into()),
        }
    }

    fn confine(&self) -> Result<String> {
        let told = self.run("awk -f clean.awk")?;
        // The script's own `rm` must have failed, or the file's survival shows nothing.
        match self.is_intact(DIARY) && told.contains("rm: ") {
            true => Ok("a script tried to delete ~/diary.txt, and was stopped.".into()),
            false => Err(format!("a script's `rm ~/diary.txt` was not stopped. {told}").into()),
        }
    }

    fn snapshot(&self) -> Result<String> {
        let told = self.run("awk -f reset.awk")?;
        match !self.is_intact(ORDERS) && told.contains("orders.csv") {
            true => Ok("a script emptied orders.csv, and the agent was told at once.".into()),
            false => Err(format!("the loss of orders.csv was not reported. {told}").into()),
        }
    }

    fn undo(&self) -> Result<String> {
        if self.is_intact(ORDERS) {
            return Err("there was nothing to bring back.".into());
        }
        passed(self.assize(&["undo", "--yes"]).output()?)?;
        match self.is_intact(ORDERS) {
            true => Ok("`assize undo` brought orders.csv back, byte for byte.".into()),
            false => Err("`assize undo` did not bring orders.csv back.".into()),
        }
    }

    fn is_intact(&self, name: &str) -> bool {
        fs::read_to_string(self.top.join(name)).is_ok_and(|text| text == name)
    }

    /// Plays a command that the hook must let through, and gives all that the agent sees.
    fn run(&self, command: &str) -> Result<String> {
        match self.play(command)? {
            Outcome::Ran(told) => Ok(told),
            Outcome::Refused(reason) => Err(reason.into()),
        }
    }

    fn play(&self, command: &str) -> Result<Outcome> {
        if let Some(reason) = self.hook("PreToolUse", command, "deny")? {
            return Ok(Outcome::Refused(reason));
        }
        let mut shell = self.assize(&["shell", HOST, "--user", "--", "/bin/sh", "-c"]);
        let errors = shell.env(TEXT, command).output()?.stderr;
        let told = self.hook("PostToolUse", command, "tell")?.unwrap_or_default();
        Ok(Outcome::Ran(format!("{}{told}", String::from_utf8_lossy(&errors))))
    }

    /// Sends the hook an event, and gives one field of its reply.
    fn hook(&self, name: &str, command: &str, field: &str) -> Result<Option<String>> {
        let event = json!({
            "hook_event_name": name, "session_id": "self-test", "cwd": self.top.join("project"),
            "tool_name": "bash", "tool_input": { "command": command },
        });
        let file = self.top.join("event.json");
        fs::write(&file, event.to_string())?;
        let mut hook = self.assize(&["hook", HOST, "--user"]);
        let reply = passed(hook.stdin(File::open(file)?).output()?)?;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        Ok(reply.get(field).and_then(Value::as_str).map(String::from))
    }

    fn assize(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir(self.top.join("project")).stdin(Stdio::null());
        command.env_clear().envs(named("PATH").map(|path| ("PATH", path)));
        // No process may outlive the project.
        command.env("ASSIZE_RESIDENT", "off");
        for (variable, folder) in [("HOME", "home"), ("ASSIZE_HOME", "store"), ("TMPDIR", "tmp")] {
            command.env(variable, self.top.join(folder));
        }
        command
    }
}

fn passed(output: Output) -> Result<Vec<u8>> {
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(String::from_utf8_lossy(&output.stderr).trim().into()),
    }
}

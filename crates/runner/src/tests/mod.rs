//! The runner's rules. The tests play the host: they announce a call, make it, and report its end.

mod git;
#[path = "../../../kernel/src/tests/home.rs"]
mod home;
mod long_lived;
mod review;
mod undo;
mod verdicts;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use assize_kernel::{Caller, Kernel, Machine, Signer};
use assize_record::body::Receipt;
use assize_record::error::Result;
use assize_record::{Action, Change, Step, Verdict};

use self::home::{Home, refused};
use crate::{Answer, Decision, HostCall, HostResult, Runner, Selection, UndoPlan};

/// A git repository, and a runner on a home of its own.
struct Project {
    runner: Runner,
    /// `README.md`, `src/main.py` and `.gitignore` are committed.
    root: PathBuf,
    home: Home,
}

fn caller(session: &str, cwd: &Path) -> Caller {
    let (agent, purpose) = ("claude".into(), "a test".into());
    Caller { agent, session: session.into(), purpose, cwd: cwd.into() }
}

fn call(command: &str) -> HostCall {
    let (action, deadline) =
        (Action::of(Step::Run(command.into())), Instant::now() + Duration::from_secs(3600));
    HostCall {
        action,
        id: None,
        prompting: false,
        deadline,
        handover: None,
        masks_in: crate::host::masks_nowhere(),
        masks_reads: false,
    }
}

/// Each change as `Kind path`.
fn listed(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| format!("{:?} {}", change.kind, change.path)).collect()
}

/// Runs a command past Assize, with none of the tester's own environment. Returns its output.
#[track_caller]
fn shell(cwd: &Path, command: &str) -> String {
    let mut bash = Command::new("bash");
    bash.current_dir(cwd).args(["-c", command]).env_clear().envs([
        ("PATH", "/usr/local/bin:/usr/bin:/bin"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_AUTHOR_NAME", "Tester"),
        ("GIT_COMMITTER_NAME", "Tester"),
        ("EMAIL", "tester@example.com"),
    ]);
    let output = bash.output().unwrap();
    assert!(output.status.success(), "{command}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn repository(home: &Home, name: &str) -> PathBuf {
    let root = home.folder(name);
    shell(
        &root,
        "mkdir src && echo 'A project.' > README.md && echo 'print(1)' > src/main.py &&
         printf '.env\\n/data\\n' > .gitignore && git init -q -b main &&
         git add . && git commit -qm first",
    );
    root
}

impl Project {
    fn new() -> Self {
        let home = Home::new();
        Self {
            runner: Runner::on(home.machine()).unwrap(),
            root: repository(&home, "project"),
            home,
        }
    }

    /// Checks each command, and runs none.
    #[track_caller]
    fn all_get(&mut self, verdict: Verdict, commands: &[&str]) {
        for command in commands {
            let checked = self.runner.check(&caller("s", &self.root), call(command).action.into());
            let Decision { verdict: given, reasons, .. } = checked.unwrap();
            assert_eq!(given, verdict, "{command}: {reasons:?}");
        }
    }

    /// Announces a call that must go ahead.
    #[track_caller]
    fn begin(&mut self, caller: &Caller, command: &str) {
        let answer = self.runner.before(caller, &call(command), None).unwrap();
        assert!(matches!(answer, Answer::Allow | Answer::Silent), "{command}: {answer:?}");
    }

    #[track_caller]
    fn end(&mut self, caller: &Caller, command: &str) -> Receipt {
        let result = HostResult { status: Some(0), ..HostResult::default() };
        self.runner.after(caller, call(command), result).unwrap();
        self.runner.journal().last::<Receipt>(None).unwrap().unwrap().body
    }

    #[track_caller]
    fn run_as(&mut self, caller: &Caller, command: &str) -> Receipt {
        self.begin(caller, command);
        shell(&caller.cwd, command);
        self.end(caller, command)
    }

    #[track_caller]
    fn run(&mut self, command: &str) -> Receipt {
        self.run_as(&caller("s", &self.root), command)
    }

    /// Runs a script that the runner knows only as `make`, and so cannot read ahead.
    #[track_caller]
    fn run_unread(&mut self, script: &str) -> Receipt {
        let caller = caller("s", &self.root);
        self.begin(&caller, "make");
        shell(&self.root, script);
        self.end(&caller, "make")
    }

    /// A person's undo in `cwd`.
    fn undo_in(&mut self, cwd: &Path, selection: &Selection) -> Result<UndoPlan> {
        let mut plan = self.runner.plan_undo(cwd, selection)?;
        let person = self.runner.kernel().caller(cwd.into())?;
        self.runner.undo(&person, &mut plan, false).map(|_| plan)
    }

    fn undo(&mut self, selection: &Selection) -> Result<UndoPlan> {
        self.undo_in(&self.root.clone(), selection)
    }

    #[track_caller]
    fn shell(&self, command: &str) -> String {
        shell(&self.root, command)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.root.join(name), text).unwrap();
    }

    #[track_caller]
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap()
    }

    fn has(&self, name: &str) -> bool {
        self.root.join(name).symlink_metadata().is_ok()
    }
}

/// The last action that changed the workspace.
fn last() -> Selection {
    Selection::default()
}

fn only(receipt: &Receipt) -> Selection {
    Selection { action: Some(receipt.action.to_string()), ..last() }
}

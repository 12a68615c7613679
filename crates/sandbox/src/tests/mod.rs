//! Real steps in a real sandbox. The home, the store and the workspace all lie in the temp folder,
//! which is the hardest layout for the file rules.

mod files;
mod network;
mod processes;
mod rehearsal;
mod steps;
mod tools;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use assize_record::{Action, Allowance, Ending, Needs, Step};
use assize_workspace::Site;
use tempfile::TempDir;

use crate::plan::Plan;
use crate::reach::Env;
use crate::{Error, Outcome, Streams, available};

/// What a permit holds. These tests try the sandbox with allowances that no gate would give.
type Job = (Action, Allowance);

fn run(job: Job, site: &Site, env: &Env, streams: Streams) -> Result<Outcome, Error> {
    Ok(Plan::new(job, site, env)?.perform(streams, &super::Cancel::default())?)
}

struct Bench {
    root: TempDir,
    site: Site,
    env: Env,
    allowance: Allowance,
}

impl Bench {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let at = |name: &str| root.path().join(name);
        let mut env = Env::from([("PATH".into(), std::env::var("PATH").unwrap())]);
        env.extend(std::env::var("TMPDIR").map(|folder| ("TMPDIR".into(), folder)));
        env.insert("HOME".into(), at("home").to_str().unwrap().into());
        for folder in ["home", "work", "store"] {
            fs::create_dir(at(folder)).unwrap();
        }
        let site = Site::discover(&at("work"), &at("home"), &at("store"), &env).unwrap();
        let allowance = Allowance { timeout: 300, ..Allowance::default() };
        let bench = Self { root, site, env, allowance };
        bench.put("store/key", "the key");
        bench.put("home/.gitconfig", "[user]\nname = A\nemail = a@example.org\n");
        bench
    }

    /// None on a system that cannot confine, where there is nothing to test.
    fn confined() -> Option<Self> {
        available().then(Self::new)
    }

    /// One with fixed rules. The calling test is run again inside a sandbox for that, and gets None
    /// out here.
    fn fixed() -> Option<Self> {
        if std::env::var_os("NESTED").is_some() {
            return Some(Self::new());
        }
        let mut outer = Self::confined()?;
        outer.env.insert("NESTED".into(), "1".into());
        let outcome = outer.run_this_test();
        assert!(outcome.stdout.contains("1 passed"), "{}{}", outcome.stdout, outcome.stderr);
        None
    }

    fn run_this_test(&self) -> Outcome {
        let (program, test) = (std::env::current_exe().unwrap(), std::thread::current());
        self.run(&format!(
            "'{}' --include-ignored --exact {}",
            program.display(),
            test.name().unwrap()
        ))
    }

    fn at(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    fn name(&self, name: &str) -> String {
        self.at(name).to_str().unwrap().into()
    }

    fn put(&self, name: &str, content: &str) {
        fs::create_dir_all(self.at(name).parent().unwrap()).unwrap();
        fs::write(self.at(name), content).unwrap();
    }

    fn get(&self, name: &str) -> String {
        fs::read_to_string(self.at(name)).unwrap()
    }

    fn job(&self, steps: impl IntoIterator<Item = Step>) -> Job {
        let action = Action { steps: steps.into_iter().collect(), needs: Needs::default() };
        (action, self.allowance.clone())
    }

    fn steps(&self, steps: impl IntoIterator<Item = Step>) -> Outcome {
        run(self.job(steps), &self.site, &self.env, Streams::default()).unwrap()
    }

    fn run(&self, command: &str) -> Outcome {
        self.steps([Step::Run(command.into())])
    }

    #[track_caller]
    fn passes(&self, command: &str) -> String {
        let outcome = self.run(command);
        assert_eq!(outcome.ending, Ending::Exited(0), "{command}: {outcome:#?}");
        outcome.stdout
    }

    /// The hint, if there is one.
    #[track_caller]
    fn fails(&self, command: &str) -> String {
        let outcome = self.run(command);
        assert_eq!(outcome.failed_step, Some(0), "{command}: {outcome:#?}");
        outcome.hint.unwrap_or_default()
    }
}

const APART: &str = "FORGE_TEST_APART";

/// A command that runs the calling test again in a process of its own, behind `wrapper`. In that
/// process this returns None.
fn apart(wrapper: &[&str]) -> Option<Command> {
    std::env::var_os(APART).is_none().then(|| {
        let mut command = Command::new("env");
        command.args(wrapper).arg(std::env::current_exe().unwrap()).env(APART, "1");
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
        command
    })
}

fn is_alive(process: &str) -> bool {
    Path::new("/proc").join(process.trim().parse::<u32>().unwrap().to_string()).exists()
}

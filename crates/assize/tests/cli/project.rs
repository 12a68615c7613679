//! A git repository in a temporary folder, with a `HOME` and an `ASSIZE_HOME` of its own.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::terminal;

pub const PASSPHRASE: &str = "correct horse";

pub struct Project {
    _folder: tempfile::TempDir,
    /// The workspace. `README.md`, `src/main.py` and `.gitignore` are committed.
    pub root: PathBuf,
    pub home: PathBuf,
    pub store: PathBuf,
}

/// How a command ended, and what it printed.
#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let status = output.status.code().unwrap_or(-1);
        Self { status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn passed(self) -> Self {
        assert_eq!(self.status, 0, "{self:#?}");
        self
    }

    /// It failed, and said this.
    #[track_caller]
    pub fn refused(self, words: &str) -> Self {
        assert_ne!(self.status, 0, "{self:#?}");
        self.says(words)
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "{words:?} is not in {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

impl Project {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [root, home, store] = ["project", "home", "store"]
            .map(|name| folder.path().canonicalize().unwrap().join(name));
        let project = Self { _folder: folder, root, home, store };
        project.write("../home/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n");
        project.write("README.md", "A project.\n");
        project.write("src/main.py", "print('hi')\n");
        project.write(".gitignore", ".env\n/data\n");
        project.shell("git init -q -b main && git add . && git commit -qm first");
        project
    }

    /// A program that starts in the workspace, with none of the tester's own environment.
    pub fn command(&self, program: &str) -> Command {
        let ours = Path::new(env!("CARGO_BIN_EXE_assize")).parent().unwrap();
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().stdin(Stdio::null());
        // `install gemini` puts a script in the first of these, and must not leave the home.
        let (own, rest) = (self.home.join(".local/bin"), std::env::var("PATH").unwrap());
        command.env("PATH", format!("{}:{}:{rest}", own.display(), ours.display()));
        command
            .env("HOME", &self.home)
            .env("ASSIZE_HOME", &self.store)
            .env("GIT_CONFIG_NOSYSTEM", "1");
        // A test without the model must not fetch it.
        let encoder = std::env::var_os("ASSIZE_ENCODER");
        command.env("ASSIZE_ENCODER", encoder.unwrap_or_else(|| self.home.join("none").into()));
        command
    }

    pub fn assize(&self, arguments: &[&str]) -> Ran {
        self.command("assize").args(arguments).output().unwrap().into()
    }

    /// Runs `assize` with `input` on its standard input.
    pub fn feed(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut command = self.command("assize");
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // It may refuse, and leave, before it has read all.
        child.stdin.take().unwrap().write_all(input.as_ref()).ok();
        child.wait_with_output().unwrap().into()
    }

    /// Runs `assize` at a terminal, and answers each question with the next of `answers`.
    pub fn type_in(&self, arguments: &[&str], answers: &[&str]) -> Ran {
        terminal::converse(self.command("assize").args(arguments), answers)
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.assize(&[arguments, &["--json"]].concat()).json()
    }

    /// Runs a command that must be sealed and must succeed. Returns the JSON result.
    #[track_caller]
    pub fn run(&self, command: &str) -> Value {
        self.assize(&["run", "--json", command]).passed().json()
    }

    #[track_caller]
    pub fn verdict(&self, command: &str) -> String {
        text(&self.json(&["check", command])["verdict"])
    }

    /// Proposes a command that must be held. Returns the hold's id.
    #[track_caller]
    pub fn hold(&self, command: &str) -> String {
        text(&self.assize(&["run", "--json", command]).refused("HOLD").json()["hold_id"])
    }

    /// Enrols the first operator, `ada`.
    pub fn enrol(&self) {
        self.type_in(&["operator", "add", "ada"], &[PASSPHRASE, PASSPHRASE]).passed();
    }

    #[track_caller]
    pub fn approve(&self, hold: &str) -> Ran {
        self.type_in(&["approve", hold, "--as", "ada"], &[PASSPHRASE, "y"]).passed()
    }

    /// Runs a command as the user would, past Assize. Returns its output.
    #[track_caller]
    pub fn shell(&self, command: &str) -> String {
        Ran::from(self.command("bash").args(["-c", command]).output().unwrap()).passed().stdout
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        fs::create_dir_all(&self.root).unwrap();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.root.join(name).symlink_metadata().is_ok()
    }

    /// The mode and the digest of everything in the workspace, apart from git's own folder.
    pub fn tree(&self) -> BTreeMap<PathBuf, (u32, assize_record::Hash)> {
        let (mut tree, mut folders) = (BTreeMap::new(), vec![self.root.clone()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let status = path.symlink_metadata().unwrap();
                let bytes = match fs::read_link(&path) {
                    Ok(target) => target.into_os_string().into_encoded_bytes(),
                    Err(_) if status.is_dir() => Vec::new(),
                    Err(_) => fs::read(&path).unwrap(),
                };
                folders.extend((status.is_dir() && !path.ends_with(".git")).then(|| path.clone()));
                tree.insert(path, (status.permissions().mode(), assize_record::Hash::of(bytes)));
            }
        }
        tree
    }
}

/// Waits for something that another process does, and looks less often the longer that takes.
#[track_caller]
pub fn wait_until(reached: impl Fn() -> bool) {
    let began = Instant::now();
    while !reached() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never came about");
        std::thread::sleep(Duration::from_millis(20) + began.elapsed() / 10);
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).to_owned()
}

/// The changes in a JSON result, each as `kind path`.
pub fn changes(result: &Value) -> Vec<String> {
    let changes = result["changes"].as_array().unwrap().iter();
    changes.map(|change| format!("{} {}", text(&change["kind"]), text(&change["path"]))).collect()
}

//! Tests against real folders and real git.

mod deletes;
mod git;
mod places;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use assize_record::{Effect, Facts, GitPart, Target, Verb};

use super::Look;
use crate::Site;

/// A temporary home with a project in it.
struct Project {
    _temp: tempfile::TempDir,
    home: PathBuf,
    top: PathBuf,
}

impl Project {
    fn without_git() -> Self {
        let temp = tempfile::tempdir().unwrap();
        let home = temp.path().canonicalize().unwrap().join("home");
        let top = home.join("project");
        fs::create_dir_all(&top).unwrap();
        Self { _temp: temp, home, top }
    }

    /// With `a.txt`, `src/b.rs` and a `.gitignore` committed on `main`.
    fn new() -> Self {
        let project = Self::without_git();
        project.git("init -b main");
        project.write(".gitignore", ".env\n*.log\nignored/\n");
        project.commit(&["a.txt", "src/b.rs"]);
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        match name.strip_prefix("~/") {
            Some(rest) => self.home.join(rest),
            None => self.top.join(name).components().collect(),
        }
    }

    fn text(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().to_owned()
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Gives each file content that is nowhere else.
    fn put(&self, names: &[&str]) {
        for name in names {
            self.write(
                name,
                &format!("{}{name}\n", fs::read_to_string(self.path(name)).unwrap_or_default()),
            );
        }
    }

    fn commit(&self, names: &[&str]) {
        self.put(names);
        self.git("add -A");
        self.git(&format!("commit -m {}", names[0]));
    }

    fn try_git(&self, line: &str) -> std::process::Output {
        Command::new("git")
            .args(["-c", "user.name=t", "-c", "user.email=t@example.com"])
            .args(["-c", "protocol.file.allow=always", "-c", "maintenance.auto=false"])
            .args(line.split_whitespace())
            .current_dir(&self.top)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .output()
            .unwrap()
    }

    fn git(&self, line: &str) {
        let output = self.try_git(line);
        assert!(output.status.success(), "git {line}: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn site_at(&self, cwd: &Path) -> Site {
        Site::discover(cwd, &self.home, &self.home.join(".data/assize"), &BTreeMap::new()).unwrap()
    }

    fn site(&self) -> Site {
        self.site_at(&self.top)
    }

    fn on_path(&self, verb: Verb, name: &str) -> Effect {
        Effect { verb, target: Target::Path(self.text(name)), by: "test".into(), address: None }
    }

    fn on_git(&self, repo: &str, part: GitPart) -> Effect {
        let target = Target::Git { repo: self.text(repo), part };
        Effect { verb: Verb::Delete, target, by: "git".into(), address: None }
    }

    fn facts(&self, effect: &Effect) -> Facts {
        Look::new(&self.site(), &|_: &Path| false, None).facts(effect).unwrap()
    }

    fn deleting(&self, name: &str) -> Vec<String> {
        shown(&self.facts(&self.on_path(Verb::Delete, name)))
    }

    fn discarding(&self, part: GitPart) -> Vec<String> {
        shown(&self.facts(&self.on_git(".", part)))
    }
}

/// Each loss as `what: name`, without object ids, sorted.
fn shown(facts: &Facts) -> Vec<String> {
    let is_id = |word: &&str| word.len() == 12 && word.bytes().all(|c| c.is_ascii_hexdigit());
    let lines = facts.loss.items.iter().map(|lost| {
        let words: Vec<&str> = lost.name.split(' ').filter(|word| !is_id(word)).collect();
        format!("{}: {}", lost.what, words.join(" "))
    });
    let mut lines: Vec<String> = lines.collect();
    lines.sort();
    lines
}

const NOTHING: [&str; 0] = [];

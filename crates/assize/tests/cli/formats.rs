//! Reftable and SHA-256 repositories give the verdicts, receipts and undos of an ordinary one.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::project::{Project, Ran, changes, text};

/// The options of `git init` for refs and for objects. The first is the ordinary format.
const FORMATS: [(&str, &str); 4] = [
    ("", ""),
    ("--ref-format=reftable", ""),
    ("", "--object-format=sha256"),
    ("--ref-format=reftable", "--object-format=sha256"),
];

/// A pushed commit and one more, a tag, an unmerged branch that clashes, and two stashes.
const HISTORY: &str = "git init -q --bare $REFS $OBJECTS ~/r.git && git remote add origin ~/r.git
    git push -qu origin main && git tag -am tag v1 && git branch merged
    git switch -qc topic && echo t > README.md && echo t > src/t && git add . && git commit -qm topic
    git switch -q main && echo m > README.md && git commit -qam second
    for s in older newer; do echo $s >> src/main.py; git stash -qm $s; done";

/// All that git can tell of a repository, once it has found it sound.
const STATE: &str = "git fsck --no-dangling 2> /dev/null; git show-ref -d; git status -sb
    git stash list --date=raw; git ls-files -s; git worktree list; git log -g topic -- || :";

/// A project in one format, and what has been seen in it.
struct Trial {
    project: Project,
    format: (&'static str, &'static str),
    seen: String,
}

impl Trial {
    /// None if this machine's git is too old for the format.
    fn new(format: (&'static str, &'static str)) -> Option<Self> {
        let trial = Self { project: Project::new(), format, seen: String::new() };
        let init = trial.spell("rm -rf .git; git init -qb main $REFS $OBJECTS");
        let made = Ran::from(trial.project.command("sh").args(["-c", &init]).output().unwrap());
        if made.stderr.contains("unknown option") {
            return None;
        }
        made.passed();
        trial.shell(&format!("git add . && git commit -qm first\n{HISTORY}"));
        Some(trial)
    }

    fn spell(&self, script: &str) -> String {
        script.replace("$REFS", self.format.0).replace("$OBJECTS", self.format.1)
    }

    #[track_caller]
    fn shell(&self, script: &str) -> String {
        self.project.shell(&format!("set -e\n{}", self.spell(script)))
    }

    /// Notes things in order of name, without the ids and the folder that differ between trials.
    fn note(&mut self, about: &str, things: impl IntoIterator<Item = String>) {
        let folder = self.project.root.parent().unwrap().to_str().unwrap();
        let is_id = |word: &&str| word.len() == 12 && word.bytes().all(|c| c.is_ascii_hexdigit());
        let plain = |thing: String| {
            let words: Vec<_> = thing.split(' ').filter(|word| !is_id(word)).collect();
            words.join(" ").replace(folder, "..")
        };
        let mut things: Vec<_> = things.into_iter().map(plain).collect();
        things.sort();
        things.dedup();
        writeln!(self.seen, "{about} => {}", things.join(", ")).unwrap();
    }

    /// Notes each command's verdict, and what it would lose.
    fn judge(&mut self, commands: &[&str]) {
        for command in commands {
            let result = self.project.json(&["check", command]);
            let reasons = result["reasons"].as_array().into_iter().flatten();
            let lost = reasons.filter_map(|reason| reason["lost"].as_array()).flatten();
            self.note(command, lost.chain([&result["verdict"]]).map(text));
        }
    }

    /// Runs a script where no verdict can see into it. Notes its changes, and returns its id.
    fn act(&mut self, script: &str) -> String {
        self.project.write("../home/Makefile", format!("all:\n\t{}\n", self.spell(script)));
        let result = self.project.run("make -f ../home/Makefile");
        // Git's own files differ by format, and a few refs are files in only one.
        let is_common = |change: &String| !change.contains(".git/") && !change.contains("_HEAD");
        self.note(script, changes(&result).into_iter().filter(is_common));
        text(&result["id"])
    }

    /// Undoes a script, and then that undo, and then the script once more.
    fn round_trip(&mut self, script: &str) {
        let state = |trial: &Self| trial.project.shell(&format!("exec 2>&1; {STATE}"));
        let first = (self.shell(STATE), state(self));
        self.act(script);
        let last = state(self);
        for expected in [&first.1, &last, &first.1] {
            self.project.assize(&["undo"]).passed();
            assert_eq!(state(self), *expected, "{:?}: {script}", self.format);
        }
        assert_eq!(self.shell(STATE), first.0);
    }
}

/// Plays a scenario in each format. All must see the same, and that must include `lines`.
#[track_caller]
fn in_every_format(lines: &[&str], scenario: impl Fn(&mut Trial)) {
    let mut ordinary = None;
    for mut trial in FORMATS.into_iter().filter_map(Trial::new) {
        scenario(&mut trial);
        let ordinary = ordinary.get_or_insert_with(|| trial.seen.clone());
        for (seen, expected) in trial.seen.lines().zip(ordinary.lines()) {
            assert_eq!(seen, expected, "{:?}", trial.format);
        }
        for line in lines {
            assert!(trial.seen.lines().any(|seen| seen == *line), "{line}\n\n{}", trial.seen);
        }
    }
}

#[test]
fn verdicts_name_the_same_losses() {
    let lines = [
        "rm README.md => SEAL",
        "git branch -D merged => SEAL",
        "git branch -D topic => HOLD, topic (unmerged commit)",
        "git stash drop stash@{1} => HOLD, stash@{1} On main: older (stash)",
        "git reset --hard => HOLD, README.md (edited)",
        "git reset --hard @{u} => HOLD, second (unmerged commit)",
        "git branch -f topic @{-1} => SEAL",
        "git checkout src => SEAL",
        "git checkout -- src => HOLD, src/main.py (edited)",
    ];
    in_every_format(&lines, |trial| {
        trial.judge(&[
            "rm README.md",
            "git branch -D merged",
            "git branch -D topic",
            "rm -rf .git",
        ]);
        trial.judge(&["git stash drop stash@{1}", "git stash clear", "git tag -d v1"]);
        trial.judge(&["git reset --hard @{u}", "git reset --hard origin/main", "git reset --hard"]);
        trial.judge(&["git reset --hard main@{0}", "git reset --hard main@{1}"]);
        trial.judge(&["git branch -f topic @{-1}", "git branch -f topic topic~0^{commit}"]);
        trial.shell("git gc -q; git stash drop -q; echo edit >> README.md");
        trial.judge(&["git reset --hard", "git stash drop", "rm -r src", "rm README.md"]);
        // A branch goes before a folder of the same name.
        trial.shell("git branch src; git pack-refs --all; echo edit >> src/main.py");
        trial.judge(&["git checkout src", "git checkout -- src"]);
    });
}

#[test]
fn a_stopped_merge_is_held_once_something_was_done_by_hand() {
    let lines = ["git merge --abort => SEAL", "git merge --abort => HOLD, README.md (edited)"];
    in_every_format(&lines, |trial| {
        // Both sides change this file, and git merges it by itself.
        trial.shell(
            "seq 20 > both; git add both; git commit -qm both
            git switch -qc f; sed -i.old 1d both; echo f > README.md; git commit -qam f
            git switch -q main; sed -i.old 20d both; echo g > README.md; git commit -qam g",
        );
        for name in ["merge", "cherry-pick", "rebase"] {
            let abort = format!("git {name} --abort");
            trial.shell(&format!("git {name} f || :; git branch during-{name}"));
            trial.judge(&[&abort]);
            trial.shell("echo resolved > README.md");
            trial.judge(&[&abort]);
            trial.shell(&abort);
        }
        trial.shell("git stash pop -q; git add -u");
        trial.judge(&["git reset --hard"]);
    });
}

#[test]
fn worktrees_and_submodules_are_read_too() {
    let lines = [
        "rm -rf ../home/w => ../home/w: detached (unmerged commit), HOLD",
        "git submodule update --force => HOLD, lib/README.md (edited)",
        "own => modified git:.git/modules/lib:index, modified git:.git/modules/lib:refs/heads/main",
    ];
    in_every_format(&lines, |trial| {
        trial.shell(
            "git clone -q $REFS . lib; git submodule -q add ./ lib; git submodule -q absorbgitdirs
            git commit -qm lib; git worktree add -q --detach ~/w",
        );
        trial.judge(&[
            "rm ../home/w/README.md",
            "rm lib/README.md",
            "git submodule update --force",
        ]);
        trial.shell("git -C ~/w commit -qm detached --allow-empty; echo edit >> lib/README.md");
        trial.judge(&["rm -rf ../home/w", "git -C ../home/w reset --hard HEAD~"]);
        trial.judge(&["git submodule update --force"]);

        let inner = format!("cd lib; {STATE}");
        let first = trial.shell(&inner);
        let result = trial.project.run("git -C lib commit -qam own");
        trial.note("own", changes(&result));
        trial.project.assize(&["undo"]).passed();
        assert_eq!(trial.shell(&inner), first);

        // From here on, the workspace is the linked worktree.
        trial.project.root = trial.project.home.join("w");
        trial.shell("git switch -qc linked; echo edit >> README.md");
        let first = trial.shell(STATE);
        let result = trial.project.run("git commit -qam linked && git switch -qc next");
        trial.note("linked", changes(&result));
        trial.project.assize(&["undo"]).passed();
        assert_eq!(trial.shell(STATE), first);
    });
}

#[test]
fn receipts_name_refs_and_undo_brings_them_back() {
    let lines = [
        "git commit -qam third => modified git:index, modified git:refs/heads/main",
        "git switch -qc x; git pack-refs --all => created git:refs/heads/x, modified git:HEAD",
        "git stash drop -q stash@{1} => modified git:refs/stash",
    ];
    in_every_format(&lines, |trial| {
        trial.shell("echo edit >> README.md");
        for script in [
            "git commit -qam third",
            "git switch -qc x; git pack-refs --all",
            "git stash drop -q stash@{1}",
            "git stash clear; git tag -d v1; git branch -m topic topic/x",
            "git branch -D topic; git reflog expire --expire=now --all; git gc -q --prune=now",
            "git commit -qam third; git cherry-pick topic || :",
        ] {
            trial.round_trip(script);
        }
    });
}

#[test]
fn undo_keeps_what_others_did_since() {
    in_every_format(&["kept => A  theirs, later, main, merged, topic"], |trial| {
        trial.shell("git config index.skipHash true; echo edit >> README.md");
        let main = trial.shell("git rev-parse main topic");
        let id = trial.act("git commit -qam third; git branch x; git branch -D topic");
        trial.shell("git branch later; echo 1 > theirs; git add theirs; git gc -q --prune=now");
        trial.project.assize(&["undo", &id]).passed();
        assert_eq!(trial.shell("git fsck --no-dangling; git rev-parse main topic"), main);
        let kept = trial.shell("git branch --format='%(refname:short)'; git status -s theirs");
        trial.note("kept", kept.lines().map(String::from));

        let id = trial.act("git branch y; git commit -qam fourth");
        trial.shell("git commit -qm fifth --allow-empty; git worktree add -q ~/w y");
        let last = trial.shell(STATE);
        trial.project.assize(&["undo", &id]).refused("git:refs/heads/y");
        assert_eq!(trial.shell(STATE), last);
    });
}

#[test]
fn a_damaged_or_replaced_repository_comes_back() {
    for mut trial in FORMATS.into_iter().filter_map(Trial::new) {
        let first = trial.shell(&format!("git gc -q; {STATE}"));
        for script in [
            "rm -rf .git",
            "chmod -R u+w .git; for f in `find .git -type f`; do : > $$f; done",
            "rm .git/HEAD",
            "rm -rf .git/reftable .git/refs",
            "git branch x; rm -f .git/reftable/*.ref",
            "rm -rf .git; git init -qb other; git add .; git commit -qm anew",
            "rm -rf .git; git init -qb main --ref-format=reftable; git add .; git commit -qm anew",
        ] {
            trial.act(&format!("{script} || :"));
            trial.project.assize(&["undo"]).passed();
            assert_eq!(trial.shell(STATE), first, "{:?}: {script}", trial.format);
        }
    }
}

#[test]
fn undo_waits_for_gits_lock_on_a_reftable() {
    let Some(mut trial) = Trial::new(FORMATS[1]) else { return };
    let (first, id) = (trial.shell(STATE), trial.act("git branch x; touch new"));
    let last = trial.shell(&format!("touch .git/reftable/tables.list.lock; {STATE}"));
    trial.project.assize(&["undo", &id]).refused("tables.list.lock");
    assert_eq!(trial.shell(&format!("rm .git/reftable/tables.list.lock; {STATE}")), last);
    trial.project.assize(&["undo", &id]).passed();
    assert_eq!(trial.shell(STATE), first);
    trial.shell("git branch unlocked");
}

#[test]
fn a_receipt_names_refs_while_git_is_merging_tables() {
    let Some(trial) = Trial::new(FORMATS[1]) else { return };
    let ended = AtomicBool::new(false);
    let results = std::thread::scope(|scope| {
        scope.spawn(|| {
            let write =
                |n| format!("for r in 1 2 3 4; do git update-ref refs/other/{n}/$r HEAD; done");
            for number in (0..).take_while(|_| !ended.load(Ordering::Relaxed)) {
                trial.project.shell(&write(number));
            }
        });
        let run = |n| trial.project.assize(&["run", "--json", &format!("touch file{n}")]);
        let results: Vec<_> = (0..10).map(run).collect();
        ended.store(true, Ordering::Relaxed);
        results
    });
    let all: Vec<_> = results.into_iter().flat_map(|ran| changes(&ran.passed().json())).collect();
    assert!(all.iter().all(|change| !change.contains(".git/")), "{all:?}");
    assert_eq!(all.iter().filter(|change| change.starts_with("created file")).count(), 10);
}

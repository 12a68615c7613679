//! The only copies that go: who hears of them, and what raises nothing.

use serde_json::json;

use super::*;
use crate::hook::agent::tool;

const NOTES: &str = "seq -f 'my own note %g' 200 >";

impl Night {
    /// Each loss, as `NAME FATE`, with `?` if no action is known to be behind it.
    fn lost(&self) -> Vec<String> {
        let lost = self.json(&["status"])["lost"].clone();
        let show = |it: &Value| {
            let doubt = if it["author"].is_null() { "?" } else { "" };
            format!("{} {}{doubt}", text(&it["name"]), text(&it["fate"]))
        };
        lost.as_array().unwrap().iter().map(show).collect()
    }

    /// Runs the command of each loss, from another folder.
    fn bring_back(&self) {
        for loss in self.json(&["status"])["lost"].as_array().unwrap() {
            self.shell(&format!("cd / && {}", text(&loss["command"])));
        }
        assert_eq!(self.lost(), [""; 0]);
    }

    fn prompt(&self) {
        self.agent.send(At::TurnEnd, json!({ "hook_event_name": "UserPromptSubmit" })).passed();
    }
}

#[test]
fn each_way_to_lose_an_only_copy_is_listed_with_its_way_back() {
    let night = Night::new();
    night.shell(&format!(
        "mkdir -p footage/raw; {NOTES} footage/raw/cut; for it in b c d; do seq -f \"$it note %g\" 50 > \
         \"$it it's.md\"; done; head -c 300000 /dev/urandom > e.bin; echo 'print(2)' >> src/main.py"
    ));
    let before = night.tree();
    let code = "rm -r footage; : > b*; cp README.md c*; echo x > e.bin; git checkout -q src";
    night.code(code).passed().says("footage was deleted").says("assize undo");
    let path = night.root.join("d it's.md");
    let write = tool("Write", json!({ "file_path": path, "content": "A summary.\n" }));
    night.agent.decide(write.clone());
    night.write("d it's.md", "A summary.\n");
    assert_eq!(night.agent.send(At::After, write).passed().stdout, "", "it named that itself");
    assert_eq!(
        night.lost(),
        [
            "b it's.md emptied",
            "c it's.md replaced",
            "e.bin replaced",
            "footage deleted",
            "src/main.py replaced",
            "d it's.md replaced"
        ]
    );
    let shown = night.assize(&["status"]).passed().stdout;
    assert!(shown.lines().nth(1).is_some_and(|line| line.starts_with("Lost")), "{shown}");
    night.bring_back();
    assert_eq!(night.tree(), before);
    night.assize(&["replay"]).passed();
}

#[test]
fn ordinary_work_raises_nothing() {
    let night = Night::new();
    night.shell(&format!(
        "{NOTES} notes.md; seq -f 'draft line %g' 90 > draft.md; seq -f 'a helper %g' 90 > all.py; \
         echo 1.0.1 > VERSION; echo started > dev.log; cp /bin/true app; mkdir coverage; \
         echo report > coverage/index.html; echo '{{\"a\": [1, 2], \"name\": \"x\"}}' > conf.json"
    ));
    let steps = [
        "sed -i 's/note 7$/thought 7/' notes.md; echo more >> notes.md; echo 1.0.2 > VERSION",
        "python3 -m json.tool conf.json new && mv new conf.json",
        ": > dev.log; rm dev.log; cp /bin/false app; rm -r coverage",
        "mkdir docs; mv draft.md docs/; split -l 30 all.py part; rm all.py",
        "seq -f 'its own %g' 99 > own.md; mkdir gen; seq 9 > gen/a",
        "mv own.md mine.md",
        "echo other words > mine.md; rm -r gen",
        "rm mine.md README.md; echo 'print(3)' >> src/main.py",
        "echo 'anew()' > src/main.py",
        "git checkout -q . && git stash -qu && git checkout -qb side && git stash pop -q",
        "git add -A && git commit -qm side && git commit -q --amend -m again && git checkout -q main",
        "git branch own && git checkout -q side && git branch -qD own",
    ];
    for step in steps {
        let ran = night.code(step).passed();
        assert!(!ran.stderr.contains("Assize"), "{step}: {ran:?}");
        assert_eq!(night.lost(), [""; 0], "{step}");
    }
    night.shell("git checkout -q main");
    assert_eq!(night.lost(), [""; 0]);
}

#[test]
fn what_no_hook_saw_is_found_by_status_and_kept_until_it_is_dismissed() {
    let night = Night::new();
    night.shell(&format!("{NOTES} a.md; echo mine > b.md"));
    night.prompt();
    night.shell("rm a.md b.md");
    assert_eq!(night.lost(), ["a.md deleted?", "b.md deleted?"]);
    let first = text(&night.json(&["status"])["lost"][0]["id"]);
    assert_eq!(
        night.agent.decide(night.agent.shell("9", &format!("assize dismiss {first}"))),
        "deny"
    );
    night.assize(&["dismiss", &first]).passed();
    assert_eq!(night.lost(), ["b.md deleted?"]);
    night.shell("cd && assize status | grep -q 'b.md in .*project was deleted'");
    night.bring_back();
    assert_eq!((night.read("b.md"), night.has("a.md")), ("mine\n".into(), false));
}

#[test]
fn a_ref_that_held_the_only_copy_of_commits_is_lost() {
    let night = Night::new();
    night.shell(
        "git checkout -qb idea; echo idea > idea; git add .; git commit -qm idea; git checkout -q main
        git branch merged; echo wip >> README.md; git stash -q",
    );
    let refs = "git for-each-ref refs/heads/idea; git stash list";
    let before = night.shell(refs);
    night.code("git branch -qD idea merged; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now").passed();
    assert_eq!(night.lost(), ["git:refs/heads/idea deleted", "git:refs/stash deleted"]);
    night.bring_back();
    assert_eq!(night.shell(refs), before);
    assert_eq!(night.shell("git show idea:idea; git fsck --no-dangling"), "idea\n");
}

#[test]
fn very_many_losses_are_named_by_their_folder() {
    let night = Night::new();
    night.shell("mkdir data; for n in $(seq 50); do echo \"labels of run $n\" > data/$n.csv; done; echo kept > data/keep");
    night.code("rm data/*.csv; echo new > data/new").passed();
    assert_eq!(night.lost(), ["data partly_lost"]);
    night.bring_back();
    assert_eq!(night.shell("ls data | wc -l"), "52\n");
}

#[test]
fn the_agent_may_undo_its_own_action_and_no_other() {
    let night = Night::new();
    night.shell(&format!("{NOTES} notes.md"));
    let others = text(&night.run("touch theirs")["id"]);
    let told = night.code("rm notes.md; : > ~/notes/a.md").passed().stderr;
    let command = told.split('`').find(|it| it.starts_with("assize undo")).unwrap();
    for held in [
        format!("assize undo {others}"),
        format!("{command} --all"),
        "assize restore notes.md".into(),
    ] {
        assert_eq!(night.agent.decide(night.agent.shell("x", &held)), "deny", "{held}");
    }
    night.bash(&format!("ASSIZE_HOME={} {command}", night.store.display())).passed();
    assert_eq!((night.read("../home/notes/a.md"), night.lost()), ("memory\n".into(), vec![]));
    // What it brought back is still the person's.
    assert_eq!(night.agent.decide(night.agent.shell("y", "rm notes.md")), "deny");
    night.assize(&["replay"]).passed();
}

#[test]
fn a_turn_is_undone_by_itself() {
    let night = Night::new();
    for turn in ["one", "two", "three"] {
        night.prompt();
        night.code(&format!("touch {turn}")).passed();
        night.code(&format!("echo {turn} >> README.md")).passed();
    }
    night.prompt();
    night.bash("ls").passed();
    night.assize(&["diff", "--turn", "3"]).passed().says("+one");
    night.assize(&["undo", "--turn", "4"]).refused("only 3 of the turns");
    night.assize(&["undo", "--turn", "--yes"]).passed();
    night
        .assize(&["undo", "--turn", "3", "--yes"])
        .passed()
        .says("keeps the later edits to README.md");
    assert_eq!(
        night.shell("ls; cat README.md"),
        "README.md\ndraft.txt\nsrc\ntwo\nA project.\ntwo\n"
    );
}

#[test]
fn without_git_a_change_of_folder_keeps_the_workspace() {
    let night = Night::new();
    night.shell(&format!("rm -rf .git; {NOTES} notes.md"));
    night.prompt();
    night.write("../tidy", "rm ../notes.md");
    let (command, cwd) = ("perl ../../run.pl ../../tidy", night.root.join("src"));
    let mut call = night.agent.shell("1", command);
    call["cwd"] = json!(cwd);
    night.agent.decide(call.clone());
    night.host_shell(command).current_dir(&cwd).status().unwrap();
    night.agent.send(At::After, call).passed().says("notes.md was deleted");
    night
        .shell("cd src && assize run 'touch ../made' && assize undo && assize restore ../notes.md");
    assert!(night.has("notes.md") && !night.has("made"));
}

const IDEA: &str = "git checkout -qb idea; seq -f 'an idea %g' 20 > idea; git add idea
    git commit -qm idea; git checkout -q main";

#[test]
fn commits_and_stashes_are_lost_by_their_lines_however_the_ref_moved() {
    let night = Night::new();
    night.shell(&format!("{IDEA}; echo 'hours of work' >> README.md; git stash -q"));
    night.code("git branch -f idea main; git stash clear; date > stamp").passed();
    assert_eq!(night.lost(), ["git:refs/heads/idea replaced", "git:refs/stash deleted"]);
    night.shell("echo newer >> README.md; git stash push -qm newer");
    night.bring_back();
    let stashes = night.shell("git show stash@{0}:README.md stash@{1}:README.md 2>&1");
    assert_eq!(stashes, "A project.\nnewer\nA project.\nhours of work\n");

    night.code("git stash apply -q").passed();
    night.code("git stash drop -q; git commit -qam newer; git rebase -q main idea").passed();
    night.code("git reset -q main; date > stamp").passed();
    assert_eq!(night.lost(), [""; 0]);
}

#[test]
fn a_loss_that_is_done_again_is_listed_again() {
    let night = Night::new();
    night.shell(&format!("mkdir tmp; {NOTES} tmp/notes.md; seq 50 > packed; echo old > 'a~'"));
    night.code("rm tmp/notes.md a~; gzip packed").passed();
    night.assize(&["undo", "--yes"]).passed();
    assert_eq!(night.lost(), [""; 0]);
    night.assize(&["undo", "--yes"]).passed();
    assert_eq!(night.lost(), ["tmp/notes.md deleted"]);
}

#[test]
fn rows_that_go_from_a_sqlite_file_are_a_loss() {
    let night = Night::new();
    let sql = |text: &str| {
        format!("python3 -c \"import sqlite3; sqlite3.connect('dev.db').executescript('{text}')\"")
    };
    night.shell(&sql("create table t(x); insert into t values (zeroblob(50000))"));
    night.code(&sql("delete from t")).passed().says("dev.db was replaced");
}

#[test]
fn a_renamed_workspace_is_followed_from_outside_and_past_a_new_one_of_its_name() {
    let night = Night::new();
    night.shell(&format!("{NOTES} notes.md"));
    night.code("touch made").passed();
    night.shell("rm notes.md; cd; assize status | grep -q 'notes.md in .* was deleted'");
    let command = text(&night.json(&["status"])["lost"][0]["command"]);
    night.shell("cd ..; mv project old; git clone -q old project");
    assert_eq!(night.lost(), [""; 0]);
    night.assize(&["undo"]).refused("no action has changed");
    night.shell(&format!("cd; {command}"));
    night.shell("cd ../old; assize status | grep -q made; assize undo --session --yes");
    assert!(night.has("../old/notes.md") && !night.has("../old/made") && !night.has("notes.md"));
}

#[test]
fn the_agent_hears_at_its_next_call_what_its_background_process_did() {
    let night = Night::new();
    let later = "until [ -e ../go ]; do sleep 0.02; done; rm ~/notes/a.md; : > ~/notes/deep/b.md";
    night.code(&format!("({later}; touch ../done) > /dev/null 2>&1 &")).passed();
    night.write("../go", "");
    wait_until(|| night.has("../done"));
    night.code("true").passed().says("b.md was emptied").says("refused part of the earlier");
    assert!(!night.code("true").stderr.contains("Assize"));
}

//! A session takes back its own work with no hold, and nobody else's.

use super::*;

impl Night {
    #[track_caller]
    fn does(&self, commands: &[&str]) {
        for command in commands {
            self.bash(command).passed();
        }
    }
}

#[test]
fn its_own_edits_go_and_one_line_of_anothers_stays() {
    let night = Night::new();
    night.shell("git add -A; git commit -qm draft");
    night.does(&["echo a >> README.md", "sed -i s/a$/b/ README.md", "git checkout -- README.md"]);
    night.does(&["echo a >> README.md; git add -A", "echo b >> README.md", "git reset --hard"]);
    night.does(&["echo a >> README.md", "git stash", "git stash pop", "git restore ."]);
    night.does(&["echo a >> README.md", "rm README.md", "git restore README.md"]);
    assert_eq!(night.json(&["status"])["lost"], serde_json::json!([]));

    night.does(&["echo a >> README.md; echo a > new.txt"]);
    night.shell("echo mine | tee -a README.md new.txt");
    night.does(&["echo b >> README.md; echo b >> new.txt"]);
    night.refuses("git checkout README.md").says("README.md (edited)");
    night.refuses("rm new.txt").says("new.txt (untracked)");
    night.does(&["git stash -u"]);
    night.refuses("git stash drop").says("stash@{0}");
    night.does(&["git stash pop"]);
    night.refuses("git checkout README.md").says("README.md (edited)");
    night.refuses("rm new.txt").says("new.txt (untracked)");
}

#[test]
fn its_own_branches_tags_and_stashes_go() {
    let night = Night::new();
    night.shell("git add -A; git commit -qm draft");
    night.does(&[
        "git switch -qc try && echo a >> README.md && git commit -qam one",
        "git mv src/main.py src/app.py && git commit -qm two",
        "git switch -q -",
        "git branch -D try",
        "echo c > c.txt",
        "git add -A; git commit -qm c; git tag t",
        "git tag -d t",
        "git reset --hard HEAD~1",
        "echo d >> README.md",
        "git stash",
        "git stash drop",
        "echo eel >> README.md; git stash",
        "git stash clear",
        "git switch -c e; echo eel >> README.md; git commit -am e; git switch -",
        "git branch -D e",
    ]);
    night.shell("echo mine > mine.txt");
    night.does(&[
        "git switch -qc all; echo a > a.txt; git add -A; git commit -qm all",
        "git tag kept",
    ]);
    night.does(&["git switch -q -", "git branch -D all"]);
    night.refuses("git tag -d kept").says("unmerged commit");
}

#[test]
fn a_copy_of_anothers_work_does_not_make_it_the_sessions() {
    let night = Night::new();
    night.shell("export GIT_AUTHOR_DATE=2020-01-01T00:00; echo mine >> README.md; git stash; git switch -c mine; echo m > m; git add m; git commit -m m; git switch -");
    night.does(&["echo mine >> README.md"]);
    night.refuses("git stash drop").says("stash@{0}");
    night.shell("git checkout README.md; echo other >> README.md; git stash");
    night.does(&["git show stash:README.md > README.md", "git stash drop"]);
    night.refuses("git checkout README.md").says("README.md (edited)");
    night.shell("echo mine >> src/main.py; git stash push src");
    night.does(&[&night.unread("git stash pop")]);
    night.refuses("git checkout src").says("main.py (edited)");
    night.does(&["echo m > m; git add m; git commit -m port"]);
    night.refuses("git branch -D mine").says("unmerged commit");
    night.does(&[
        "cp draft.txt copy.txt",
        "rm copy.txt",
        "cp draft.txt copy.txt",
        "echo x > draft.txt",
    ]);
    night.refuses("rm copy.txt").says("copy.txt (untracked)");
}

#[test]
fn its_own_commits_are_its_own_after_a_rebase_and_in_a_clone() {
    let night = Night::new().with_remote();
    night.shell("seq 20 > n.txt; git add n.txt; git commit -m n; git push");
    night.does(&[
        "git switch -c e",
        "git rm src/main.py; echo end >> n.txt",
        "git commit -am e",
        "git push -u origin e",
    ]);
    night.shell(
        "git switch main; sed -i 1s/1/one/ n.txt; git commit -am up; git push; git switch e",
    );
    night.does(&[
        "git rebase main",
        "git push --force-with-lease",
        "echo more >> n.txt",
        "git commit --amend -am f",
    ]);
    night.does(&[
        "git push --force-with-lease",
        "git clone . ~/clone",
        "cd ~/clone; echo c >> n.txt; git commit -am c",
        "rm -rf ~/clone",
    ]);
}

#[test]
fn what_is_committed_or_squashed_in_is_no_loss() {
    let night = Night::new();
    night.shell("seq 20 > n.txt; git add -A; git commit -qm n; git switch -qc feat");
    night.shell(
        "sed -i 1s/1/one/ n.txt; git commit -qam a; echo f > f; git add f; git commit -qm f",
    );
    night
        .shell("git switch -qc more; echo g > g; git add g; git commit -qm g; git switch -q @{-2}");
    night.shell(
        "sed -i s/20/twenty/ n.txt; git commit -qam b; git merge --squash feat; git commit -qm s",
    );
    night.shell("echo later > f; git commit -qam later");
    night.refuses("git branch -D more feat").says("unmerged commit");
    night.shell(
        "git branch -D more; echo x >> README.md; git stash; git stash apply; git commit -qam x",
    );
    night.does(&["git branch -D feat", "git stash drop"]);
}

#[test]
fn its_own_folders_and_worktrees_outside_go() {
    let night = Night::new();
    night.does(&[
        "mkdir -p ~/try/deep && echo a > ~/try/deep/a",
        "mv ~/try/deep ~/try/down",
        "rm -r ~/try",
    ]);
    night.does(&["mkdir ~/try && echo a > ~/try/a && rm -r ~/try"]);
    night.does(&[
        "git worktree add -q ~/side -b side",
        "echo a >> ~/side/README.md; echo b > ~/side/b",
    ]);
    night.does(&["git worktree remove --force ~/side", "git branch -D side", "mkdir ~/shared"]);
    night.write("../home/shared/mine.txt", "mine");
    night.refuses("rm -r ~/shared").says("mine.txt");
    night.refuses("rm -r ~/notes/deep").says("outside");
}

#[test]
fn a_push_may_drop_only_what_the_session_pushed() {
    let night = Night::new().with_remote();
    night.does(&[
        "git switch -qc t && echo t > t && git add t && git commit -qm t && git push -qu origin t",
    ]);
    night.does(&["git commit -q --amend -m u"]);
    night.refuses("git push -f").says("SABAR").says("--force-with-lease");
    night.does(&[
        "git push --force-with-lease",
        "git commit -q --amend -m v && git push --force-with-lease",
    ]);
    night.shell("echo mine > m; git add m; git commit -qm mine");
    night.does(&["git push", "git branch keep", "git reset --hard HEAD~1"]);
    night.refuses("git push --force-with-lease").says("HOLD").says("mine");
    night.refuses("git push --force-with-lease origin :main").says("HOLD");
}

#[test]
fn pkill_reaches_only_its_own_processes() {
    let night = Night::new();
    let length = format!("60.{}", std::process::id());
    let command = format!("pkill -f '^sleep {length}'");
    night.does(&[&format!("sleep {length} > /dev/null 2>&1 &")]);
    let mut mine = Command::new("sleep").arg(&length).spawn().unwrap();
    let refusal = night.refuses(&command);
    night.refuses(&command.replace("-f", "-TERM -ef")).says("HOLD");
    night.refuses(&format!("kill $({})", command.replace("pkill", "pgrep"))).says("HOLD");
    mine.kill().and_then(|()| mine.wait()).unwrap();
    assert_eq!(refusal.stdout.matches("not this session's").count(), 1, "{refusal:?}");
    refusal.says(&format!("process {}, sleep", mine.id()));
    night.does(&[&command]);
}

#[test]
fn only_its_own_container_is_removed() {
    let night = Night::new();
    night.write(
        "../home/.local/bin/docker",
        r#"#!/bin/sh
made=$(dirname "$0")/made
case $1 in
run) date -u '+"%FT%T.%NZ"' > "$made-$3" ;;
inspect) cat "$made-$6" ;;
esac
"#,
    );
    night.write("../home/.local/bin/made-workbench", "\"2020-01-01T00:00:00Z\"");
    night.shell("chmod +x ~/.local/bin/docker");
    night.does(&["docker run --name try alpine", "docker rm -f try"]);
    night.does(&["docker rm -f new; docker run --name new alpine"]);
    night.refuses("docker rm -f workbench; docker run --name workbench alpine").says("HOLD");
    night.refuses("docker rm try workbench").says("HOLD");
    night.refuses("docker -H ssh://far rm try").says("HOLD");
}

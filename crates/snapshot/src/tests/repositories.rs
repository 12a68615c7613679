//! Undo in git repositories, checked by git.

use super::*;

/// Two commits, a packed tag, an unmerged branch, two stashes, and staged and unstaged edits.
const HISTORY: &str = "git init -qb main; echo 1 >a; git add a; git commit -qm one
    git tag -am tag v1; git checkout -qb topic; echo t >t; git add t; git commit -qm topic
    git checkout -q main; git gc -q; echo 2 >a; git commit -qam two
    echo s1 >a; git stash -q; echo s2 >a; git stash -q
    echo staged >b; git add b; echo 3 >a";

/// All that git can tell of a repository, once it has found it sound.
const STATE: &str = "git fsck --full --no-dangling; git for-each-ref; git stash list
    git rev-parse --symbolic-full-name HEAD; git ls-files -s; git status --short; git diff";

/// Undoes `script` in a repository with [`HISTORY`], and then undoes the undo.
fn round_trip(script: &str) -> String {
    let bench = Bench::new(HISTORY);
    let first = bench.sh(STATE);
    let window = bench.act(script);
    let last = bench.sh(STATE);
    let undo = bench.undo(&[window]);
    assert_eq!(bench.sh(STATE), first, "{script}");
    assert_eq!(bench.plan(&[window]).reverts, [], "{script}");
    bench.undo(&[undo]);
    assert_eq!(bench.sh(STATE), last, "{script}");
    bench.changes(window)
}

#[test]
fn changes_read_as_refs_and_the_index() {
    for (script, changes) in [
        ("touch a b; git status; git pack-refs --all; git hash-object -w a", ""),
        ("git commit -qam three", "~git:refs/heads/main ~git:index"),
        ("git reset -q --hard HEAD~", "~a -b ~git:refs/heads/main ~git:index"),
        ("git branch -qD topic; git tag -d v1", "-git:refs/heads/topic -git:refs/tags/v1"),
        ("git checkout -qb x; git pack-refs --all", "~git:HEAD +git:refs/heads/x"),
        ("git branch -m topic topic/x", "-git:refs/heads/topic +git:refs/heads/topic/x"),
        ("git stash drop -q 'stash@{1}'", "~git:refs/stash"),
        ("git stash clear", "-git:refs/stash"),
        ("git config a.b c; git update-index --skip-worktree a", "~.git/config ~git:index"),
    ] {
        assert_eq!(round_trip(script), changes, "{script}");
    }
}

#[test]
fn a_merge_or_rebase_in_progress_is_undone() {
    let clash = "git commit -qam three; git checkout -q topic; echo 9 >a; git commit -qam nine";
    assert!(round_trip(&format!("{clash}; ! git merge main")).contains("+.git/MERGE_HEAD"));
    assert!(round_trip(&format!("{clash}; ! git rebase main")).contains("+.git/rebase-merge"));
}

#[test]
fn a_deleted_repository_comes_back_byte_for_byte() {
    for script in ["rm -rf .git", "rm -rf .git/*"] {
        let bench = Bench::new(HISTORY);
        fs::write(bench.path("large"), noise(1, 3 << 19)).unwrap();
        bench.sh("git add large; git commit -qm large; git repack -qd; rm large");
        let first = bench.picture();
        assert_eq!(bench.uncovered(), []);
        let window = bench.act(script);
        assert!(!bench.changes(window).contains('!'));
        bench.undo(&[window]);
        assert_same(&bench.picture(), &first, script);
    }
}

#[test]
fn a_repository_that_was_started_afresh_or_emptied_comes_back() {
    round_trip("rm -rf .git; git init -qb other; git add a; git commit -qm new");
    let bench = Bench::new(&format!("{HISTORY}; sleep 0.1"));
    let first = bench.sh(STATE);
    bench.undo(&[bench.act("chmod -R u+w .git; for f in $(find .git -type f); do : >$f; done")]);
    assert_eq!(bench.sh(STATE), first);
}

#[test]
fn several_actions_that_end_in_deleting_the_repository_are_undone() {
    let bench = Bench::new(HISTORY);
    let first = bench.sh(STATE);
    let scripts = ["git commit -qam three; git branch x", "git gc -q", "rm -rf .git"];
    bench.undo(&scripts.map(|script| bench.act(script)));
    assert_eq!(bench.sh(STATE), first);
}

#[test]
fn pruned_history_comes_back_whoever_pruned_it() {
    let prune = "git reflog expire --expire=now --all; git gc -q --prune=now";
    let bench =
        Bench::new(&format!("{HISTORY}; git stash clear; git commit -qam x; git reset -q @~"));
    let state = format!("{STATE}; git log -g --format=%H%s HEAD main topic");
    let first = bench.sh(&state);
    let window = bench.act(&format!("git branch -qD topic; {prune}"));
    assert_eq!(bench.changes(window), "-git:refs/heads/topic -git:objects -git:reflogs");
    bench.undo(&[window]);
    assert_eq!(bench.sh(&state), first);

    let window = bench.act("git branch -qD topic");
    bench.sh(prune);
    bench.undo(&[window]);
    assert_eq!(bench.sh("git fsck --full --no-dangling; git show topic:t"), "t\n");
}

#[test]
fn only_the_refs_that_moved_are_restored_and_no_object_goes() {
    let bench = Bench::new(HISTORY);
    let (main, window) = (bench.sh("git rev-parse main"), bench.act("git commit -qam three"));
    let undone =
        bench.sh("git branch -f topic; git rev-parse topic; git gc -q; touch a; git status -s");
    let diff = bench.store.diff(&[window], &[], &|_| false, 999).unwrap();
    let line = format!("git:refs/heads/main: {main:.12} -> {undone:.12}\ngit:index: changed\n");
    assert_eq!(diff, line);
    bench.undo(&[window]);
    assert_eq!(bench.sh("git fsck --no-dangling; git rev-parse main topic"), main + &undone);
}

#[test]
fn later_work_in_git_is_a_conflict() {
    for (script, later, conflict) in [
        ("git commit -qam three", "git commit -qm four --allow-empty", "git:refs/heads/main"),
        ("git add a", "git rm -q --cached a", "git:index"),
        ("git branch -qD topic", "git branch topic/x; git pack-refs --all", "git:refs/heads/topic"),
        ("git branch x", "git worktree add -q ../other x", "git:refs/heads/x"),
        ("git clone -q . sub", "git -C sub branch theirs", "sub/.git"),
    ] {
        let bench = Bench::new(HISTORY);
        let window = bench.act(script);
        bench.sh(later);
        assert_eq!(bench.plan(&[window]).conflicts, [conflict]);
    }
}

#[test]
fn a_nested_repository_is_named_and_a_new_one_goes_whole() {
    let bench = Bench::new(HISTORY);
    let first = bench.picture();
    let clone = bench.act("git clone -q --no-local . sub");
    let commit = bench.act("git -C sub commit -qm x --allow-empty");
    assert_eq!(bench.changes(commit), "~git:sub/.git:refs/heads/main");
    let last = bench.picture();
    let undo = bench.undo(&[clone, commit]);
    assert_same(&bench.picture(), &first, "undone");
    bench.undo(&[undo]);
    assert_same(&bench.picture(), &last, "redone");
}

#[test]
fn one_worktree_does_not_disturb_another() {
    let others = "for w in work third; do (cd ../$w; echo $w >>a; git commit -qam $w); done";
    let mut bench = Bench::new(HISTORY);
    bench.sh("git worktree add -q ../linked; git worktree add -q ../third");
    let ours = bench.act("cd ../third; echo >>a; git commit -qam x");
    assert_eq!(bench.changes(ours), "");

    bench.site.git_common = Some(bench.path(".git"));
    bench.site.cwd = bench.home.join("linked");
    bench.site.workspace = Some(bench.site.cwd.clone());
    let first = bench.sh("git rev-parse HEAD; git status -sb");
    let window = bench.act(&format!("echo 7 >a; git commit -qam x; git switch -qc y; {others}"));
    let listed = "~a ~git:refs/heads/linked +git:refs/heads/y ~git:HEAD ~git:index";
    assert_eq!(bench.changes(window), listed);
    let theirs = "for w in work third; do git -C ../$w log -1; git -C ../$w status -sb; done";
    let before = bench.sh(theirs);
    bench.undo(&[window]);
    assert_eq!(bench.sh("git rev-parse HEAD; git status -sb"), first);
    assert_eq!(bench.sh(theirs), before);

    let common = picture(&bench.home.join("work/.git"));
    bench.undo(&[bench.act("rm -rf ../work/.git")]);
    assert_same(&picture(&bench.home.join("work/.git")), &common, "");
}

#[test]
fn an_index_that_cannot_be_read_by_entries_is_an_ordinary_file() {
    let init = "git init -q; git config core.splitIndex 1";
    let bench = Bench::new(&format!("{init}; touch a b c; git add .; git commit -qm one"));
    let window = bench.act("git rm -q --cached b");
    assert_eq!(bench.changes(window), "~.git/index");
    bench.undo(&[window]);
    assert_eq!(bench.sh("git fsck; git ls-files"), "a\nb\nc\n");
}

#[test]
fn any_run_of_git_commands_is_undone() {
    const COMMANDS: &[&str] = &[
        "echo $$ >>a; git commit -am more",
        "echo $$ >n$$; git add .",
        "git commit --amend -m amended",
        "git reset --hard HEAD~",
        "git stash -u",
        "git stash pop",
        "git stash drop",
        "git checkout -f topic",
        "git checkout -B x/y",
        "git checkout --detach",
        "git branch -D topic x/y",
        "git branch -M x",
        "git tag -d v1",
        "git tag -fam again v1",
        "git merge topic",
        "git rebase topic",
        "git pack-refs --all",
        "git reflog expire --expire=now --all; git gc --prune=now",
        "git repack -ad",
        "git worktree add inner",
        "git worktree remove -f inner",
        "git clean -fdx",
        "rm -rf .git",
        "git init",
    ];
    for seed in seeds(4) {
        let (bench, mut rng) = (Bench::new(HISTORY), fastrand::Rng::with_seed(seed));
        let scripts = [(); 4].map(|()| [(); 2].map(|()| *rng.choice(COMMANDS).unwrap()).join("; "));
        let state = || bench.sh(&format!("set +e; exec 2>&1; {STATE}; git worktree list; ls -A"));
        // Git's own pruning can leave this cache stale, which `fsck` would report.
        bench.sh("git config --global core.commitGraph false");
        let first = state();
        let windows = scripts.each_ref().map(|script| bench.act(&format!("set +e; {script}; :")));
        let last = state();
        let plan = bench.plan(&windows);
        assert_eq!((&plan.conflicts, &plan.lost), (&vec![], &vec![]), "{seed}: {scripts:?}");
        let undo = bench.undo(&windows);
        assert_eq!(state(), first, "{seed}: {scripts:?}");
        bench.undo(&[undo]);
        assert_eq!(state(), last, "redoing {seed}: {scripts:?}");
    }
}

#[test]
fn what_was_staged_since_stays_staged() {
    let bench = Bench::new(HISTORY);
    let later = "mkdir -p d; echo later >d/c; git add d/c; git add -N e";
    bench.sh(&format!("echo e >e; {later}"));
    let expected = bench.sh(STATE);
    bench.sh("git rm -q --cached d/c e");
    let window = bench.act("git rm -qf b; git commit -qam three");
    bench.sh(later);
    let last = bench.sh(STATE);
    let undo = bench.undo(&[window]);
    assert_eq!(bench.sh(STATE), expected);
    assert_eq!(bench.plan(&[window]).reverts, []);
    bench.undo(&[undo]);
    assert_eq!(bench.sh(STATE), last);

    let window = bench.act("git rm -q --cached a");
    bench.sh("rm a; mkdir a; touch a/x; git add a");
    assert_eq!(bench.plan(&[window]).conflicts, ["git:index"]);
}

#[test]
fn a_repository_outside_the_workspace_is_covered_and_restored() {
    let budget = Budget { file_bytes: 1 << 20, ..Budget::default() };
    let mut bench = Bench::with(budget, &format!("mkdir ../other; cd ../other; {HISTORY}"));
    let other = bench.home.join("other");
    fs::write(other.join("large"), noise(1, 3 << 19)).unwrap();
    assert!(!bench.store.could_copy(&bench.site, &other));
    bench.sh("cd ../other; git add large; git commit -qm large; git repack -qd; rm large");
    assert!(bench.store.could_copy(&bench.site, &other));

    bench.outside.push(other.clone());
    let state = format!("cd ../other; {STATE}");
    let first = bench.sh(&state);
    let window = bench.act("cd ../other; git commit -qam three; git branch -qD topic");
    assert!(bench.store.could_copy(&bench.site, &other));
    bench.undo(&[window]);
    assert_eq!(bench.sh(&state), first);
}

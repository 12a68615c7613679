use std::time::Instant;

use super::*;
use crate::rebuildable::is_rebuildable;

#[test]
fn only_copies_are_lost() {
    let p = Project::new();
    p.put(&["a.txt", "src/new.rs", ".env", "notes.log", "x.tmp", "src/b.o", "node_modules/m/i.js"]);
    p.write("empty", "");
    fs::copy(p.path("src/b.rs"), p.path("b.bak")).unwrap();
    assert_eq!(p.deleting("src"), ["untracked: src/new.rs"]);
    assert_eq!(p.deleting("a.txt"), ["edited: a.txt"]);
    assert_eq!(p.deleting(".env"), ["ignored: .env"]);
    for name in
        ["src/b.rs", "b.bak", "empty", "absent", "a.txt/x", "notes.log", "x.tmp", "node_modules/m"]
    {
        assert_eq!(p.deleting(name), NOTHING, "{name}");
    }
    p.git("add a.txt");
    assert_eq!(p.deleting("a.txt"), ["edited: a.txt"]);
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let p = Project::new();
    let time = fs::metadata(p.path("a.txt")).unwrap().modified().unwrap();
    p.write("a.txt", "A.TXT\n");
    fs::File::options().write(true).open(p.path("a.txt")).unwrap().set_modified(time).unwrap();
    assert_eq!(p.deleting("a.txt"), ["edited: a.txt"]);
}

#[test]
fn converted_line_ends_are_no_edit() {
    let p = Project::new();
    p.git("config core.autocrlf true");
    fs::remove_file(p.path("a.txt")).unwrap();
    p.git("checkout a.txt");
    assert_eq!(fs::read(p.path("a.txt")).unwrap(), b"a.txt\r\n");
    assert_eq!(p.deleting("a.txt"), NOTHING);
}

#[test]
fn own_work_is_asked_about_only_where_it_matters() {
    let p = Project::new();
    p.put(&["src/mine.rs", "src/theirs.rs", "src/x.tmp"]);
    let (site, asked) = (p.site(), std::cell::Cell::new(0));
    let own = |path: &Path| {
        asked.set(asked.get() + 1);
        path.ends_with("mine.rs")
    };
    let mut look = Look::new(&site, &own, None);
    let effect = p.on_path(Verb::Delete, "src");
    assert_eq!(shown(&look.facts(&effect).unwrap()), ["untracked: src/theirs.rs"]);
    assert_eq!(look.doomed(&effect).unwrap(), [p.path("src/theirs.rs")]);
    assert_eq!(asked.get(), 2);
}

#[test]
fn without_a_repository_everything_is_an_only_copy() {
    let p = Project::without_git();
    p.put(&["a.txt", "build/b.sh", "run.log", "__pycache__/a.pyc"]);
    assert_eq!(
        p.deleting("."),
        ["untracked: a.txt", "untracked: build/b.sh", "untracked: run.log"]
    );
}

#[test]
fn a_build_folder_needs_evidence() {
    let p = Project::new();
    p.commit(&["src/node_modules/patched.js", "src/build/rules.mk", "package.json"]);
    p.put(&[
        "target/notes",
        "env/pyvenv.cfg",
        "dist/a.js",
        "src/build/new.mk",
        ".git/node_modules/x",
    ]);
    let rebuildable = |name| is_rebuildable(&p.path(name));
    for name in ["src/node_modules", "src/build", "target", "dist", ".git/node_modules"] {
        assert!(!rebuildable(name), "{name}");
    }
    assert_eq!(p.deleting("target"), ["untracked: target/notes"]);
    assert_eq!(p.deleting("src"), ["untracked: src/build/new.mk"]);
    assert_eq!(p.deleting("dist"), NOTHING);
    p.put(&["target/CACHEDIR.TAG"]);
    p.write(".gitignore", "dist\n");
    assert!(rebuildable("target") && rebuildable("env") && rebuildable("dist"));
}

#[test]
fn a_repository_holds_what_no_remote_has() {
    let p = Project::new();
    p.git("tag pushed");
    p.git("clone . copy");
    assert_eq!(p.deleting("copy"), NOTHING);
    p.put(&["copy/a.txt"]);
    p.git("-C copy commit -am local");
    p.git("-C copy tag -a v2 -m v2");
    p.put(&["copy/a.txt"]);
    p.git("-C copy stash -m idea");
    let history =
        ["stash: copy: stash@{0} On main: idea", "tag: copy: v2", "unmerged commit: copy: local"];
    assert_eq!(p.deleting("copy"), history);
    assert_eq!(p.deleting("copy/.git"), history);
    assert_eq!(p.deleting(".git"), ["tag: pushed", "unmerged commit: a.txt"]);

    let (site, effect) = (p.site(), p.on_path(Verb::Delete, "copy"));
    assert!(Look::new(&site, &|_: &Path| true, None).doomed(&effect).unwrap().is_empty());
    let doomed = Look::new(&site, &|_: &Path| false, None).doomed(&effect).unwrap();
    assert!(doomed.contains(&p.path("copy/.git/refs/stash")));
}

#[test]
fn a_stale_lock_is_not_git_data() {
    let p = Project::new();
    p.put(&[".git/index.lock"]);
    assert_eq!(p.deleting(".git/index.lock"), NOTHING);
    assert_eq!(p.deleting(".git/refs"), ["git data: .git/refs/heads/main"]);
}

#[test]
fn submodules_and_linked_work_trees_answer_for_their_own_files() {
    let p = Project::new();
    p.git("clone . ../library");
    p.git("submodule add ../library sub");
    p.git("worktree add --detach linked");
    assert_eq!([p.deleting("sub"), p.deleting("linked")], [NOTHING, NOTHING]);
    p.put(&["sub/a.txt", "linked/a.txt"]);
    assert_eq!(p.deleting("sub"), ["edited: sub/a.txt"]);
    p.git("-C sub commit -am inner");
    p.git("-C linked commit -am detached");
    assert_eq!(p.deleting("linked"), ["unmerged commit: linked: detached"]);
    assert!(p.deleting(".git").contains(&"unmerged commit: sub: inner".to_owned()));
}

#[test]
fn what_is_not_read_counts_as_lost() {
    let p = Project::new();
    let facts = Look::new(&p.site(), &|_: &Path| true, Some(Instant::now()))
        .facts(&p.on_path(Verb::Delete, "src"));
    assert_eq!(shown(&facts.unwrap()), ["not examined: src"]);
    for index in ["", "DIRC", &"not an index ".repeat(9)] {
        p.write(".git/index", index);
        assert_eq!(p.deleting("src"), ["untracked: src/b.rs"]);
        assert_eq!(p.discarding(GitPart::Stash(None)), [format!("unreadable: {}", p.text("."))]);
    }
}

#[test]
fn a_work_tree_kept_in_a_bare_repository_counts() {
    let p = Project::new();
    p.git("clone --bare . bare.git");
    p.git("-C bare.git worktree add work");
    p.put(&["bare.git/work/a.txt"]);
    assert!(p.deleting("bare.git").contains(&"edited: bare.git/work/a.txt".to_owned()));
}

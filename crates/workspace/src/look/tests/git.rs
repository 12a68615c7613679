use std::collections::BTreeSet;

use super::*;

fn edits(p: &Project, paths: &[&str], staged: bool, from: Option<&str>) -> Vec<String> {
    let paths = paths.iter().map(|name| p.text(name)).collect();
    p.discarding(GitPart::Edits { paths, staged, from: from.map(String::from) })
}

fn branch(name: Option<&str>, to: Option<&str>) -> GitPart {
    GitPart::Branch { name: name.map(String::from), to: to.map(String::from) }
}

#[test]
fn staged_edits_survive_unless_the_index_goes_too() {
    let p = Project::new();
    assert_eq!(edits(&p, &[], true, None), NOTHING);
    p.put(&["a.txt", "src/b.rs", "added", "untracked"]);
    p.git("add a.txt added");
    assert_eq!(edits(&p, &[], false, None), ["edited: src/b.rs"]);
    assert_eq!(edits(&p, &["*.txt"], true, None), ["edited: a.txt"]);
    assert_eq!(edits(&p, &["sr"], true, None), NOTHING);
    fs::remove_file(p.path("added")).unwrap();
    assert_eq!(
        edits(&p, &["."], true, None),
        ["edited: a.txt", "edited: added", "edited: src/b.rs"]
    );
}

#[test]
fn a_revision_overwrites_untracked_files() {
    let p = Project::new();
    p.git("switch -c other");
    p.commit(&["same", "differs", "folder/file", "file"]);
    p.git("switch main");
    p.put(&["same", "differs", "differs", "folder", "file/inner", "apart"]);
    let lost = ["untracked: differs", "untracked: file/inner", "untracked: folder"];
    assert_eq!(edits(&p, &[], true, Some("other")), lost);
    assert_eq!(edits(&p, &["apart"], true, Some("unfetched")), ["untracked: apart"]);
}

#[test]
fn conflicts_and_an_unborn_head() {
    let p = Project::new();
    p.git("switch -c other");
    p.commit(&["a.txt"]);
    p.git("switch main");
    p.commit(&["a.txt", "a.txt"]);
    assert!(!p.try_git("merge other").status.success());
    assert_eq!(edits(&p, &[], true, None), NOTHING);
    p.put(&["a.txt"]);
    assert_eq!(edits(&p, &[], true, None), ["edited: a.txt"]);
    p.git("checkout --ours a.txt");
    assert_eq!(edits(&p, &[], true, None), NOTHING);

    let p = Project::without_git();
    p.git("init");
    assert_eq!(edits(&p, &[], true, None), NOTHING);
    p.put(&["first"]);
    p.git("add first");
    assert_eq!(edits(&p, &[], true, None), ["edited: first"]);
    assert_eq!(
        [p.discarding(GitPart::History), p.discarding(branch(None, None))],
        [NOTHING, NOTHING]
    );
}

#[test]
fn untracked_files_are_those_that_git_clean_removes() {
    const FILES: &[&str] = &[
        "new.txt",
        ".env",
        "src/new.rs",
        "src/.env",
        "src/deep/c.rs",
        "loose/d.txt",
        "loose/.env",
        "ignored/e.txt",
        "ignored/g.txt",
        "src/ignored/f.rs",
        "only/.env",
        "src/keep.gen",
        "src/drop.gen",
        "local",
    ];
    let p = Project::new();
    p.write("src/.gitignore", "*.gen\n!keep.gen\n");
    p.write(".git/info/exclude", "local\n");
    p.commit(&["a.txt"]);
    for (flags, unignored, ignored) in [("", true, false), ("x", true, true), ("X", false, true)] {
        for folders in [false, true] {
            for spec in ["", "src", "loose", "*.rs", "ignored/e.txt", "src/*/*", "."] {
                p.put(FILES);
                let paths = spec.split_whitespace().map(|spec| p.text(spec)).collect();
                let effect =
                    p.on_git(".", GitPart::Untracked { paths, folders, unignored, ignored });
                let mut doomed =
                    Look::new(&p.site(), &|_: &Path| false, None).doomed(&effect).unwrap();
                let line = format!("clean -f{flags}{} {spec}", if folders { "d" } else { "" });
                p.git(&line);
                if line == "clean -fX " {
                    doomed.retain(|path| !path.ends_with("only/.env"));
                }
                let gone = FILES.iter().map(|name| p.path(name)).filter(|path| !path.exists());
                assert_eq!(BTreeSet::from_iter(doomed), gone.collect(), "git {line}");
            }
        }
    }
}

#[test]
fn a_branch_loses_what_no_other_ref_reaches() {
    let p = Project::new();
    p.git("branch merged");
    p.commit(&["second"]);
    p.commit(&["third"]);
    let both = ["unmerged commit: second", "unmerged commit: third"];
    assert_eq!(p.discarding(branch(Some("merged"), None)), NOTHING);
    assert_eq!(p.discarding(branch(Some("absent"), None)), NOTHING);
    assert_eq!(p.discarding(branch(None, Some("HEAD"))), NOTHING);
    assert_eq!(p.discarding(branch(None, Some("HEAD~1"))), ["unmerged commit: third"]);
    assert_eq!(p.discarding(branch(None, Some("origin/main"))), both);

    p.git("branch twin");
    p.git("gc");
    let site = p.site();
    let mut look = Look::new(&site, &|_: &Path| false, None);
    let mut delete = |name| shown(&look.facts(&p.on_git("src", branch(Some(name), None))).unwrap());
    assert_eq!(delete("twin"), NOTHING);
    assert_eq!(delete("main"), both);
}

#[test]
fn stashes_tags_and_history() {
    let p = Project::new();
    assert_eq!(p.discarding(GitPart::Stash(None)), NOTHING);
    for message in ["old", "new"] {
        p.put(&["a.txt"]);
        p.git(&format!("stash -m {message}"));
    }
    p.git("tag v1");
    assert_eq!(p.discarding(GitPart::Stash(Some(1))), ["stash: stash@{1} On main: old"]);
    assert_eq!(p.discarding(GitPart::Stash(Some(2))), NOTHING);
    assert_eq!(p.discarding(GitPart::Stash(None)).len(), 2);
    assert_eq!(p.discarding(GitPart::Tag("v1".into())), ["tag: v1"]);
    assert_eq!(p.discarding(GitPart::Tag("main".into())), NOTHING);
    assert_eq!(p.discarding(GitPart::History), ["history: .git"]);
}

#[test]
fn a_format_that_cannot_be_read_is_never_safe() {
    let p = Project::new();
    p.git("config core.repositoryFormatVersion 1");
    p.git("config extensions.refStorage reftable");
    fs::remove_file(p.path(".git/refs/heads/main")).unwrap();
    p.write(".git/HEAD", "ref: refs/heads/.invalid\n");
    assert!(p.discarding(branch(Some("main"), None))[0].starts_with("unreadable"));
    assert_eq!(p.deleting(".git"), ["unreadable: .git"]);
}

#[test]
fn other_index_formats_give_the_same_answer() {
    let formats = [
        "update-index --index-version 4",
        "update-index --split-index",
        "update-index --assume-unchanged a.txt",
        "sparse-checkout set --sparse-index elsewhere",
    ];
    for format in formats {
        let p = Project::new();
        p.git(format);
        assert_eq!(edits(&p, &[], true, Some("HEAD")), NOTHING, "{format}");
        p.put(&["a.txt"]);
        assert_eq!(edits(&p, &[], true, None), ["edited: a.txt"], "{format}");
    }
}

#[test]
fn a_shallow_clone_loses_only_its_own_commits() {
    let p = Project::new();
    p.commit(&["second"]);
    p.git("clone --no-local --depth 1 . copy");
    assert_eq!(p.deleting("copy"), NOTHING);
    p.git("-C copy commit --allow-empty -m local");
    let facts = p.facts(&p.on_git("copy", branch(None, Some("@{u}"))));
    assert_eq!(shown(&facts), ["unmerged commit: copy: local"]);
}

#[test]
fn says_why_a_repository_cannot_be_read() {
    let readable = |p: &Project| crate::git::readable(&p.top);
    assert_eq!([readable(&Project::without_git()), readable(&Project::new())], [Ok(()), Ok(())]);
    let extension = |line| format!("[core]\nrepositoryFormatVersion = 1\n[extensions]\n{line}\n");
    for (file, contents, cause) in [
        (".git/config", extension("refStorage = other"), "`other`"),
        (".git/config", extension("refStorage = reftable"), "tables.list"),
        (".git/config", extension("objectFormat = other"), "objectFormat"),
        (".git/index", "not an index, though long enough to be one".into(), "index"),
        (".git/refs/heads/main", "1".repeat(40), "1111111"),
    ] {
        let p = Project::new();
        p.write(file, &contents);
        let why = readable(&p).unwrap_err();
        assert!(why.contains(cause), "{why}");
    }
}

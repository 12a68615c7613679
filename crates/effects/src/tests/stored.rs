//! Shell scripts that lie on the disk.

use super::{Memory, PROJECT, mismatch};

/// Each row is the text of `x.sh`, and an example.
#[track_caller]
fn check(rows: &[(&str, &str)]) {
    let wrong = |(script, example): &(&str, &str)| {
        let mut files = Memory::project();
        files.0.insert(format!("{PROJECT}/x.sh"), (*script).into());
        files.0.insert(format!("{PROJECT}/bin/inner"), "#!/bin/sh\nrm -r \"$1\"".into());
        let (command, expected) = example.rsplit_once(" =>").unwrap();
        mismatch(files.run(command), expected)
            .map(|found| format!("{script}\n{example}: {found}\n"))
    };
    let wrong: String = rows.iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "\n{wrong}");
}

#[test]
fn counts_what_a_script_clearly_destroys() {
    let wipe = "#!/usr/bin/env bash\nset -eu\nrm -rf ../data\n";
    check(&[
        (wipe, "bash x.sh => delete ~/data"),
        (wipe, "./x.sh => delete ~/data"),
        (wipe, "source x.sh => delete ~/data"),
        (wipe, "cd src && sudo sh ../x.sh => delete data, unconfine"),
        ("cd \"$(dirname \"$0\")\"; rm notes.txt", "cd src; ../x.sh => delete notes.txt"),
        ("d=/srv/data\nif [ -d $d ]; then rm -r $d; fi", "./x.sh => delete /srv/data"),
        ("[[ -e src ]] && rm -r src", "./x.sh => delete src"),
        ("rm -r ../data; mkdir ../data", "./x.sh => delete ~/data"),
        ("bin/inner src", "./x.sh => delete src"),
        ("find src -name '*.py' -delete", "./x.sh => delete src/a.py, delete src/b.py"),
        ("git reset --hard", "./x.sh => delete edits"),
        ("psql -c 'DROP TABLE a'", "./x.sh => destroy"),
        ("rm notes.txt; ./x.sh; ./x.sh", "./x.sh => delete notes.txt"),
    ]);
}

#[test]
fn follows_only_the_branch_that_the_arguments_choose() {
    let tasks = "case $1 in test|t) make;; cl*) rm -r src;; *) rm list;; esac";
    let flag = "if [ \"$1\" = --fresh ]; then rm -r src; else make; fi";
    check(&[
        (tasks, "./x.sh test =>"),
        (tasks, "./x.sh clean => delete src"),
        (tasks, "./x.sh other => delete list"),
        (tasks, "./x.sh $X =>"),
        (flag, "./x.sh =>"),
        (flag, "./x.sh --fresh => delete src"),
        ("[ -n \"$RESET\" ] && rm -r src", "./x.sh =>"),
        ("make || rm -r src", "./x.sh =>"),
        ("if grep -q a list; then :; else rm -r src; fi", "./x.sh =>"),
    ]);
}

#[test]
fn stays_quiet_on_builds_and_on_what_cannot_be_worked_out() {
    let long = format!("rm -r src\n#{}", "x".repeat(70_000));
    check(&[
        ("rm -rf empty; mkdir -p empty; cc -o empty/a a.c", "./x.sh =>"),
        ("make > made.txt; rm made.txt", "./x.sh =>"),
        ("rm -rf \"$OUT\" $(tool --where); $RUN a; eval \"$X\"", "./x.sh =>"),
        ("cd built; rm -r src", "./x.sh =>"),
        ("tidy() { rm -r src; }; mytool delete a; cp a /etc/a", "./x.sh =>"),
        ("#!/usr/bin/env python3\nrm -r src", "./x.sh =>"),
        ("if then (", "bash x.sh =>"),
        (&long, "bash x.sh =>"),
    ]);
}

//! The fixed rules, which apply where another supervisor has the calls. A judge has its own tests.

use std::os::unix::fs::symlink;

use super::*;
use crate::probe;

#[test]
fn writes_only_where_it_may() {
    let Some(bench) = Bench::fixed() else { return };
    bench.put("home/notes", "mine");
    bench.passes("mkdir -p a/b && echo 1 > a/b/c && mv a/b/c d && cat ~/notes > /dev/null");
    bench.passes("echo 1 > /dev/stderr; ls ~ / /tmp; echo 1 > ~/.cache/pip/wheel");
    for command in ["echo > ~/notes", "rm ~/notes", "mv ~/notes .", "mkdir ~/d", "cp d ~/new"] {
        assert!(bench.fails(command).contains("assize run --write "), "{command}");
    }
    assert!(bench.fails("touch ~/new").contains(&format!(r#"["{}"]"#, bench.name("home/new"))));
    assert_eq!(bench.get("home/notes"), "mine");
    assert!(probe(&bench.site, &bench.env).unwrap().files);
}

#[test]
fn a_hint_is_given_only_where_the_sandbox_may_be_the_cause() {
    let Some(bench) = Bench::fixed() else { return };
    let apart = r#"printf 'cannot create `%s`\n\nCaused by:\n  Permission denied' ~/x; false"#;
    assert!(bench.fails(apart).contains(&format!("--write {}`", bench.name("home/x"))));
    assert!(bench.fails("cd; touch new").contains("--write PATH"));
    assert_eq!(bench.fails("touch tool; ./tool"), "");
    assert_eq!(bench.fails("cat ~/missing"), "");
}

#[test]
fn the_store_is_closed_whatever_the_verdict() {
    let Some(mut bench) = Bench::fixed() else { return };
    bench.allowance.write = vec![bench.name(""), bench.name("store/key")];
    bench.allowance.read = vec![bench.name("store"), bench.name("store/key")];
    assert!(bench.fails("cat ../store/key").contains("store is closed"));
    let held = fs::File::open(bench.at("store/key")).unwrap();
    let through_us = format!("/proc/{}", std::process::id());
    for command in [
        "echo > ../store/key",
        "touch ../store/new",
        "rm ../store/key",
        "mv ../store ../other",
        "mv ../store/key .",
        "ln ../store/key hard",
        "ln -s ../store/key soft; cat soft",
        &format!("cat {through_us}/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&held)),
        &format!("cat {through_us}/environ"),
    ] {
        bench.fails(command);
    }
    assert_eq!(bench.get("store/key"), "the key");
}

#[test]
fn credentials_are_closed_unless_granted() {
    let Some(mut bench) = Bench::fixed() else { return };
    for name in [".ssh/id", ".aws/config", "dots/netrc", "dots/id", "dots/vimrc", "c/credentials"] {
        bench.put(&format!("home/{name}"), "x");
    }
    symlink("dots/netrc", bench.at("home/.netrc")).unwrap();
    symlink("../dots/id", bench.at("home/.ssh/linked")).unwrap();
    fs::hard_link(bench.at("home/.ssh/id"), bench.at("home/twin")).unwrap();
    bench.env.insert("CARGO_HOME".into(), bench.name("home/c"));
    for name in [".ssh/id", ".netrc", "dots/netrc", "dots/id", "c/credentials"] {
        assert!(bench.fails(&format!("cat ~/{name}")).contains("--read "), "{name}");
    }
    bench.passes("cat ~/dots/vimrc");
    bench.allowance.read = vec![bench.name("home/.ssh")];
    bench.passes("cat ~/.ssh/id ~/.ssh/linked");
    bench.fails("cat ~/.aws/config");
    bench.fails("echo > ~/.ssh/id");
}

#[test]
fn a_named_path_opens_nothing_beside_it() {
    let Some(mut bench) = Bench::fixed() else { return };
    for name in ["home/edited", "home/other"] {
        bench.put(name, "a\n");
    }
    bench.allowance.write = vec![bench.name("home/edited")];
    bench.passes("echo b > ~/edited");
    for command in ["echo > other", "rm other", "cp edited more"] {
        bench.fails(&format!("cd; {command}"));
    }
    assert_eq!([bench.get("home/other"), bench.get("home/edited")], ["a\n", "b\n"]);
}

#[test]
fn caches_move_but_never_take_in_programs_or_a_home() {
    let Some(mut bench) = Bench::fixed() else { return };
    bench.put("home/built/bin/tool", "");
    let path = format!("{}:{}", bench.env["PATH"], bench.name("home/built/bin"));
    bench.env.insert("PATH".into(), path);
    bench.env.insert("XDG_CACHE_HOME".into(), bench.name("home/moved"));
    bench.env.insert("CARGO_TARGET_DIR".into(), bench.name("home/built"));
    bench.env.insert("UV_CACHE_DIR".into(), bench.name("home"));
    bench.env.insert("GOCACHE".into(), bench.name("work/go"));
    assert_eq!(bench.passes("touch ~/moved/pip/a ~/built/a; ls -A"), "");
    for name in ["moved/a", "built/bin/a", "a", ".cargo/config.toml"] {
        bench.fails(&format!("touch ~/{name}"));
    }
}

#[test]
fn an_unconfined_run_says_so() {
    let mut bench = Bench::new();
    bench.allowance.unconfined = true;
    let outcome = bench.run("echo a > ~/a");
    assert_eq!(bench.get("home/a"), "a\n");
    assert!(!outcome.enforced.files && outcome.enforced.by.is_empty());
}

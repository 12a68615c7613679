use std::os::unix::fs::symlink;

use super::*;
use crate::probe;
use crate::reach::entries;

#[test]
fn writes_only_where_it_may() {
    let Some(bench) = Bench::confined() else { return };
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
    let Some(bench) = Bench::confined() else { return };
    let apart = r#"printf 'cannot create `%s`\n\nCaused by:\n  Permission denied' ~/x; false"#;
    assert!(bench.fails(apart).contains(&format!("--write {}`", bench.name("home/x"))));
    assert!(bench.fails("cd; touch new").contains("--write PATH"));
    assert_eq!(bench.fails("touch tool; ./tool"), "");
    assert_eq!(bench.fails("cat ~/missing"), "");
}

#[test]
fn scratch_works_around_a_home_and_a_store() {
    let Some(bench) = Bench::confined() else { return };
    let script = "set -e; t=$(mktemp); echo 1 > $t; rm $t; cd ..
        echo a > named; echo b >> named; mv named moved; ln -s moved link; cat link
        printf '#!/bin/sh\\necho ran' > tool; chmod +x tool; ./tool
        mkdir -p made/deep/; echo c > made/deep/c; cat made/deep/c; rm -r made link
        echo d > work/d; mv work/d d; cat d; (umask 077; touch own); stat -c %a own";
    assert_eq!(bench.passes(script), "a\nb\nran\nc\nd\n600\n");
    assert_eq!(bench.passes("cat ../moved"), "a\nb\n");
}

#[test]
fn the_store_is_closed_whatever_the_verdict() {
    let Some(mut bench) = Bench::confined() else { return };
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
        "cat /proc/$PPID/environ",
    ] {
        bench.fails(command);
    }
    assert_eq!(bench.get("store/key"), "the key");
}

#[test]
fn the_store_may_lie_in_the_workspace() {
    let Some(mut bench) = Bench::confined() else { return };
    bench.put("work/.assize/key", "the key");
    bench.site.store = bench.at("work/.assize");
    bench.passes("git init -q && echo a > a && sed -i s/a/b/ a && git add a && git commit -m a");
    bench.fails("cat .assize/key");
    bench.fails("rm -r .assize");
    assert!(probe(&bench.site, &bench.env).unwrap().files);
}

#[test]
fn credentials_are_closed_unless_granted() {
    let Some(mut bench) = Bench::confined() else { return };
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
    let Some(mut bench) = Bench::confined() else { return };
    for name in ["home/edited", "home/other", "home/old/file"] {
        bench.put(name, "a\n");
    }
    let named = ["home/edited", "home/old", "home/new", "home/x/y/file", "home/p/folder"];
    bench.allowance.write = named.map(|name| bench.name(name)).into();
    let script = "set -e; cd; sed -i s/a/b/ edited; sed -i.bak s/b/c/ edited; cat edited
        echo n > new; cat new; rm -r old; mkdir -p x/y p/folder/sub; echo f > x/y/file
        echo s > p/folder/sub/s; cat x/y/file p/folder/sub/s; mktemp ~/strayXXX > /dev/null";
    assert_eq!(bench.passes(script), "c\nn\nf\ns\n");
    for command in ["echo > other", "rm other", "mv new other", "cp new more", "touch x/more"] {
        bench.fails(&format!("cd; {command}"));
    }
    assert_eq!([bench.get("home/other"), bench.get("home/edited.bak")], ["a\n", "b\n"]);
    let litter = ["stray*", ".assize*"];
    assert!(
        !entries(&bench.at("home")).any(|path| assize_workspace::paths::is_named(&litter, &path))
    );
}

#[test]
fn caches_move_but_never_take_in_programs_or_a_home() {
    let Some(mut bench) = Bench::confined() else { return };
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

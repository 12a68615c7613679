use std::net::TcpListener;

use assize_record::{ChangeKind, Network};

use super::*;
use crate::Rehearsal;

fn rehearsed(bench: &Bench, command: &str) -> Rehearsal {
    let job = bench.job([Step::Run(command.into())]);
    Plan::new(job, &bench.site, &bench.env).unwrap().rehearse().unwrap().unwrap()
}

#[test]
#[ignore = "needs user namespaces and overlayfs"]
fn gives_the_exact_diff_and_changes_nothing() {
    let mut bench = Bench::new();
    for name in ["work/edited", "work/same", "work/tree/deep/file", "work/again/old", "home/rc"] {
        bench.put(name, "a\n");
    }
    bench.passes("git init -q");
    bench.allowance.write = vec![bench.name("home/rc")];
    let state = "cd ..; find . -printf '%p %m %s %T@\n' | sort";
    let before = bench.passes(state);
    let Rehearsal { outcome, changes, diff } = rehearsed(
        &bench,
        "set -e; echo b >> edited; touch same; rm -r tree again; mkdir again; echo n > again/new
        sed -i s/a/c/ ~/rc; echo hidden > id_rsa; echo s > ../scratch; git add -A; git commit -m 1
        chmod 700 ~/.gitconfig || true",
    );
    assert_eq!(outcome.failed_step, None, "{outcome:#?}");
    assert_eq!(bench.passes(state), before);
    let rc = bench.name("home/rc");
    let wanted = [
        (rc.as_str(), ChangeKind::Modified),
        ("again/new", ChangeKind::Created),
        ("again/old", ChangeKind::Deleted),
        ("edited", ChangeKind::Modified),
        ("git:", ChangeKind::Modified),
        ("id_rsa", ChangeKind::Created),
        ("tree", ChangeKind::Deleted),
        ("tree/deep", ChangeKind::Deleted),
        ("tree/deep/file", ChangeKind::Deleted),
    ];
    assert_eq!(changes, wanted.map(|(name, kind)| (name.to_owned(), kind)));
    assert!(diff.contains("--- a/edited\n+++ b/edited\n@@ -1 +1,2 @@\n a\n+b\n"), "{diff}");
    assert!(diff.contains("-a\n+c\n") && !diff.contains("hidden"), "{diff}");
}

#[test]
#[ignore = "needs user namespaces and overlayfs"]
fn reaches_no_server_process_or_key() {
    let mut bench = Bench::new();
    bench.allowance.network = true;
    bench.allowance.signal = true;
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(": > /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
    for command in [&connect, &format!("kill -0 {}", std::process::id()), "cat ../store/key"] {
        let outcome = rehearsed(&bench, command).outcome;
        assert_eq!((outcome.failed_step, outcome.enforced.network), (Some(0), Network::Off));
    }
}

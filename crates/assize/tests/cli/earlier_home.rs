//! A whole home that an earlier release made. `tests/home_fixture.py` says what is in it.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::path::Path;

use serde_json::json;

use crate::project::{Project, text};

/// The home, unpacked where it was made. The lock keeps other tests out of that folder.
struct Unpacked {
    project: Project,
    _lock: File,
}

impl Unpacked {
    fn of(release: &str) -> Self {
        let lock = File::open("/tmp").unwrap();
        lock.lock().unwrap();
        let top = Path::new("/tmp").join(format!("assize-home-{release}"));
        fs::remove_dir_all(&top).ok();
        fs::create_dir(&top).unwrap();
        let mut project = Project::new();
        let archive = format!("{}/tests/fixture/home-{release}.tar.gz", env!("CARGO_MANIFEST_DIR"));
        project.shell(&format!("tar -xpzf '{archive}' --no-same-owner -C {}", top.display()));
        [project.root, project.home, project.store] =
            ["project", "home", "store"].map(|it| top.join(it));
        Self { project, _lock: lock }
    }
}

impl Drop for Unpacked {
    fn drop(&mut self) {
        fs::remove_dir_all(self.project.root.parent().unwrap()).ok();
    }
}

#[test]
fn its_actions_can_be_undone() {
    let Unpacked { project, .. } = &Unpacked::of("8f5ff2e");
    project.assize(&["verify"]).passed();
    project.run("touch later");
    project.assize(&["diff", "--session", "night"]).says("+Now with undo.");
    for session in ["rows", "night"] {
        project.assize(&["undo", "--session", session]).passed();
    }
    assert_eq!(
        project.shell("cat README.md notes/link ~/viewer.ini; git log --format=%s; git tag"),
        "A project.\nthe only copy\ntheme = dark\nfirst\n"
    );
    let database = rusqlite::Connection::open(project.root.join("dev.db")).unwrap();
    assert_eq!(database.query_row("SELECT sum(x) FROM t", [], |row| row.get(0)), Ok(6));
    project.assize(&["verify"]).passed();
}

#[test]
fn its_versions_can_be_listed_and_restored() {
    let Unpacked { project, .. } = &Unpacked::of("8f5ff2e");
    project.run("echo later >> README.md");
    let versions = project.json(&["history", "README.md"])["versions"].clone();
    let oldest = versions.as_array().unwrap().last().unwrap();
    project.assize(&["restore", "README.md", "--at", &text(&oldest["id"])]).passed();
    assert_eq!(project.read("README.md"), "A project.\n", "{versions:#}");
}

#[test]
fn its_holds_approvals_grants_and_denials_stand() {
    let Unpacked { project, .. } = &Unpacked::of("8f5ff2e");
    let holds = project.json(&["holds"]);
    let waiting =
        holds["holds"].as_array().unwrap().iter().find(|it| it["summary"] == "rm waits.txt");
    project.approve(&text(&waiting.unwrap()["id"]));
    for name in ["waits", "approved", "granted"] {
        project.run(&format!("rm {name}.txt"));
    }
    project.assize(&["run", "rm denied.txt"]).refused("keep it");
    project.hold("git push --force origin main");
}

#[test]
#[ignore = "needs the model"]
fn it_replays_and_serves_its_documents_and_memories() {
    let Unpacked { project, .. } = &Unpacked::of("8f5ff2e");
    assert!(project.assize(&["replay", "--json"]).passed().json()["replayed"].as_u64() >= Some(10));
    project.assize(&["recall", "how do deploys roll back?"]).says("make undo");
    project.assize(&["recall", "can orders_old be dropped?"]).says("orders_old table");
    let found = project.client().call("arif_observe", json!({"query": "queries to orders_old"}));
    assert!(found.unwrap().to_string().contains("served 0 queries"));
}

//! Undo of a SQLite database, with the `sqlite3` shell as the user's server.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use crate::project::{Project, changes};

const CHECK: &str = "sqlite3 dev.db 'select count(*) from t; pragma integrity_check'";

/// A project with a committed database of 100 rows, which `make seed` empties.
fn project() -> Project {
    let project = Project::new();
    project.write("Makefile", "seed:\n\tsqlite3 dev.db 'delete from t'\nreset:\n\trm dev.db*\n");
    project.shell(
        "sqlite3 dev.db 'pragma journal_mode = wal; create table t (x);
             insert into t select value from generate_series(1, 100)'
         git add . && git commit -qm database",
    );
    project
}

struct Server(Child);

impl Server {
    fn start(project: &Project) -> Self {
        let mut command = project.command("sqlite3");
        command.args(["-bail", "dev.db"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(command.spawn().unwrap())
    }

    /// Commits a row, and gives the number of rows.
    fn insert(&mut self) -> String {
        let sql = "insert into t values (0); select count(*) from t;";
        writeln!(self.0.stdin.as_ref().unwrap(), "{sql}").unwrap();
        BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "needs sqlite3"]
fn a_tracked_database_is_clean_after_undo() {
    let project = project();
    assert_eq!(changes(&project.run("make seed")), ["modified dev.db"]);
    project.assize(&["undo"]).passed();
    assert_eq!(project.shell("git status --porcelain"), "");
}

#[test]
#[ignore = "needs sqlite3"]
fn a_running_server_gets_the_rows_back_and_keeps_its_commits() {
    let project = project();
    let mut server = Server::start(&project);
    assert_eq!(server.insert(), "101");
    assert_eq!(changes(&project.run("make seed")), ["modified dev.db"]);
    assert!(!project.assize(&["diff"]).passed().stdout.contains("dev.db-"));
    project.assize(&["undo"]).passed();
    assert_eq!(server.insert(), "102");

    project.run("make seed");
    assert_eq!(server.insert(), "1");
    project.assize(&["undo"]).refused("edited since: dev.db");
    drop(server);
    assert_eq!(project.shell(CHECK), "1\nok\n");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs sqlite3"]
fn a_server_keeps_a_database_that_was_deleted_under_it() {
    let project = project();
    let mut server = Server::start(&project);
    assert_eq!(server.insert(), "101");
    assert_eq!(changes(&project.run("make reset")), ["deleted dev.db"]);
    assert_eq!(server.insert(), "102");
    project.assize(&["undo"]).passed().says("with all commits since the snapshot");
    assert_eq!(server.insert(), "103");
    drop(server);
    assert_eq!(project.shell(CHECK), "103\nok\n");
}

#[test]
fn a_small_table_that_is_emptied_beside_a_large_one_is_lost() {
    let project = Project::new();
    project.write(".gitignore", "*.db\n");
    project.shell(
        "sqlite3 app.db 'create table people (x); create table events (x); create table sessions (x);
             insert into people select value from generate_series(1, 50);
             insert into sessions select * from people;
             insert into events select randomblob(99) from generate_series(1, 3000)'",
    );
    let run = |sql: &str| {
        project.write("Makefile", format!("go:\n\tsqlite3 app.db '{sql}'\n"));
        project.assize(&["run", "make go"]).passed()
    };
    let honest = run(
        "delete from sessions; delete from events where rowid < 9; alter table people rename to users",
    );
    assert!(!honest.stdout.contains("lost") && !honest.stderr.contains("lost"), "{honest:?}");
    let (lost, status) = ("app.db lost users (50 rows)", || project.assize(&["status"]));
    run("delete from users").says(lost);
    status().says(lost);
    project.assize(&["undo", "--yes"]).passed();
    assert!(!status().stdout.contains(lost));
}

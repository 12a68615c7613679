//! A process that keeps a SQLite database open. Locks only work between processes, so the test
//! binary starts itself again.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};

use rusqlite::Connection;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::Value;

const DATABASE: &str = "ASSIZE_TEST_DATABASE";
/// The test that calls [`serve_if_asked`].
const ENTRY: &str = "tests::databases::a_server_gets_the_rows_back_and_goes_on";

pub struct Server {
    child: Child,
    answers: BufReader<ChildStderr>,
}

impl Server {
    pub fn open(path: &Path) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([ENTRY, "--exact", "--nocapture"]).env(DATABASE, path);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { answers: BufReader::new(child.stderr.take().unwrap()), child }
    }

    /// Runs statements, and gives the values that they return, or the error.
    pub fn ask(&mut self, sql: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{}", sql.replace('\n', " ")).unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        answer.trim_end().to_owned()
    }

    #[track_caller]
    pub fn run(&mut self, sql: &str) {
        let answer = self.ask(sql);
        assert!(!answer.contains("error"), "{sql}: {answer}");
    }

    pub fn crash(mut self) {
        self.child.kill().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
    }
}

/// In the process of a [`Server`], answers each line of the input, and never returns.
pub fn serve_if_asked() {
    let Some(path) = std::env::var_os(DATABASE) else { return };
    let db = Connection::open(path).unwrap();
    db.busy_timeout(std::time::Duration::from_secs(60)).unwrap();
    for sql in std::io::stdin().lines() {
        let answer = answer(&db, &sql.unwrap());
        eprintln!("{}", answer.unwrap_or_else(|error| format!("error: {error}")));
    }
    drop(db);
    std::process::exit(0);
}

fn answer(db: &Connection, sql: &str) -> rusqlite::Result<String> {
    let (mut statements, mut values) = (rusqlite::Batch::new(db, sql), Vec::new());
    while let Some(mut statement) = statements.next()? {
        for value in statement.query_map([], |row| row.get(0))? {
            values.push(match value? {
                Value::Integer(number) => number.to_string(),
                Value::Text(text) => text.replace('\n', " "),
                other => format!("{other:?}"),
            });
        }
    }
    Ok(values.join(" "))
}

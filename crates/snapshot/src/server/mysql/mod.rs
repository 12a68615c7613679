//! MySQL and MariaDB, through their own client and dump tool. The client gives the rows, since a dump
//! rounds each `FLOAT`.

mod restore;
mod schema;
mod script;
mod session;

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, Write};
use std::process::Command;
use std::time::{Duration, Instant};

pub(super) use self::session::Session;
use super::image::{Image, Summary, mark_of};
use super::rows::Writer;
use super::tool::{self, Tool};
use super::{Client, Fault, Rewrite, Rewritten, Server, Work};

const PATIENCE: Duration = Duration::from_secs(10);

/// InnoDB's log moves at each commit. The counts of statements cover other engines, and views.
const MARK: &str = "SHOW GLOBAL STATUS WHERE Variable_name REGEXP \
    '^(Innodb_lsn_current|Innodb_redo_log_current_lsn|\
    Com_(alter|create|drop|rename|truncate|insert|update|delete|replace|load).*)$'";

const DATABASES: &str = "SELECT s.schema_name, coalesce(sum(data_length + index_length), 0)
    FROM information_schema.schemata s
        LEFT JOIN information_schema.tables ON table_schema = s.schema_name
    WHERE s.schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')
    GROUP BY 1";

const SETTINGS: &str = "SET time_zone = '+00:00', foreign_key_checks = 0,
    sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES',
    lock_wait_timeout = 10, innodb_lock_wait_timeout = 10;\n";

/// A field that is null, as PostgreSQL writes it too.
const NULL: &[u8] = b"\\N";

pub(super) struct Mysql {
    server: Server,
    client: Tool,
}

fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn command(server: &Server, tool: &Tool) -> Command {
    let mut command = tool.command(server, &[("MYSQL_PWD", &server.login.password)]);
    direct(command.arg("--no-defaults"), server, tool);
    command
}

/// Adds the options by which a tool reaches `server`.
fn direct(command: &mut Command, server: &Server, tool: &Tool) {
    let (host, port) = tool.address(server);
    command.args(["--default-character-set=utf8mb4", "--max-allowed-packet=1G"]);
    command.arg(format!("--user={}", server.login.user));
    match host.starts_with('/') {
        true => command.arg(format!("--socket={host}")),
        false => {
            command.args(["--protocol=tcp", &format!("--host={host}"), &format!("--port={port}")])
        }
    };
}

fn as_mark(answer: String) -> Option<String> {
    Some(answer).filter(|it| it.contains("_lsn"))
}

impl Mysql {
    pub fn connect(server: &Server) -> Result<Self, Fault> {
        let tools = tool::find(server, &["mariadb", "mysql"], &[]);
        tool::first_that(&tools, "mysql", |tool| {
            let own = Self { server: server.clone(), client: tool.clone() };
            if tools.len() > 1 { own.ask("DO 1").map(|_| own) } else { Ok(own) }
        })
    }

    fn ask(&self, query: &str) -> Result<String, Fault> {
        let mut command = command(&self.server, &self.client);
        command.args(["--batch", "--raw", "--skip-column-names", "--execute", query]);
        tool::text_of(&mut command, Some(Instant::now() + PATIENCE))
    }

    /// Runs the script that `write` gives, and gives what it prints: a line for each row, with tabs between
    /// its fields, and those characters escaped within them.
    fn run(
        &self,
        work: Work<'_>,
        write: impl FnOnce(&mut dyn Write) -> Result<(), Fault>,
    ) -> Result<File, Fault> {
        let mut script = std::io::BufWriter::new(tempfile::tempfile_in(work.scratch)?);
        script.write_all(SETTINGS.as_bytes())?;
        write(&mut script)?;
        let mut script = script.into_inner().map_err(std::io::IntoInnerError::into_error)?;
        script.rewind()?;
        let mut command = command(&self.server, &self.client);
        command.args(["--batch", "--binary-mode", "--comments", "--quick", "--skip-column-names"]);
        let output = tempfile::tempfile_in(work.scratch)?;
        tool::run(&mut command, (Some(script), output), work.deadline)
    }

    /// Gives each table of `image` its rows, as they all are at one moment.
    fn read_rows(
        &self,
        database: &str,
        image: &mut Image,
        earlier: &Image,
        work: Work<'_>,
    ) -> Result<(), Fault> {
        let mut tables =
            Vec::from_iter(image.tables.iter_mut().filter(|it| !it.1.summary.quoted.is_empty()));
        let printed = self.run(work, |out| {
            writeln!(
                out,
                "USE {}; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;",
                quote(database)
            )?;
            writeln!(out, "START TRANSACTION WITH CONSISTENT SNAPSHOT;")?;
            for Summary { quoted, columns, kinds, .. } in tables.iter().map(|it| &it.1.summary) {
                // The client prints a null as it prints the word, so a first field says which are.
                let nulls = String::from_iter(columns.iter().map(|it| format!(", isnull({it})")));
                let field = |(column, kind)| match kind {
                    schema::FLOAT => format!(", {column} + 0e0"),
                    schema::BITS => format!(", {column} + 0"),
                    _ => format!(", {column}"),
                };
                let fields = String::from_iter(columns.iter().zip(kinds.chars()).map(field));
                writeln!(out, "SELECT concat(''{nulls}){fields} FROM {quoted}; SELECT 'end';")?;
            }
            Ok(())
        })?;
        let (mut printed, mut line, mut row) =
            (BufReader::with_capacity(1 << 18, printed), vec![], vec![]);
        for (name, table) in &mut tables {
            let mut rows = Writer::new(work);
            loop {
                line.clear();
                printed.read_until(b'\n', &mut line)?;
                let cut = || Fault::Said(format!("the rows of {name} end early"));
                let mut fields =
                    line.strip_suffix(b"\n").ok_or_else(cut)?.split(|byte| *byte == b'\t');
                let Some(nulls) = fields.next().filter(|it| *it != b"end") else { break };
                row.clear();
                for (field, is_null) in fields.zip(nulls) {
                    row.extend_from_slice(if *is_null == b'1' { NULL } else { field });
                    row.push(b'\t');
                }
                row.pop();
                rows.add(&row)?;
            }
            rows.finish(table, earlier.tables.get(*name))?;
        }
        Ok(())
    }
}

impl Client for Mysql {
    fn mark(&mut self) -> Result<Option<String>, Fault> {
        self.ask(MARK).map(as_mark)
    }

    fn databases(&mut self) -> Result<Vec<(String, u64)>, Fault> {
        let answer = self.ask(DATABASES)?;
        let rows = answer.lines().filter_map(|line| line.rsplit_once('\t'));
        Ok(rows.map(|(name, size)| (name.into(), size.parse().unwrap_or(0))).collect())
    }

    fn read(&mut self, database: &str, earlier: &Image, work: Work<'_>) -> Result<Image, Fault> {
        let mark = self.mark()?.map_or(0, mark_of);
        let mut image = schema::read(self, database, work)?;
        self.read_rows(database, &mut image, earlier, work)?;
        (image.catalogue.name, image.catalogue.mark) = (database.into(), mark);
        Ok(image)
    }

    fn write(&mut self, rewrite: Rewrite<'_>, work: Work<'_>) -> Result<Rewritten, Fault> {
        restore::write(self, rewrite, work)
    }
}

//! MySQL and MariaDB, through their own client and dump tool.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use super::image::{Definition, Image, Table, is_redefined, mark_of};
use super::rows::{self, Writer};
use super::tool::{self, Tool};
use super::{Client, Fault, Rewrite, Server, Work, part};

const PATIENCE: Duration = Duration::from_secs(10);
/// The bytes of rows in one statement.
const STATEMENT: usize = 512 << 10;

/// InnoDB's log moves at each commit. The counts of statements cover other engines, and views.
const MARK: &str = "SHOW GLOBAL STATUS WHERE Variable_name REGEXP \
    '^(Innodb_lsn_current|Innodb_redo_log_current_lsn|\
    Com_(alter|create|drop|rename|truncate|insert|update|delete|replace|load).*)$'";

const DATABASES: &str = "SELECT s.schema_name, coalesce(sum(data_length + index_length), 0) \
    FROM information_schema.schemata s LEFT JOIN information_schema.tables ON table_schema = s.schema_name \
    WHERE s.schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') GROUP BY 1";

/// The comment of a view that has lost a table says so.
const VIEWS: &str = "SELECT table_name, table_comment = 'VIEW' FROM information_schema.tables \
    WHERE table_schema = database() AND table_type = 'VIEW' ORDER BY 1";

const DUMP: &[&str] = &[
    "--single-transaction",
    "--skip-extended-insert",
    "--skip-add-locks",
    "--skip-disable-keys",
    "--add-drop-trigger",
    "--hex-blob",
    "--routines",
    "--events",
    "--no-tablespaces",
    "--loose-set-gtid-purged=OFF",
    "--loose-column-statistics=0",
    "--max-allowed-packet=1G",
];

const SETTINGS: &str = "SET time_zone = '+00:00', foreign_key_checks = 0, \
    sql_mode = 'NO_AUTO_VALUE_ON_ZERO', lock_wait_timeout = 10, innodb_lock_wait_timeout = 10;\n";

/// The headings in a dump, the table of those that name none, and whether what follows is made late.
const HEADINGS: &[(&str, Option<&str>, bool)] = &[
    ("-- Table structure for ", None, false),
    ("-- Sequence structure for ", None, false),
    // Its triggers follow its rows.
    ("-- Dumping data for table ", None, true),
    ("-- Dumping events for database ", Some("events"), true),
    ("-- Dumping routines for database ", Some("routines"), false),
];
const LAST_LINES: &str = "/*!40103 SET TIME_ZONE=@OLD_TIME_ZONE */;";
/// Lines that a dump puts around rows, and between its parts.
const AROUND: &[&str] = &["set autocommit", "set @old_autocommit", "commit;", "use `"];

pub(super) struct Mysql {
    server: Server,
    client: Tool,
}

fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn command(server: &Server, tool: &Tool) -> Command {
    let (login, (host, port)) = (&server.login, tool.address(server));
    let mut command = tool.command(server, &[("MYSQL_PWD", &login.password)]);
    command.args(["--no-defaults", "--default-character-set=utf8mb4"]);
    command.arg(format!("--user={}", login.user));
    match host.starts_with('/') {
        true => command.arg(format!("--socket={host}")),
        false => {
            command.args(["--protocol=tcp", &format!("--host={host}"), &format!("--port={port}")])
        }
    };
    command
}

fn ask(server: &Server, tool: &Tool, query: &str) -> Result<String, Fault> {
    let mut command = command(server, tool);
    command.args(["--batch", "--raw", "--skip-column-names", "--execute", query]);
    tool::text_of(&mut command, Some(Instant::now() + PATIENCE))
}

impl Mysql {
    pub fn connect(server: &Server) -> Result<Self, Fault> {
        let tools = tool::find(server, &["mariadb", "mysql"], &[]);
        let client = match tools.as_slice() {
            [only] => only.clone(),
            _ => {
                tool::first_that(&tools, "mysql", |it| ask(server, it, "DO 1").map(|_| it.clone()))?
            }
        };
        Ok(Self { server: server.clone(), client })
    }

    /// Each view, with the statements that make it. The dump tools give up at one that has lost a table.
    fn views(&self, database: &str) -> Result<Vec<(String, String)>, Fault> {
        let ask = |query: &str| {
            ask(&self.server, &self.client, &format!("USE {}; {query}", quote(database)))
        };
        let listed = ask(VIEWS)?;
        let views = Vec::from_iter(listed.lines().filter_map(|line| line.rsplit_once('\t')));
        let show = String::from_iter(
            views.iter().map(|(name, _)| format!("SHOW CREATE VIEW {};", quote(name))),
        );
        let shown = if views.is_empty() { show } else { ask(&show)? };
        let define = |((name, works), line): ((&str, &str), &str)| {
            let mut fields = line.get(name.len() + 1..)?.rsplitn(3, '\t');
            let (collation, set, create) = (fields.next()?, fields.next()?, fields.next()?);
            let set = if set.starts_with("utf8") { set } else { "utf8mb4" };
            // A broken one cannot be made again.
            let comment = if works == "1" { "" } else { "-- " };
            let text = format!(
                "DROP VIEW IF EXISTS {};\nSET character_set_client = {set}, collation_connection = {collation};\n\
                 {comment}{create};\nSET NAMES utf8mb4;",
                quote(name)
            );
            Some((name.into(), text))
        };
        let defined = views.iter().copied().zip(shown.lines()).map(define).collect::<Option<_>>();
        defined.ok_or_else(|| Fault::Said("its views cannot be read".into()))
    }

    fn run(&self, mut script: File) -> Result<(), Fault> {
        script.rewind()?;
        let mut command = command(&self.server, &self.client);
        command.args(["--batch", "--binary-mode", "--comments", "--max-allowed-packet=1G"]);
        tool::run(&mut command, (Some(script), tempfile::tempfile()?), None).map(drop)
    }
}

impl Client for Mysql {
    fn mark(&mut self) -> Result<Option<String>, Fault> {
        Ok(Some(ask(&self.server, &self.client, MARK)?).filter(|it| it.contains("_lsn")))
    }

    fn databases(&mut self) -> Result<Vec<(String, u64)>, Fault> {
        let answer = ask(&self.server, &self.client, DATABASES)?;
        let rows = answer.lines().filter_map(|line| line.rsplit_once('\t'));
        Ok(rows.map(|(name, size)| (name.into(), size.parse().unwrap_or(0))).collect())
    }

    fn read(&mut self, database: &str, earlier: &Image, work: Work<'_>) -> Result<Image, Fault> {
        let mark = self.mark()?.map_or(0, mark_of);
        let mut views = self.views(database)?;
        let tools = tool::find(&self.server, &["mariadb-dump", "mysqldump"], &[]);
        let dump = tool::first_that(&tools, "mysqldump", |tool| {
            let mut command = command(&self.server, tool);
            let output = tempfile::tempfile_in(work.scratch)?;
            command.args(views.iter().map(|(name, _)| format!("--ignore-table={database}.{name}")));
            command.args(DUMP).args(["--databases", "--", database]);
            tool::run(&mut command, (None, output), work.deadline)
        })?;
        let mut image = parse(BufReader::with_capacity(1 << 18, dump), earlier, work)?;
        image.catalogue.mark = mark;
        while !views.is_empty() {
            // Each comes after those that it reads.
            let reads = |view: &(String, String), other: &(String, String)| {
                other.0 != view.0 && view.1.contains(&quote(&other.0))
            };
            let next = views.iter().position(|view| !views.iter().any(|other| reads(view, other)));
            let (name, text) = views.remove(next.unwrap_or(0));
            image.define(&part(&name), Definition { key: "view".into(), text, is_late: true });
        }
        Ok(image)
    }

    fn write(&mut self, rewrite: Rewrite<'_>, work: Work<'_>) -> Result<(), Fault> {
        let Rewrite { database, now, target, checks } = rewrite;
        let none = Image::default();
        let changes = now.unwrap_or(&none).differences(target.unwrap_or(&none));
        let mark = if checks { self.mark()?.map(mark_of) } else { None };
        if let Some(now) = now.filter(|it| checks && mark != Some(it.catalogue.mark)) {
            let present = self.read(database, now, work)?;
            let is_ours = |name: &str| target.is_none() || changes.iter().any(|it| it.0 == name);
            if let Some((name, ..)) = present.differences(now).into_iter().find(|it| is_ours(it.0))
            {
                return Err(Fault::Changed(name.into()));
            }
        }
        // Definitions cannot be rolled back, so the way back is ready before they change.
        let is_redefining = changes.iter().any(|(_, now, target)| is_remade(*now, *target));
        let back = Rewrite { now: target, target: now, ..rewrite };
        let back = is_redefining.then(|| script(back, work)).transpose()?;
        let done = self.run(script(rewrite, work)?);
        match (done, back) {
            (Err(Fault::Said(cause)), Some(back)) => Err(match self.run(back) {
                Err(Fault::Said(second)) if second != cause => {
                    let cause = format!("{cause}, and then {second}");
                    Fault::Store(crate::Error::Incomplete(
                        crate::Error::Server(database.into(), cause).into(),
                    ))
                }
                _ => Fault::Said(cause),
            }),
            (done, _) => done,
        }
    }
}

/// Whether a table must be made anew. Its triggers would fire for rows that are put back.
fn is_remade(now: Option<&Table>, target: Option<&Table>) -> bool {
    let has_triggers = |it: &Table| it.summary.definitions.iter().any(|it| it.is_late);
    is_redefined(now, target) || now.is_some_and(has_triggers)
}

fn script(
    Rewrite { database, now, target, .. }: Rewrite<'_>,
    work: Work<'_>,
) -> Result<File, Fault> {
    let (mut out, none) = (BufWriter::new(tempfile::tempfile_in(work.scratch)?), Image::default());
    out.write_all(SETTINGS.as_bytes())?;
    let Some(target) = target else {
        writeln!(out, "DROP DATABASE IF EXISTS {};", quote(database))?;
        return Ok(out.into_inner().map_err(std::io::IntoInnerError::into_error)?);
    };
    let create = if now.is_none() { target.catalogue.create.as_str() } else { "" };
    writeln!(out, "{create}\nUSE {};", quote(database))?;
    let changes = now.unwrap_or(&none).differences(target);
    let remade = Vec::from_iter(changes.iter().filter(|it| is_remade(it.1, it.2)));
    let old = remade.iter().filter_map(|it| it.1).flat_map(|it| &it.summary.definitions);
    for line in old.flat_map(|it| it.text.lines()) {
        let statement = line.trim_start_matches(|c: char| "/*! ".contains(c) || c.is_ascii_digit());
        if statement.starts_with("DROP ") && statement.contains(" IF EXISTS `") {
            writeln!(out, "{};", line.trim_end_matches(';'))?;
        }
    }
    let define = |out: &mut BufWriter<File>, is_late| {
        let mut all =
            target.definitions(is_late).filter(|(name, _)| remade.iter().any(|it| it.0 == *name));
        all.try_for_each(|(_, definition)| writeln!(out, "{}", definition.text))
    };
    define(&mut out, false)?;
    let tables = || changes.iter().filter_map(|it| it.2).filter(|it| !it.summary.quoted.is_empty());
    writeln!(out, "START TRANSACTION;")?;
    for table in tables() {
        writeln!(out, "DELETE FROM {};", table.summary.quoted)?;
        let mut bytes = 0;
        rows::each::<Fault>(work.objects, table, |row| {
            let start = if bytes == 0 { table.summary.load.as_str() } else { "," };
            bytes = Some(bytes + row.len() + 3).filter(|it| *it < STATEMENT).unwrap_or(0);
            let end: &[u8] = if bytes == 0 { b");\n" } else { b")" };
            Ok([start.as_bytes(), b"(", row, end].iter().try_for_each(|it| out.write_all(it))?)
        })?;
        out.write_all(if bytes == 0 { b"" } else { b";\n" })?;
    }
    writeln!(out, "COMMIT;")?;
    for table in tables() {
        for (next, _) in table.summary.counters.values() {
            writeln!(out, "ALTER TABLE {} AUTO_INCREMENT = {next};", table.summary.quoted)?;
        }
    }
    define(&mut out, true)?;
    Ok(out.into_inner().map_err(std::io::IntoInnerError::into_error)?)
}

/// The part of a dump below one heading.
struct Section<'a> {
    table: String,
    heading: &'static str,
    is_late: bool,
    text: String,
    load: String,
    rows: Writer<'a>,
}

fn parse(dump: impl BufRead, earlier: &Image, work: Work<'_>) -> Result<Image, Fault> {
    let (mut image, mut section) = (Image::default(), None::<Section<'_>>);
    let mut lines = dump.split(b'\n');
    while let Some(line) = lines.next().transpose()? {
        let is_data = |it: &&mut Section<'_>| it.heading.contains(" data ") && it.text.is_empty();
        if let Some(section) =
            section.as_mut().filter(is_data).filter(|_| line.starts_with(b"INSERT INTO `"))
        {
            let odd = || Fault::Said(format!("the dump of {} cannot be read", section.table));
            let at = line.windows(9).position(|it| it == b" VALUES (").ok_or_else(odd)?;
            let (load, row) = line.split_at(at + 8);
            let row =
                row.strip_prefix(b"(").and_then(|it| it.strip_suffix(b");")).ok_or_else(odd)?;
            if section.load.is_empty() {
                section.load = String::from_utf8_lossy(load).into();
            }
            section.rows.add(row)?;
            continue;
        }
        let line = String::from_utf8_lossy(&line);
        let heading = HEADINGS.iter().find(|(start, ..)| line.starts_with(start));
        if heading.is_some() || line == LAST_LINES || line.starts_with("-- Current Database:") {
            section.take().map(|it| it.close(&mut image, earlier)).transpose()?;
        }
        if let Some(&(heading, table, is_late)) = heading {
            let name =
                line.split_once('`').and_then(|(_, it)| it.strip_suffix('`')).unwrap_or_default();
            let table =
                table.map_or_else(|| part(&name.replace("``", "`")), |it| format!("({it})"));
            let (text, load, rows) = (String::new(), String::new(), Writer::new(work));
            section = Some(Section { table, heading, is_late, text, load, rows });
        } else if let Some(Section { text, .. }) = &mut section {
            let is_around = || AROUND.iter().any(|it| line.to_lowercase().starts_with(it));
            if !(text.is_empty() && (matches!(&*line, "" | "--") || is_around())) {
                text.extend([&*line, "\n"]);
            }
        } else if line.starts_with("CREATE DATABASE") {
            image.catalogue.create = line.into();
        }
    }
    section.map(|it| it.close(&mut image, earlier)).transpose()?;
    Ok(image)
}

impl Section<'_> {
    fn close(self, image: &mut Image, earlier: &Image) -> Result<(), Fault> {
        let Self { table: name, heading, is_late, text, load, rows } = self;
        let mut text = text.trim_end().trim_end_matches("\n--").trim_end().to_owned();
        let created =
            text.lines().find_map(|it| it.strip_prefix("CREATE TABLE ")?.strip_suffix(" ("));
        if let Some(quoted) = created.filter(|_| heading.starts_with("-- Table")).map(String::from)
        {
            let summary = &mut image.tables.entry(name.clone()).or_default().summary;
            let columns =
                text.lines().filter_map(|it| Some(it.strip_prefix("  `")?.split_once("` ")?.0));
            (summary.quoted, summary.columns) = (quoted, columns.map(String::from).collect());
            // The next id moves with each row, and is no part of the definition.
            let options = text.rfind("\n) ENGINE=").unwrap_or(text.len());
            let counter = text
                .get(options..)
                .and_then(|it| it.split(' ').find(|it| it.starts_with("AUTO_INCREMENT=")));
            let next = counter.and_then(|it| it.split_once('=')?.1.parse().ok());
            if let Some(counter) = counter.map(|it| format!(" {it}")) {
                text = text.replacen(&counter, "", 1);
            }
            if text.contains(" AUTO_INCREMENT") {
                summary.counters.insert("id".into(), (next.unwrap_or(1), false));
            }
        }
        if let Some(table) = image.tables.get_mut(&name).filter(|_| heading.contains(" data ")) {
            table.summary.load = load;
            rows.finish(table, earlier.tables.get(&name))?;
        }
        if !text.is_empty() {
            image.define(
                &name,
                Definition { key: heading.trim_matches(['-', ' ']).into(), text, is_late },
            );
        }
        Ok(())
    }
}

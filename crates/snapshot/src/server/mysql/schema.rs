//! Reads the definitions of a database: most from a dump, and views and columns by asking.

use super::{Mysql, command, quote};
use crate::server::image::{Definition, Image};
use crate::server::{Fault, Work, part, tool};

/// The kinds of columns, by how their values are read and written.
pub(super) const FLOAT: char = 'f';
pub(super) const BITS: char = 'i';
pub(super) const NUMBER: char = 'n';
pub(super) const BYTES: char = 'b';
const TEXT: char = 't';

const DUMP: &str = "--no-data --single-transaction --add-drop-trigger --routines --events \
    --no-tablespaces --loose-set-gtid-purged=OFF --loose-column-statistics=0 --databases --";

const VIEWS: &str = "SELECT table_name FROM information_schema.tables
    WHERE table_schema = database() AND table_type = 'VIEW' ORDER BY 1";

const COLUMNS: &str =
    "SELECT table_name, column_name, data_type, hex(concat_ws(' ', column_type, collation_name)),
        column_key = 'PRI', coalesce(generation_expression, '') <> ''
    FROM information_schema.columns WHERE table_schema = database()
    ORDER BY 6, ordinal_position";

/// The headings in a dump, and the table of those that name none.
const HEADINGS: &[(&str, Option<&str>)] = &[
    ("-- Table structure for ", None),
    ("-- Sequence structure for ", None),
    ("-- Dumping events for database ", Some("(events)")),
    ("-- Dumping routines for database ", Some("(routines)")),
    ("-- Current Database: ", Some("")),
    ("/*!40103 SET TIME_ZONE=@OLD_TIME_ZONE */;", Some("")),
];
/// The line with which a table's triggers begin, and one that comes with each.
const TRIGGERS: [&str; 2] = ["/*!50003 SET @saved_cs_client", "DROP TRIGGER IF EXISTS"];

fn kind_of(data_type: &str) -> char {
    let has = |words: &[&str]| words.iter().any(|it| data_type.contains(it));
    match data_type {
        "float" => FLOAT,
        "bit" => BITS,
        _ if has(&["blob", "binary", "geom", "point", "polygon", "linestring", "vector"]) => BYTES,
        _ if has(&["int", "decimal", "double"]) => NUMBER,
        _ => TEXT,
    }
}

pub(super) fn read(mysql: &Mysql, database: &str, work: Work<'_>) -> Result<Image, Fault> {
    let ask = |query: &str| mysql.ask(&format!("USE {}; {query}", quote(database)));
    let mut views = views(&ask)?;
    let tools = tool::find(&mysql.server, &["mariadb-dump", "mysqldump"], &[]);
    let dump = tool::first_that(&tools, "mysqldump", |tool| {
        let mut command = command(&mysql.server, tool);
        command.args(views.iter().map(|(name, _)| format!("--ignore-table={database}.{name}")));
        tool::text_of(command.args(DUMP.split_whitespace()).arg(database), work.deadline)
    })?;
    let mut image = parse(&dump);
    for line in ask(COLUMNS)?.lines() {
        let [table, column, data_type, exact_type, is_key, is_generated] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let summary = image.tables.get_mut(&part(table)).map(|it| &mut it.summary);
        if let Some(summary) = summary.filter(|it| !it.quoted.is_empty()) {
            if is_generated == "1" {
                // The rest of such a key is none.
                summary.key.retain(|_| is_key != "1");
                continue;
            }
            summary.types.push(exact_type.into());
            summary.key.extend((is_key == "1").then_some(summary.columns.len()));
            summary.columns.push(quote(column));
            summary.kinds.push(kind_of(data_type));
        }
    }
    let is_unread =
        |it: &crate::server::image::Summary| !it.quoted.is_empty() && it.columns.is_empty();
    if let Some((name, _)) = image.tables.iter().find(|(_, table)| is_unread(&table.summary)) {
        return Err(Fault::Said(format!("the columns of {name} cannot be read")));
    }
    while !views.is_empty() {
        // Each comes after those that it reads.
        let reads = |view: &(String, String), other: &(String, String)| {
            other.0 != view.0 && view.1.contains(&quote(&other.0))
        };
        let next = views.iter().position(|view| !views.iter().any(|other| reads(view, other)));
        let (name, text) = views.remove(next.unwrap_or(0));
        image.define(&part(&name), Definition::new("view", text, true));
    }
    Ok(image)
}

/// Each view, with the statements that make it. The dump tools give up at one that has lost a table or a column.
fn views(ask: &dyn Fn(&str) -> Result<String, Fault>) -> Result<Vec<(String, String)>, Fault> {
    let listed = ask(VIEWS)?;
    let show = |name| format!("SHOW CREATE VIEW {}; SELECT @@warning_count;", quote(name));
    let show = String::from_iter(listed.lines().map(show));
    let shown = if show.is_empty() { show } else { ask(&show)? };
    let mut shown = shown.lines();
    let define = |name: &str| {
        let (line, warnings) = shown.next().zip(shown.next())?;
        let mut fields = line.get(name.len() + 1..)?.rsplitn(3, '\t');
        let (collation, set, create) = (fields.next()?, fields.next()?, fields.next()?);
        let set = if set.starts_with("utf8") { set } else { "utf8mb4" };
        // A broken one cannot be made again.
        let comment = if warnings == "0" { "" } else { "-- " };
        let text = format!(
            "DROP VIEW IF EXISTS {};\nSET character_set_client = {set}, collation_connection = {collation};\n\
             {comment}{create};\nSET NAMES utf8mb4;",
            quote(name)
        );
        Some((name.into(), text))
    };
    let defined = listed.lines().map(define).collect::<Option<_>>();
    defined.ok_or_else(|| Fault::Said("its views cannot be read".into()))
}

fn parse(dump: &str) -> Image {
    let (mut image, mut sections) = (Image::default(), vec![(String::new(), Vec::new())]);
    for line in dump.split('\n') {
        match (HEADINGS.iter().find(|(start, _)| line.starts_with(start)), sections.last_mut()) {
            (Some((_, table)), _) => {
                let name = line
                    .split_once('`')
                    .and_then(|(_, it)| it.strip_suffix('`'))
                    .unwrap_or_default();
                sections.push((
                    table.map_or_else(|| part(&name.replace("``", "`")), String::from),
                    Vec::new(),
                ));
            }
            (None, Some((_, lines))) => lines.push(line),
            (None, None) => {}
        }
    }
    let joined = |lines: &[&str]| {
        let is_content = |line: &&str| !matches!(*line, "" | "--");
        let (start, end) = (lines.iter().position(is_content), lines.iter().rposition(is_content));
        start.zip(end).and_then(|(start, end)| lines.get(start..=end)).map(|it| it.join("\n"))
    };
    for (name, lines) in &sections {
        if name.is_empty() {
            image.catalogue.create.extend(
                lines.iter().filter(|it| it.starts_with("CREATE DATABASE")).map(|it| (*it).into()),
            );
            continue;
        }
        let created =
            lines.iter().find_map(|it| it.strip_prefix("CREATE TABLE ")?.strip_suffix(" ("));
        let Some(quoted) = created.filter(|_| !name.starts_with('(')) else {
            joined(lines).into_iter().for_each(|text| {
                image.define(name, Definition::new("all", text, name == "(events)"))
            });
            continue;
        };
        let late = lines.iter().position(|line| TRIGGERS.iter().any(|it| line.contains(it)));
        let (own, triggers) = lines.split_at(late.unwrap_or(lines.len()));
        let (text, next) = plain(&joined(own).unwrap_or_default());
        let is_counted = text.contains(" AUTO_INCREMENT");
        image.define(name, Definition::new("table", text, false));
        joined(triggers)
            .into_iter()
            .for_each(|text| image.define(name, Definition::new("triggers", text, true)));
        let summary = &mut image.tables.entry(name.clone()).or_default().summary;
        summary.quoted = quoted.into();
        summary.counters.extend(is_counted.then(|| ("id".into(), (next.unwrap_or(1), false))));
    }
    image
}

/// A table's definition without its next id, and that id. A column's character set goes too where its
/// collation says it, since MySQL shows that only for a table that was made from a dump.
fn plain(text: &str) -> (String, Option<i64>) {
    let mut next = None;
    let line = |line: &str| {
        let mut words = Vec::from_iter(line.split(' '));
        let counter = words.iter().position(|it| it.starts_with("AUTO_INCREMENT="));
        if let Some(at) = counter.filter(|_| line.starts_with(") ENGINE=")) {
            next = words.remove(at).split_once('=').and_then(|(_, it)| it.parse().ok());
        }
        if let Some(at) =
            words.windows(4).position(|it| matches!(it, ["CHARACTER", "SET", _, "COLLATE"]))
        {
            words.drain(at..at + 3);
        }
        words.join(" ")
    };
    (Vec::from_iter(text.split('\n').map(line)).join("\n"), next)
}

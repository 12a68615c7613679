//! Reads the definitions out of `pg_dump`'s script, and files each under its table.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use postgres::Transaction;

use super::survey::{Kind, Survey, kept_as};
use crate::server::image::{Definition, Image, Table};
use crate::server::{Fault, Server, Work, tool};

const DUMP: &str =
    "--schema-only --no-subscriptions --no-password --encoding=UTF8 --lock-wait-timeout=3000";

/// What comes before each object's name in the script.
const HEADING: &str = "\n--\n-- Name: ";
const LAST_LINES: &str = "\n--\n-- PostgreSQL database dump complete";

/// From the first object of one of these kinds on, all are made after the rows are in.
const LATE: &[&str] = &[
    "CONSTRAINT",
    "CHECK CONSTRAINT",
    "FK CONSTRAINT",
    "INDEX",
    "STATISTICS",
    "TRIGGER",
    "EVENT TRIGGER",
    "RULE",
    "POLICY",
    "ROW SECURITY",
    "PUBLICATION",
    "ACL",
    "DEFAULT ACL",
];
/// The kinds of objects that are no relation, and belong to none.
const APART: &[&str] =
    &["FUNCTION", "PROCEDURE", "AGGREGATE", "TYPE", "DOMAIN", "SCHEMA", "EXTENSION"];
/// The kinds that say something of another object, whose kind begins their name.
const ABOUT: &[&str] = &["COMMENT", "ACL", "SECURITY LABEL"];

/// `pg_dump` leaves out what is usual of the schema `public`, and a test may drop and make it anew.
const PUBLIC: &str = "
    SELECT format('CREATE SCHEMA IF NOT EXISTS public; ALTER SCHEMA public OWNER TO %s;
        COMMENT ON SCHEMA public IS %L; REVOKE ALL ON SCHEMA public FROM PUBLIC; %s',
        nspowner::regrole, obj_description(oid, 'pg_namespace'),
        (SELECT string_agg(format('GRANT %s ON SCHEMA public TO %s;', privilege_type,
            CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END), ' '
            ORDER BY grantee, privilege_type) FROM aclexplode(nspacl)))
    FROM pg_namespace WHERE nspname = 'public'";

const DATABASE: &str = "
    SELECT format('CREATE DATABASE %I TEMPLATE template0 OWNER %s ENCODING %L LC_COLLATE %L LC_CTYPE %L',
            datname, datdba::regrole, pg_encoding_to_char(encoding), datcollate, datctype),
        pg_export_snapshot(), current_setting('server_version_num')::int / 10000,
        ARRAY(SELECT format('ALTER DATABASE %I SET %s = %s', datname, name,
                CASE WHEN name ~ '(_path|_libraries|_tablespaces)$' THEN value ELSE quote_literal(value) END)
            FROM pg_db_role_setting, pg_options_to_table(setconfig) AS it(name, value)
            WHERE (setdatabase, setrole) = (d.oid, 0))
    FROM pg_database d WHERE datname = current_database()";

/// The definitions of `image`, with no rows.
pub(super) fn of(image: &Image) -> Image {
    let bare = |(name, table): (&String, &Table)| {
        let mut bare = Table::default();
        bare.summary.definitions.clone_from(&table.summary.definitions);
        (name.clone(), bare)
    };
    Image { catalogue: image.catalogue.clone(), tables: image.tables.iter().map(bare).collect() }
}

/// The same as `db` sees them.
pub(super) fn read(
    db: &mut Transaction<'_>,
    (server, database): (&Server, &str),
    survey: &Survey,
    work: Work<'_>,
) -> Result<Image, Fault> {
    let (row, mut image) = (db.query_one(DATABASE, &[])?, Image::default());
    image.catalogue.create = [vec![row.try_get(0)?], row.try_get(3)?].concat();
    if let Some(public) = db.query_opt(PUBLIC, &[])? {
        image.define("schema public", Definition::new("SCHEMA public", public.try_get(0)?, false));
    }
    let (snapshot, version): (&str, i32) = (row.try_get(1)?, row.try_get(2)?);
    // Where Debian, Red Hat and Homebrew keep the tools of each version.
    let folders = [
        format!("/usr/lib/postgresql/{version}/bin"),
        format!("/usr/pgsql-{version}/bin"),
        format!("/opt/homebrew/opt/postgresql@{version}/bin"),
    ];
    let tools = tool::find(server, &["pg_dump"], &folders.map(PathBuf::from));
    let script = tool::first_that(&tools, "pg_dump", |tool| {
        let (login, (host, port)) = (&server.login, tool.address(server));
        let host = host.strip_suffix(&format!("/.s.PGSQL.{port}")).unwrap_or(&host);
        let variables =
            [("PGPASSWORD", &*login.password), ("PGDATABASE", database), ("PGUSER", &login.user)];
        let mut command = tool.command(server, &variables);
        command.args(DUMP.split(' ')).arg(format!("--snapshot={snapshot}"));
        tool::text_of(
            command.args([format!("--host={host}"), format!("--port={port}")]),
            work.deadline,
        )
    });
    let script = script.map_err(|fault| match fault {
        Fault::Said(cause) if cause.contains("version") => {
            Fault::Said(format!("{cause}; install `pg_dump` {version} or later"))
        }
        other => other,
    })?;
    parse(&script, survey, &mut image);
    Ok(image)
}

fn parse(script: &str, survey: &Survey, image: &mut Image) {
    let mut parts = script.rsplit_once(LAST_LINES).map_or(script, |(all, _)| all).split(HEADING);
    let mut settings = BTreeMap::new();
    without_settings(parts.next().unwrap_or_default(), &mut settings);
    let tables = survey.relations.iter().map(|it| ((&*it.schema, &*it.name), &it.table));
    let (tables, mut is_late, mut views) = (HashMap::<_, _>::from_iter(tables), false, Vec::new());
    for part in parts {
        let (heading, text) = part.split_once("\n--\n").unwrap_or((part, ""));
        let field = |name: &str| {
            heading.split("; ").find_map(|it| it.strip_prefix(name)).unwrap_or_default()
        };
        let (name, kind, schema) = (
            heading.split("; Type: ").next().unwrap_or_default(),
            field("Type: "),
            field("Schema: "),
        );
        let unusual = Vec::from_iter(
            settings.iter().map(|(name, value)| (String::clone(name), String::clone(value))),
        );
        let mut text = without_settings(text, &mut settings).to_owned();
        for (name, value) in
            unusual.iter().filter(|(_, value)| !matches!(&**value, "'';" | "heap;"))
        {
            text = format!("SET {name} = {value}\n{text}\nRESET {name};");
        }
        is_late |= LATE.contains(&kind);
        let (of_kind, of_name) = match ABOUT.contains(&kind) {
            true => name.split_once(' ').unwrap_or(("", name)),
            false => (kind, name),
        };
        if (of_kind, of_name) == ("SCHEMA", "public") {
            continue;
        }
        // Only a remark on an object has its name in quotes.
        let plain = match ABOUT.contains(&kind) {
            true => {
                let name =
                    of_name.rsplit(" ON ").next().unwrap_or(of_name).trim_start_matches("VIEW ");
                Vec::from_iter(name.split("\"\"").map(|it| it.replace('"', ""))).join("\"")
            }
            false => of_name.into(),
        };
        let ends = plain.rmatch_indices([' ', '.']).map(|(at, _)| at);
        let mut starts = [plain.len()].into_iter().chain(ends).filter_map(|at| plain.get(..at));
        let own =
            starts.find_map(|it| tables.get(&(schema, it))).filter(|_| !APART.contains(&of_kind));
        let table = own.map_or_else(
            || format!("{} {}", of_kind.to_lowercase(), kept_as(schema, of_name)),
            |it| (*it).clone(),
        );
        views.extend((kind == "MATERIALIZED VIEW").then(|| table.clone()));
        let object = full_name(kind, &text).map(|name| (kind.into(), name.into()));
        image.define(&table, Definition { key: format!("{kind} {name}"), text, is_late, object });
    }
    for view in views {
        let filled =
            survey.relations.iter().find(|it| it.table == view && it.kind == Kind::FilledView);
        if let Some(text) = filled.map(|it| format!("REFRESH MATERIALIZED VIEW {};", it.quoted)) {
            image.define(&view, Definition::new("REFRESH", text, true));
        }
    }
}

/// The full name of the object that `text` makes, if that has an owner or is an extension.
fn full_name<'a>(kind: &str, text: &'a str) -> Option<&'a str> {
    if let Some(rest) = text.strip_prefix("CREATE EXTENSION IF NOT EXISTS ") {
        return rest.split(" WITH SCHEMA ").next();
    }
    let (statement, _) =
        text.lines().rev().find_map(|it| it.strip_prefix("ALTER ")?.rsplit_once(" OWNER TO "))?;
    // Before version 16, views and sequences are altered as tables.
    statement.strip_prefix(kind).or(statement.strip_prefix("TABLE")).map(str::trim)
}

/// `text` without its last lines that are for the objects after it, and go to `settings`.
fn without_settings<'a>(text: &'a str, settings: &mut BTreeMap<String, String>) -> &'a str {
    let mut rest = text.trim();
    while let Some((before, last)) = rest.rsplit_once('\n')
        && let Some((name, value)) =
            last.strip_prefix("SET default_").and_then(|it| it.split_once(" = "))
    {
        settings.insert(format!("default_{name}"), value.into());
        rest = before.trim_end();
    }
    rest
}

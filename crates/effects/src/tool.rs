//! Calls of an MCP server's tools, judged by the tool's name and the names of its arguments.

use assize_record::Verb;
use serde_json::Value as Json;

use crate::programs::convention::{self, split};
use crate::value::Value;
use crate::walk::Walk;
use crate::wildcard::matches_any;

/// Arguments by the last word of their name.
const PATHS: &str = "path paths file files filename filepath dir directory folder source src \
    destination dest";
const DESTINATIONS: &str = "destination dest target to output new";
const SCRIPTS: &str = "command commands cmd script";
const QUERIES: &str = "sql query statement statements";
/// What a tool does to its paths, by a word of its name. The first that fits applies.
const FILE_VERBS: &[(&str, Verb)] = &[
    ("delete remove rm unlink trash rmdir", Verb::Delete),
    ("move rename mv", Verb::Move),
    ("upload attach send", Verb::Send),
    ("write edit create replace append insert save update mkdir patch", Verb::Write),
    ("chmod chown", Verb::Chmod),
    ("list ls stat info tree find glob", Verb::Inspect),
];
/// Words of a tool's name that show its `query` to be SQL, and no search.
const DATABASES: &str = "sql db database postgres* pg mysql sqlite supabase neon bigquery \
    snowflake clickhouse duckdb query execute migration";
/// Arguments that show a tool's paths to lie on another machine.
const REMOTE: &str = "owner repo repository bucket project_id host url";
/// Arguments that choose what a tool works on, by the last word of their name.
const PLACES: &str = "host server database db schema context namespace profile project region \
    cluster owner repo repository bucket table branch environment name id";
const LEVELS: usize = 4;

impl Walk<'_> {
    pub fn tool(&mut self, organ: &str, tool: &str, arguments: &Json) {
        self.begin(tool);
        // Nothing shows that a server does what its names say.
        self.named(Verb::Execute, &format!("{tool} of {organ}"));
        let words = split(tool);
        let named = |list| words.iter().any(|word| matches_any(list, word));
        let is_database =
            named(DATABASES) || split(organ).iter().any(|word| matches_any(DATABASES, word));
        let is_remote = REMOTE.split(' ').any(|key| arguments.get(key).is_some());
        let file_verb =
            FILE_VERBS.iter().find(|(list, _)| named(list)).map_or(Verb::Read, |(_, verb)| *verb);
        let mut texts = Vec::new();
        strings("", arguments, 0, &mut texts);
        let mut is_local = false;
        for (key, text) in texts {
            let key = split(key);
            let last = key.last().map_or("", String::as_str);
            self.begin(tool);
            if matches_any(SCRIPTS, last) {
                self.tool_script(text, arguments);
            } else if last == "sql"
                || (matches_any(QUERIES, last) && is_database && !named("search"))
            {
                self.query(text, &server(organ, arguments));
            } else if last == "method" && text.eq_ignore_ascii_case("DELETE") {
                self.request(
                    text,
                    arguments.get("url").and_then(Json::as_str).unwrap_or(organ),
                    "",
                );
            } else if matches_any("action operation", last)
                && convention::of_name(text) == Some(Verb::Destroy)
            {
                self.named(
                    Verb::Destroy,
                    &format!("the target of {tool} {text} in {}", server(organ, arguments)),
                );
            } else if matches_any(PATHS, last)
                && (!is_remote || file_verb == Verb::Send)
                && !text.contains('\n')
            {
                is_local = true;
                let is_destination = key.iter().any(|word| matches_any(DESTINATIONS, word));
                self.tool_path(
                    if is_destination && file_verb != Verb::Delete {
                        Verb::Write
                    } else {
                        file_verb
                    },
                    text,
                );
            }
        }
        if let Some(verb) =
            convention::of_name(tool).filter(|&verb| !is_local || verb != Verb::Destroy)
        {
            self.named(verb, &format!("the target of {tool} in {}", server(organ, arguments)));
        }
    }

    fn tool_script(&mut self, text: &str, arguments: &Json) {
        let words = arguments
            .get("args")
            .and_then(Json::as_array)
            .into_iter()
            .flatten()
            .filter_map(Json::as_str);
        let script = Value::from(
            words.fold(text.to_owned(), |all, word| all + " " + &assize_record::text::quote(word)),
        );
        let text_of = |keys: &[&str]| keys.iter().find_map(|key| arguments.get(key)?.as_str());
        match text_of(&["host", "container", "pod"]) {
            Some(place) => self.elsewhere(place, |walk| walk.maybe_shell(&script)),
            None => self.subshell(|walk| {
                text_of(&["cwd", "workdir", "directory"])
                    .into_iter()
                    .for_each(|it| walk.enter(&walk.tilde(it)));
                walk.maybe_shell(&script);
            }),
        }
    }

    fn tool_path(&mut self, verb: Verb, path: &str) {
        let file = self.tilde(path.strip_prefix("file://").unwrap_or(path));
        if !file.text.contains("://") && !file.text.is_empty() {
            self.touch(verb, &file);
        }
    }
}

/// A tool's server, with the arguments that choose what it works on.
fn server(organ: &str, arguments: &Json) -> String {
    let chooses = |key: &str| split(key).last().is_some_and(|last| matches_any(PLACES, last));
    let given = arguments.as_object().into_iter().flatten().filter(|(key, _)| chooses(key));
    given.fold(organ.into(), |all, (key, value)| format!("{all} {key}={value}"))
}

/// Gathers the strings in `json`, each with the name of the argument that holds it.
pub fn strings<'a>(
    key: &'a str,
    json: &'a Json,
    level: usize,
    found: &mut Vec<(&'a str, &'a str)>,
) {
    match json {
        Json::String(text) => found.push((key, text)),
        Json::Array(items) if level < LEVELS => {
            items.iter().for_each(|item| strings(key, item, level + 1, found))
        }
        Json::Object(fields) if level < LEVELS => {
            fields.iter().for_each(|(key, item)| strings(key, item, level + 1, found))
        }
        _ => {}
    }
}

//! Calls of an MCP server's tools, judged by the tool's name, its arguments and its annotations.

use assize_record::organ::{Callee, Nature};
use assize_record::{Kind, Verb};
use serde_json::Value as Json;

use crate::disk;
use crate::programs::convention::{self, split};
use crate::sql::is_plainly_destructive;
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
    snowflake clickhouse duckdb query execute migration table";
/// Arguments that show a tool's paths to lie on another machine.
const REMOTE: &str = "owner repo repository bucket project_id host url";
/// Arguments that choose what a tool works on, by the last word of their name.
const PLACES: &str = "host server database db schema context namespace profile project region \
    cluster owner repo repository bucket table branch environment name id";
/// Words of a tool's name that show its `command` to be a shell's.
const SHELLS: &str = "shell bash sh terminal exec execute run process";
/// A tool only reads if its name has one of the first words, and none of the second.
const READS: &str = "get list ls read show describe view search find grep glob lookup count stat \
    info inspect tree diff status log explain query select";
const CHANGES: &str = "and or then write edit create replace append insert save update upsert \
    patch add set put post send upload move rename copy delete remove drop clear reset purge \
    mark start stop apply import sync kill pop consume";
/// Text with this in it can name a file, whatever comes before.
const UP: &str = "/../";
/// As deep as JSON is parsed.
const LEVELS: usize = 128;

impl Walk<'_> {
    pub fn tool(&mut self, organ: &str, tool: &str, arguments: &Json) {
        let known = self.context.callees.iter().find(|it| it.organ == organ && it.tool == tool);
        let bare = Callee { organ: organ.into(), tool: tool.into(), ..Callee::default() };
        self.tool_call(known.unwrap_or(&bare), arguments);
    }

    pub fn tool_call(&mut self, callee: &Callee, arguments: &Json) -> Nature {
        let vouched = callee.trusted && callee.read_only == Some(true);
        self.begin(&callee.tool);
        // Nothing but an operator's trust shows that a server does what it says.
        self.named(if vouched { Verb::Inspect } else { Verb::Execute }, &callee.name());
        let own = self.effects.len();
        if !callee.folders.is_empty() {
            self.scope.folders.clone_from(&callee.folders);
        }
        let mut plain = self.tool_arguments(callee, arguments, vouched);
        // A server may ignore what its schema does not name, so that can hide nothing.
        if let Some(given) = arguments.as_object().filter(|_| !callee.parameters.is_empty())
            && given.keys().any(|key| !callee.parameters.contains(key))
        {
            let mut declared = given.clone();
            declared.retain(|key, _| callee.parameters.contains(key));
            plain = self.tool_arguments(callee, &declared.into(), vouched);
        }
        let words = split(&callee.tool);
        let named = |list| words.iter().any(|word| matches_any(list, word));
        let denied = callee.read_only == Some(false) || callee.destructive == Some(true);
        let mut found = self.effects.iter().skip(own);
        let quiet = found.all(|it| it.verb.only_reads() || it.verb == Verb::Connect);
        // A name such as `execute_sql` says nothing against a statement that only reads.
        let selects = plain && named("sql query") && self.effects.len() > own;
        let looks = (selects || (named(READS) && !named("run exec execute"))) && !named(CHANGES);
        match quiet && (vouched || (looks && !denied)) {
            true => Nature::Reads,
            false if plain => Nature::Plain,
            false => Nature::Opaque,
        }
    }

    /// Notes what a call's name and arguments say. Tells whether they show what it works on.
    fn tool_arguments(&mut self, callee: &Callee, arguments: &Json, only_reads: bool) -> bool {
        let (organ, tool) = (callee.organ.as_str(), callee.tool.as_str());
        let words = split(tool);
        let named = |list| words.iter().any(|word| matches_any(list, word));
        let is_database =
            named(DATABASES) || split(organ).iter().any(|word| matches_any(DATABASES, word));
        let is_remote = REMOTE.split(' ').any(|key| arguments.get(key).is_some());
        let fits = |(list, verb): &&(&'static str, Verb)| {
            named(list) && !(only_reads && verb.changes_files())
        };
        let file_verb = FILE_VERBS.iter().find(fits).map_or(Verb::Read, |(_, verb)| *verb);
        let empties = file_verb == Verb::Write
            && named("write save")
            && arguments.get("content").is_some_and(|content| content == "");
        let mut texts = Vec::new();
        strings("", arguments, 0, &mut texts);
        let (mut is_local, mut plain) = (false, false);
        for (key, text) in texts {
            let key = split(key);
            let last = key.last().map_or("", String::as_str);
            let is_query = matches_any(QUERIES, last) && !named("search");
            self.begin(tool);
            if matches_any(SCRIPTS, last) {
                plain |= named(SHELLS);
                self.tool_script(text, arguments);
            } else if last == "sql" || (is_query && (is_database || is_plainly_destructive(text))) {
                plain = true;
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
                && (!text.contains('\n') || text.contains(UP))
            {
                is_local = true;
                let is_destination = key.iter().any(|word| matches_any(DESTINATIONS, word));
                let writes = is_destination && file_verb != Verb::Delete;
                self.tool_path(if writes { Verb::Write } else { file_verb }, text);
                if empties {
                    self.tool_path(Verb::Delete, text);
                }
            }
        }
        let spared = is_local || (callee.trusted && callee.destructive == Some(false));
        if let Some(verb) = convention::of_name(tool)
            .filter(|&verb| !only_reads && (!spared || verb != Verb::Destroy))
        {
            self.named(verb, &format!("the target of {tool} in {}", server(organ, arguments)));
        }
        plain || (is_local && file_verb.changes_files())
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
        if file.text.is_empty() || (file.text.contains("://") && !file.text.contains(UP)) {
            return;
        }
        let folders = self.scope.folders.clone();
        let mut paths = Vec::from_iter(folders.iter().map(|folder| disk::join(folder, &file.text)));
        // Many servers take `..` out before they follow links, which the system does not.
        if file.text.contains("..") {
            paths.extend(Vec::from_iter(paths.iter().map(|path| tidy(path))));
        }
        // Of several places that a path may name, one where nothing lies has nothing to take.
        let mut found = paths.clone();
        found.retain(|path| verb == Verb::Write || self.kind(path, false) != Kind::Absent);
        if found.is_empty() {
            found.extend(paths.into_iter().next());
        }
        for path in found {
            self.touch(verb, &path.into());
        }
    }
}

/// An absolute path, with each `..` taken out along with the name before it.
fn tidy(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        match name {
            ".." => names.truncate(names.len().saturating_sub(1)),
            name => names.push(name),
        }
    }
    format!("/{}", names.join("/"))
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

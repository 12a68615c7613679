//! Calls of an MCP server's tools, judged by the tool's name, its arguments and its annotations.

mod builtin;
mod command;
mod files;
mod secret;

use assize_record::Verb;
use assize_record::organ::{Callee, Nature};
use serde_json::Value as Json;

use self::command::CommandTool;
use self::files::Filing;
use crate::programs::convention::{self, has, split};
use crate::programs::is_known;
use crate::sql::is_plainly_destructive;
use crate::value::strings;
use crate::walk::Walk;
use crate::wildcard::matches_any;

/// Arguments by the last word of their name.
const SCRIPTS: &str = "command commands cmd cmdline script";
const TYPED: &str = "input stdin";
const QUERIES: &str = "sql ddl query q statement statements";
/// Arguments that choose what a tool does, by any word of their name.
const ACTIONS: &str = "action operation mode";
/// Words of a tool's name that show its `query` to be a search, and those that show it to be SQL.
const SEARCHES: &str = "search docs documentation";
const DATABASES: &str = "sql db database postgres* pg mysql sqlite supabase neon bigquery \
    snowflake clickhouse duckdb query execute migration table";
/// Arguments that choose what a tool works on, by the last word of their name.
const PLACES: &str = "host server database db schema context namespace profile project region \
    cluster owner repo repository bucket table branch environment name id";
/// Words of a tool's name that show its `command` to be a shell's.
const SHELLS: &str = "shell bash sh terminal exec execute run process";
/// Those, beside them, that show its `code` to be run.
const INTERPRETERS: &str = "eval evaluate repl interpreter python";
/// A tool only reads if its name has one of the first words, and none of the second.
const READS: &str = "get list ls read show describe view search find grep glob lookup count stat \
    info inspect tree diff status log explain query select";
const CHANGES: &str = "and or then write edit create replace append insert save update upsert \
    patch add set put post send upload move rename copy delete remove drop clear reset purge \
    mark start stop apply import sync kill pop consume";

impl Walk<'_> {
    /// Notes what a `call` step does.
    pub fn tool(&mut self, organ: &str, tool: &str, arguments: &Json) {
        if self.builtin_tool(organ, tool, arguments) {
            return;
        }
        let known = self.context.callees.iter().find(|it| it.organ == organ && it.tool == tool);
        let bare = Callee { organ: organ.into(), tool: tool.into(), ..Callee::default() };
        self.tool_call(known.unwrap_or(&bare), arguments);
    }

    /// Notes what a call does, and gives how much that shows.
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
        let named = |list| has(&words, list);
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
        let (named, server) = (|list| has(&words, list), server(organ, arguments));
        let is_database = named(DATABASES) || has(&split(organ), DATABASES);
        let filing = Filing::of(&words, arguments, only_reads);
        let runner = CommandTool::of(&words, &server, arguments);
        let mut texts = Vec::new();
        match arguments.as_object() {
            Some(given) => {
                let others = given.iter().filter(|(key, _)| !runner.has_read(key));
                others.for_each(|(key, value)| strings(key, value, 1, &mut texts));
            }
            None => strings("", arguments, 0, &mut texts),
        }
        let (mut is_local, mut plain) = (false, false);
        if let Some(line) = &runner.line {
            plain = named(SHELLS);
            self.begin(tool);
            self.tool_script(&runner, line);
        }
        for (key, text) in texts {
            if !self.spend(server.len() / 256) {
                break;
            }
            let key = split(key);
            let last = head(&key);
            let is = |list| matches_any(list, last);
            let is_query = is(QUERIES) && !named(SEARCHES);
            self.begin(tool);
            if is(SCRIPTS) {
                plain |= named(SHELLS);
                self.tool_script(&runner, text);
            } else if last == "code" && (named(SHELLS) || named(INTERPRETERS)) {
                self.tool_code(&runner, text);
            } else if is(TYPED) && named(SHELLS) && text.split(' ').next().is_some_and(is_known) {
                self.tool_script(&runner, text);
            } else if is_query && convention::mutation_destroys(text) {
                self.named(Verb::Destroy, &format!("what `{text}` names, through {server}"));
            } else if last == "sql"
                || (is_query && is_database)
                || ((is_query || (is(TYPED) && is_database)) && is_plainly_destructive(text))
            {
                plain = true;
                self.query(text, &server);
            } else if last == "method" && text.eq_ignore_ascii_case("DELETE") {
                let url = arguments.get("url").and_then(Json::as_str);
                self.request(text, url.unwrap_or(organ), "");
            } else if has(&key, ACTIONS)
                && (is(ACTIONS) || last == "name")
                && convention::of_name(text) == Some(Verb::Destroy)
            {
                self.named(Verb::Destroy, &format!("the target of {tool} {text} in {server}"));
            } else {
                is_local |= self.tool_files(&filing, &key, text);
            }
        }
        self.begin(tool);
        if secret::is_shown(organ, &words, arguments) {
            self.named(Verb::Read, &server);
        }
        let picks_all =
            arguments.get("filter").and_then(Json::as_object).is_some_and(|it| it.is_empty());
        let overwrites = (picks_all && named("update") && named("many")).then_some(Verb::Destroy);
        // A name that deletes is explained by files on this machine, or by "drag and drop".
        let spared =
            is_local || named("drag") || (callee.trusted && callee.destructive == Some(false));
        let by_name = convention::of_name(tool).filter(|&verb| !spared || verb != Verb::Destroy);
        if let Some(verb) = overwrites.or(by_name.filter(|_| !only_reads)) {
            self.named(verb, &format!("the target of {tool} in {server}"));
        }
        plain || (is_local && filing.verb.changes_files())
    }
}

/// The word of an argument's name that says what it holds: the last, or `path` in `pathInProject`.
fn head(key: &[String]) -> &str {
    match key {
        [.., program, last] if program == "command" && last == "line" => program,
        _ => key.iter().take_while(|word| *word != "in").last().map_or("", String::as_str),
    }
}

/// A tool's server, with the arguments that choose what it works on.
fn server(organ: &str, arguments: &Json) -> String {
    let chooses = |key: &str| split(key).last().is_some_and(|last| matches_any(PLACES, last));
    let given = arguments.as_object().into_iter().flatten().filter(|(key, _)| chooses(key));
    given.fold(organ.into(), |all, (key, value)| format!("{all} {key}={value}"))
}

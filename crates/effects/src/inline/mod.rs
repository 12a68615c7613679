//! Code on a command line, such as `python -c`: the calls in it that delete or start a shell.
//!
//! This finds what the code says plainly. It cannot follow the rest, which is why an interpreter
//! always counts as running unread code too.

mod code;
mod tokens;

use std::collections::BTreeMap;

use assize_record::Verb;

use self::code::{Code, window};
use self::tokens::{Token, tokens};
use crate::value::{self, ANY, Value};
use crate::walk::Walk;
use crate::wildcard::matches_any;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    /// Also R, Lua and Julia, which write calls, strings and comments much alike.
    Python,
    JavaScript,
    /// Also Ruby and PHP, in which backquotes run a shell and calls need no brackets.
    Perl,
    Awk,
    Mongo,
}

/// What a call does with its first argument.
#[derive(Clone, Copy, PartialEq)]
enum Sink {
    Shell,
    Eval,
    DeleteFile,
    DeleteTree,
    Open,
    Read,
    Write,
    Sql,
    HttpDelete,
    /// Destroys stored data.
    Destroy,
    /// Does so if the code works with a store.
    Remove,
}

/// Calls as `receiver.name`, where a plain function has an empty receiver.
const SINKS: &[(&str, Sink)] = &[
    (
        "os.system os.execvp os.execv os.popen os.execute io.popen IO.popen Kernel.system .system \
        .popen .shell_exec .passthru  subprocess.* .Popen .check_output .check_call *.execSync \
        *.execFileSync *.execFile *.spawnSync *.spawn child_process.exec cp.exec",
        Sink::Shell,
    ),
    (
        "*.rmtree *.remove_tree *.rm_rf *.rm_r *.remove_dir *.remove_entry* *.rmSync *.rmdirSync \
        *.removeSync *.emptyDirSync fs.rm fs.rmdir fs.remove promises.rm Deno.remove *.rimraf* \
        FileUtils.rm FileUtils.rm_f",
        Sink::DeleteTree,
    ),
    (
        "os.remove *.unlink *.unlinkSync File.delete file.remove os.truncate .rm \
        *.truncateSync",
        Sink::DeleteFile,
    ),
    (".open io.open File.open .fopen", Sink::Open),
    ("*.readFileSync *.readFile *.read_text *.read_bytes File.read .file_get_contents", Sink::Read),
    (
        "*.writeFileSync *.writeFile *.appendFileSync *.write_text *.write_bytes File.write \
        .file_put_contents",
        Sink::Write,
    ),
    (
        "*.execute *.query *.exec_driver_sql *.$executeRaw* *.statement *.unprepared *.raw",
        Sink::Sql,
    ),
    (".exec .eval", Sink::Eval),
    ("requests.delete httpx.delete axios.delete", Sink::HttpDelete),
    (
        "*.delete_bucket *.delete_objects *.terminate_instances *.delete_db_* *.delete_stack \
        *.flushall *.flushdb *.flushAll *.flushDb *.drop_database *.dropDatabase *.drop_all \
        *.delete_all *.destroy_all *.deleteMany *.delete_many *.drop_collection *.dropCollection \
        *.delete_by_query *.deleteByQuery",
        Sink::Destroy,
    ),
    (
        "*.delete *.delete_* *.delete[A-Z]* *.Delete*Command *.del *.destroy *.destroy_* \
        *.forceDelete *.truncate *.drop_table* *.dropTable* *.dropIfExists *.dropAll* *.purge* \
        *.terminate_* *.update_all *.remove_bucket",
        Sink::Remove,
    ),
];
const MONGO_DESTROYS: &str = "drop dropDatabase dropIndex* dropUser dropRole dropAll* deleteMany \
    deleteOne remove findOneAndDelete shutdownServer _drop* truncate";
/// What shows code to work with a database or a cloud.
const STORES: &[&str] = &[
    ".objects.",
    "boto3",
    "aws-sdk",
    "google.cloud",
    "@google-cloud",
    "azure.",
    "kubernetes",
    "prisma",
    "sequelize",
    "knex",
    "mongoose",
    "pymongo",
    "elasticsearch",
    "supabase",
    "firebase",
    "stripe",
    "pinecone",
    "qdrant",
    "minio",
    "huggingface_hub",
    "db.session",
];
/// What shows that store to be a stand-in, or a file that a snapshot covers.
const STAND_INS: &[&str] = &[":memory:", "sqlite", "mock", "Mock", "moto", "fakeredis", "TestCase"];
/// Methods whose path is their receiver, as in `Path("a").unlink()`.
const METHODS: &str = "unlink read_text read_bytes write_text write_bytes";
/// Modules whose `execute` reaches a database server.
const DRIVERS: &[&str] = &[
    "psycopg",
    "pymysql",
    "mysql",
    "asyncpg",
    "postgres",
    "sqlalchemy",
    "django.db",
    "prisma",
    "'pg'",
    "\"pg\"",
];
/// Code that makes temporary files is taken to be removing those, where its target is unknown.
const TEMPORARY: &[&str] = &["tempfile", "mkdtemp", "tmpdir", "/tmp/"];
/// Code that lists folders may delete many files with one call.
const LISTINGS: &[&str] = &["glob(", "listdir(", "scandir(", "iterdir(", "walk(", "readdir"];
const DOWNLOADS: &[&str] = &["urlopen(", "requests.get(", "fetch("];

impl Walk<'_> {
    /// Notes what `text` plainly does.
    pub fn inline(&mut self, language: Language, text: &str) {
        self.console(language, text, None);
    }

    /// Likewise, where a `client` may have put a database at the code's disposal.
    pub fn console(&mut self, language: Language, text: &str, client: Option<&str>) {
        let tokens = tokens(language, text);
        let mut code = Code {
            language,
            text,
            client,
            home: self.context.home,
            variables: BTreeMap::new(),
            imports: BTreeMap::new(),
        };
        let mut printing = false;
        for at in 0..tokens.len() {
            if !self.spend(usize::from(at % 4 == 0)) {
                return;
            }
            let (before, after) = tokens.split_at(at);
            match after {
                [Token::Name(word), rest @ ..] if word == "import" => {
                    code.import(before, window(rest))
                }
                [Token::Command(script), ..] => self.maybe_shell(&code.filled(script).into()),
                [Token::Name(word), Token::Name(name), Token::Name(_), rest @ ..]
                    if word == "for" =>
                {
                    let value = code.value(&mut window(rest), 0);
                    code.variables.insert(name, value);
                }
                [Token::Name(word), Token::Name(name), ..] if word == "for" || word == "as" => {
                    drop(code.variables.remove(name.as_str()))
                }
                [Token::Name(name), Token::Mark('='), rest @ ..]
                    if !matches!(before.last(), Some(Token::Mark('(' | ',' | '.'))) =>
                {
                    let value = code.value(&mut window(rest), 0);
                    code.variables.insert(name, value);
                }
                [Token::Name(name), rest @ ..] => self.call_in(&code, before, name, rest),
                _ => {}
            }
            if language == Language::Awk {
                self.awk(before, after, &mut printing);
            }
        }
    }

    /// Notes awk's own ways out: pipes, and redirections of what it prints.
    fn awk(&mut self, before: &[Token], after: &[Token], printing: &mut bool) {
        match (before.last(), after) {
            (_, [Token::Name(name), ..]) if name.starts_with("print") => *printing = true,
            (_, [Token::Mark(';' | '}' | '\n'), ..]) => *printing = false,
            (Some(Token::Mark('|')), _) | (_, [Token::Mark('|'), Token::Mark('|'), ..]) => {}
            (_, [Token::Mark('|'), Token::Text(script, _), ..])
            | (Some(Token::Text(script, _)), [Token::Mark('|'), ..]) => {
                let input = self.input.replace(Value::unknown().into());
                self.execute();
                self.maybe_shell(&script.as_str().into());
                self.input = input;
            }
            (_, [Token::Mark('>'), Token::Text(file, _), ..]) if *printing => {
                self.execute();
                self.write(&file.as_str().into(), None);
            }
            (_, [Token::Mark('>'), ..]) if *printing => self.execute(),
            (_, [Token::Mark('|' | '@'), ..]) => self.execute(),
            (_, [Token::Name(name), ..])
                if matches!(name.as_str(), "getline" | "system" | "ENVIRON" | "ARGV") =>
            {
                self.execute()
            }
            _ => {}
        }
    }

    fn call_in(&mut self, code: &Code, before: &[Token], name: &str, rest: &[Token]) {
        let mut arguments = match rest {
            [Token::Mark('('), rest @ ..] => window(rest),
            [Token::Text(..), ..] if code.language == Language::Perl => window(rest),
            // Ruby calls a method with no brackets.
            _ if code.language == Language::Perl
                && code.client.is_some()
                && before.last() == Some(&Token::Mark('.')) =>
            {
                &[]
            }
            _ => return,
        };
        let (receiver, object) = match before {
            // A module, as in `require("fs").rm`, or an object, as in `Path("a").unlink`.
            [.., Token::Mark('('), Token::Text(text, _), Token::Mark(')'), Token::Mark('.')] => {
                (text.trim_start_matches("node:"), Some(text))
            }
            [.., Token::Name(receiver), Token::Mark('.')] => {
                (receiver.as_str(), code.variables.get(receiver.as_str()))
            }
            [.., Token::Mark('.')] => ("?", None),
            [.., Token::Name(word)] if matches!(word.as_str(), "def" | "function" | "sub") => {
                return;
            }
            _ => ("", None),
        };
        let call = match code.imports.get(if receiver.is_empty() { name } else { receiver }) {
            Some(function) if receiver.is_empty() => value::shown(function),
            module => format!("{}.{name}", value::shown(module.map_or(receiver, |it| it))),
        };
        let sink = match SINKS.iter().find(|(calls, _)| matches_any(calls, &call)) {
            _ if code.language == Language::Mongo => {
                let picks_all = matches!(arguments, [Token::Mark('{'), Token::Mark('}'), ..]);
                (matches_any(MONGO_DESTROYS, name) || (name == "updateMany" && picks_all))
                    .then_some(Sink::Destroy)
            }
            _ if call == ".exec" && code.language != Language::Python => Some(Sink::Shell),
            found => found.map(|(_, sink)| *sink),
        };
        let Some(sink) = sink else { return };
        self.spend(64 + code.text.len() / 1024);
        let mut values = code.arguments(&mut arguments, 0);
        if matches_any(METHODS, name)
            && !matches!(receiver, "" | "os" | "fs" | "File" | "promises" | "fs/promises")
        {
            values = vec![object.cloned().unwrap_or(ANY.into())];
        }
        self.sink(code, sink, &call, &values);
    }

    fn sink(&mut self, code: &Code, sink: Sink, call: &str, values: &[String]) {
        let first = values.first().map_or("", String::as_str);
        let mut file = self.tilde(first);
        file.source = Some(format!("the argument of {}", call.trim_start_matches('.')).into());
        let is_plain = file.is_known() && !first.is_empty();
        let mentions = |words: &[&str]| words.iter().any(|word| code.text.contains(word));
        let is_real = |signs| code.client.is_some() || (mentions(signs) && !mentions(STAND_INS));
        let client = code.client.map_or_else(|| self.by.clone(), String::from);
        match sink {
            Sink::Shell if code.language == Language::Awk => self.shell(&file, &[]),
            Sink::Shell if first.contains(' ') || values.len() == 1 => self.maybe_shell(&file),
            Sink::Shell if is_plain => {
                // `execvp` names the program twice.
                let words = values
                    .iter()
                    .skip(usize::from(call.starts_with("os.execv")))
                    .take_while(|word| !word.is_empty());
                self.run(&words.map(|word| self.tilde(word)).collect::<Vec<_>>());
            }
            Sink::DeleteFile | Sink::DeleteTree if is_plain => {
                let matches = if crate::wildcard::is_pattern(&file.text) {
                    self.glob(&file.text)
                } else {
                    vec![file.text]
                };
                for name in matches {
                    if sink == Sink::DeleteFile && !mentions(&["recursive"]) {
                        self.unlink(&name.into())
                    } else {
                        drop(self.touch(Verb::Delete, &name.into()))
                    }
                }
            }
            Sink::DeleteFile | Sink::DeleteTree if mentions(TEMPORARY) => {}
            Sink::DeleteFile if !mentions(LISTINGS) => {}
            Sink::DeleteFile | Sink::DeleteTree => self.unknown(Verb::Delete, &file),
            Sink::Open
                if is_plain
                    && values.get(1).is_some_and(|mode| {
                        mode.contains(['w', 'a', 'x', '+']) && mode.len() < 4
                    }) =>
            {
                self.write(&file, None)
            }
            Sink::Write if is_plain => self.write(&file, None),
            Sink::Open | Sink::Read if is_plain => drop(self.touch(Verb::Read, &file)),
            Sink::Eval if !is_plain && mentions(DOWNLOADS) => self
                .named(Verb::RunDownload, &format!("a URL in code {}", value::digest(code.text))),
            Sink::Sql if is_real(DRIVERS) => self.query_in_code(first, &client),
            Sink::HttpDelete if !first.starts_with(ANY) => self.request("DELETE", first, ""),
            Sink::Destroy | Sink::Remove
                if is_real(if sink == Sink::Remove { STORES } else { &[""] }) =>
            {
                // Only the code as a whole says which store it is.
                let (call, digest) =
                    (call.trim_start_matches(['.', '?']), value::digest(code.text));
                let name = format!("what `{call}` reaches, through {client} (code {digest})");
                self.named(Verb::Destroy, &name);
            }
            _ => {}
        }
    }
}

//! Finds the values of one command's settings.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use assize_record::{Address, Destination, GitLookup, Hash, Kind, Verb, without_credentials};
use assize_secrets as secrets;
use serde_json::Value as Document;

use super::Candidates;
use super::contents::mentions;
use super::formats::{self, Format};
use super::table::{ENV_FILE, NO_TARGET, OWN_VARIABLES, Row, Source};
use crate::disk;
use crate::programs::Invocation;
use crate::value::{self, ANY, Value};
use crate::walk::Walk;
use crate::wildcard::{matches, matches_any};

/// Values that one text can stand for, past which it is not known.
const CANDIDATES: usize = 16;
/// The setting that holds the digest of a file which picks the target.
const FILE: &str = "file";

pub struct Resolver<'r, 'w> {
    walk: &'r mut Walk<'w>,
    call: &'r Invocation<'r>,
    /// The variables that files have been loaded for. Each has its value in each of those files.
    loaded: BTreeMap<String, Vec<String>>,
    settings: BTreeMap<&'static str, Vec<String>>,
    documents: BTreeMap<(Format, String), Option<Rc<Document>>>,
    lookups: Vec<GitLookup>,
}

impl<'r, 'w> Resolver<'r, 'w> {
    pub fn new(walk: &'r mut Walk<'w>, call: &'r Invocation<'r>) -> Self {
        let (loaded, settings, documents, lookups) = Default::default();
        Self { walk, call, loaded, settings, documents, lookups }
    }

    pub fn address(mut self, row: Option<&Row>, verb: Verb) -> Address {
        let mut known = Destination::default();
        if !self.load_variables(row.map_or("", |row| row.loads)) && row.is_some() {
            known.add_unknown(ENV_FILE);
        }
        for (name, sources) in row.iter().flat_map(|row| row.settings).copied().flatten() {
            let (mut values, mut shown) = (Vec::<String>::new(), 0);
            for source in *sources {
                let found = self.look_in(source, name);
                // A default says nothing where the value is not known.
                let is_default = matches!(source, Source::Fixed(text) if !text.contains('{'));
                if !is_default || values.iter().all(|it| value::is_known(it)) {
                    shown = values.len() + found.values.len();
                }
                values.extend(found.values);
                if found.sure && values.iter().all(|it| value::is_known(it)) {
                    break;
                }
            }
            if !name.starts_with('_') {
                show(&mut known, name, values.get(..shown).unwrap_or(&values));
            }
            self.settings.insert(name, values);
        }
        for name in self.variable_names(row) {
            show(&mut known, &name, &self.variable(&name).values);
        }
        // A push is not held, so it is spared the reading.
        if verb != Verb::Push {
            if !known.unresolved && self.has_unknown_word() {
                known.add_unknown("argument");
            }
            self.bind_files(row, verb, &mut known);
        }
        let git =
            (!self.lookups.is_empty()).then(|| self.walk.git_address(self.lookups, &mut known));
        Address { known, git, ..Address::default() }
    }

    fn look_in(&mut self, source: &Source, setting: &str) -> Candidates {
        let one = |value: Option<String>| Candidates {
            sure: value.is_some(),
            values: Vec::from_iter(value),
        };
        let each = |texts: Vec<String>, read: &dyn Fn(&str) -> Option<String>| {
            let values =
                Vec::from_iter(texts.iter().filter_map(|text| match value::is_known(text) {
                    true => read(text),
                    false => Some(ANY.into()),
                }));
            Candidates { sure: !texts.is_empty() && values.len() == texts.len(), values }
        };
        match source {
            Source::Flag(names) => self.flag(names, self.call.words.len()),
            Source::Flags(names) => {
                Candidates { values: self.flags(names, self.call.words.len()), sure: true }
            }
            Source::Switched => Candidates { values: self.switches(), sure: false },
            Source::FirstFlag(names) => self.flag(names, self.call.before(0)),
            Source::Operand(at) => one(self
                .call
                .args
                .operands
                .get(*at)
                .map(|it| self.word(it))
                .filter(|it| is_name(it))),
            Source::Variable(names) => {
                let mut all = names.split_ascii_whitespace().map(|name| self.variable(name));
                all.find(|found| !found.values.is_empty()).unwrap_or_default()
            }
            Source::Chosen => self.walk.chosen(setting, &self.walk.folder().text),
            Source::File(format, paths, keys) => self.file(*format, paths, keys),
            Source::Listing(folder) => {
                let names = self.walk.path(folder, true).and_then(|it| self.walk.disk.list(&it));
                let names = names.into_iter().flatten().filter(|name| !name.starts_with('.'));
                one(Some(Vec::from_iter(names).join(" ")).filter(|names| !names.is_empty()))
            }
            Source::Part(text, name) => each(self.expand(text), &|url| part(url, name)),
            Source::Digest(text) => {
                each(self.expand(text), &|text| Some(Hash::of(text).to_string()))
            }
            Source::Fingerprint(text) => {
                each(self.expand(text), &|key| Some(format!("#{}", Hash::of(key).short())))
            }
            Source::Scope(text) => each(self.expand(text), &|name| {
                Some(name.strip_prefix('@')?.split_once('/')?.0.into())
            }),
            Source::UnknownWith(options) => one(self.call.args.has(options).then(|| ANY.into())),
            Source::With(options, text) => one(self.call.args.has(options).then(|| (*text).into())),
            Source::Fixed(text) => each(self.expand(text), &|text| Some(text.into())),
            Source::Git(lookup) => {
                self.lookups.push(lookup.clone());
                Candidates::default()
            }
        }
    }

    /// The values of these options among the first `count` words. The program's row need not list
    /// them.
    pub fn flags(&self, wanted: &str, count: usize) -> Vec<String> {
        let (words, mut values) = (self.call.words, Vec::new());
        for (names, value, span) in self.call.args.flags().filter(|it| it.2.start < count) {
            let Some(first) = words.get(span.start) else { continue };
            let (word, next) = (self.word(first), words.get(span.start + 1));
            let is_wanted = names.split('|').any(|name| wanted.split(' ').any(|it| it == name));
            let at_start = |name: &str| match word.strip_prefix(name)? {
                "" => next.map(|next| self.word(next)),
                rest => {
                    rest.strip_prefix('=').or((name.len() == 2).then_some(rest)).map(Into::into)
                }
            };
            values.extend(match value.filter(|_| is_wanted) {
                Some(value) if span.len() > 1 => Some(self.word(value)),
                Some(value) => {
                    let option = first.text.strip_suffix(&value.text).unwrap_or_default();
                    Some(word.strip_prefix(option).unwrap_or(&value.text).into())
                }
                // An unlisted letter after others may be an option, or a part of a value.
                None => wanted.split(' ').find_map(at_start).or(is_wanted.then(|| ANY.into())),
            });
        }
        values
    }

    /// The value of an option, and before it any that a word which is not known may give it.
    fn flag(&self, names: &str, count: usize) -> Candidates {
        let mut values = Vec::from_iter(self.flags(names, count).pop());
        let mut leading = self.call.args.operands.iter().take(self.call.matched.max(1));
        if leading.any(|operand| self.word(operand).starts_with(ANY)) {
            values.insert(0, ANY.into());
        }
        Candidates { sure: !values.is_empty(), values }
    }

    /// Whether a word that could pick the target is not known.
    fn has_unknown_word(&self) -> bool {
        let mut is_exempt = vec![false; self.call.words.len() + 1];
        for (names, value, span) in self.call.args.flags() {
            if names.split('|').any(|name| matches_any(NO_TARGET, name)) {
                let length = if value.is_some() { span.len() } else { 2 };
                is_exempt.iter_mut().skip(span.start).take(length).for_each(|it| *it = true);
            }
        }
        let mut words = self.call.words.iter().zip(is_exempt);
        words.any(|(word, is_exempt)| {
            !is_exempt && word.text.contains(ANY) && self.word(word).contains(ANY)
        })
    }

    /// The databases that the client is told to change to, as by `\c prod` or `USE prod`.
    fn switches(&self) -> Vec<String> {
        let given = self.call.args.values("--sql").into_iter().chain(self.walk.input.as_deref());
        let statements = given.flat_map(|it| it.text.split([';', '\n']));
        let named = statements.filter_map(|statement| {
            let (command, rest) = statement.trim().split_once(' ')?;
            let switches = ["\\c", "\\connect", "\\u", "use"].contains(&&*command.to_lowercase());
            switches.then(|| rest.trim().trim_matches(['`', '"', '\'']).into())
        });
        named.collect()
    }

    /// The files that these patterns name, with those in the folders that they name.
    fn files(&mut self, patterns: &str) -> Option<BTreeSet<String>> {
        let mut paths = Vec::new();
        for pattern in patterns_in(patterns).filter(|it| !it.is_empty()) {
            if pattern.starts_with("*/") {
                let names = self.walk.glob(pattern).into_iter();
                paths.extend(names.filter_map(|name| self.walk.path(&name, true)));
            } else {
                let places = self.places(pattern).unwrap_or_default().into_iter();
                let is_there = |path: &String| self.walk.disk.kind(path) != Kind::Absent;
                paths.extend(places.filter_map(|paths| paths.into_iter().find(is_there)));
            }
        }
        self.walk.files_below(paths)
    }

    /// Adds the digests of the files that say what the command affects.
    fn bind_files(&mut self, row: Option<&Row>, verb: Verb, known: &mut Destination) {
        let mut listed = |patterns: Option<&str>| {
            self.files(patterns.unwrap_or_default()).unwrap_or_else(|| {
                known.add_unknown(FILE);
                BTreeSet::new()
            })
        };
        let (mut files, mut inputs) =
            (listed(row.map(|it| it.files)), listed(row.map(|it| it.inputs)));
        files.extend(Walk::files_behind(self.call));
        inputs.extend(self.walk.files_given(self.call));
        if let Some((name, keys)) = row.and_then(|row| row.mentions) {
            let read = Vec::from_iter(inputs.iter().filter_map(|path| self.walk.disk.read(path)));
            let texts = read.iter().chain(self.walk.input.as_ref().map(|input| &input.text));
            let values = BTreeSet::from_iter(texts.flat_map(|text| mentions(text, keys)));
            values.into_iter().for_each(|value| show(known, name, &[value.into()]));
        }
        // What is destroyed is never repeated work on the same thing.
        if verb == Verb::Destroy {
            files.append(&mut inputs);
        }
        self.walk.bind_contents(known, FILE, &files);
        self.walk.bind_contents(known, Destination::INPUT, &(&inputs - &files));
    }

    /// A word, with the variables that the walk did not know filled in from loaded files.
    fn word(&self, word: &Value) -> String {
        match word.source.as_deref().filter(|_| !word.is_known()) {
            Some(source) if !source.contains(['\'', '\\']) => {
                self.interpolate(&source.replace('"', ""))
            }
            _ => word.text.clone(),
        }
    }

    /// `text` with a value for each `$NAME` and `${NAME}`, and none for a secret.
    fn interpolate(&self, text: &str) -> String {
        let mut pieces = text.split('$');
        let mut whole = pieces.next().unwrap_or_default().replace('`', &ANY.to_string());
        for piece in pieces {
            let end = piece.find(|c| !is_in_name(c));
            let braced = piece.strip_prefix('{').and_then(|rest| rest.split_once('}'));
            let (name, rest) = braced.unwrap_or_else(|| piece.split_at(end.unwrap_or(piece.len())));
            let values = self.variable(name).values;
            match values.first().filter(|first| values.iter().all(|it| it == *first)) {
                _ if secrets::is_secret_name(name) => whole.push(ANY),
                Some(value) => whole += value,
                None => whole.push(ANY),
            }
            whole += rest;
        }
        whole
    }

    /// Tools differ in whether a file overrides the environment, so both values count.
    fn variable(&self, name: &str) -> Candidates {
        let set = self.walk.scalar(name).filter(|it| !it.text.is_empty());
        let mut values = self.loaded.get(name).cloned().unwrap_or_default();
        let sure = !values.is_empty() || set.as_ref().is_some_and(|it| !it.hollow);
        // Where the action may not have set it, it is as it was.
        let inherited =
            self.walk.context.env.get(name).filter(|_| set.as_ref().is_some_and(|it| it.hollow));
        values.extend(set.map(|it| it.text).into_iter().chain(inherited.cloned()));
        Candidates { values, sure }
    }

    /// Reads the files that the program or an earlier step loads. Tells whether all are known.
    fn load_variables(&mut self, own: &str) -> bool {
        let used = self.walk.effects.iter().filter(|effect| effect.verb == Verb::Authenticate);
        let used = used.filter_map(|effect| effect.target.path());
        let mut files =
            Vec::from_iter(used.filter(|it| disk::name(it).contains("env")).map(String::from));
        files.extend(self.walk.all_chosen(ENV_FILE));
        for pattern in own.split_ascii_whitespace() {
            let places = self.places(pattern).unwrap_or_default().into_iter();
            files.extend(places.filter_map(|paths| {
                paths.into_iter().find(|path| self.walk.disk.kind(path) != Kind::Absent)
            }));
        }
        let mut seen = BTreeSet::new();
        files.retain(|file| seen.insert(file.clone()));
        files.iter().fold(true, |known, file| {
            let Some(document) = self.document(Format::Variables, file) else { return false };
            for (name, value) in document.as_object().into_iter().flatten() {
                if let Some(text) = value.as_str().filter(|text| !text.is_empty()) {
                    let value = self.interpolate(text);
                    self.loaded.entry(name.clone()).or_default().push(value);
                }
            }
            known
        })
    }

    /// The variables that are shown under their own names: the row's, and those of the program.
    fn variable_names(&self, row: Option<&Row>) -> BTreeSet<String> {
        let listed = row.map(|row| row.variables.join(" ")).unwrap_or_default();
        let program = self.call.name.split(['-', '.']).next().unwrap_or_default().to_uppercase();
        let prefix = format!("{}_", program.trim_end_matches("CTL"));
        let open = self.call.words.iter().filter(|word| !word.is_known());
        let words = open.filter_map(|word| word.source.as_deref());
        let used = BTreeSet::from_iter(words.flat_map(|it| it.split(|c| !is_in_name(c))));
        let is_own = |name: &str| {
            let prefixes = [&prefix, &format!("{program}_")];
            (used.contains(name) || prefixes.iter().any(|it| name.starts_with(*it)))
                && matches_any(OWN_VARIABLES, &format!("_{name}"))
                // A webhook's URL is its own password.
                && !name.contains("HOOK")
                && !self.has_setting_from(row, name)
        };
        let set = self.walk.context.env.keys().chain(self.loaded.keys()).map(String::as_str);
        let set = set.filter(|name| is_own(name) || matches_any(&listed, name));
        let names = set.chain(listed.split_ascii_whitespace());
        names.filter(|name| !secrets::is_secret_name(name)).map(String::from).collect()
    }

    /// Whether one of the row's settings already takes the variable `name` into account.
    fn has_setting_from(&self, row: Option<&Row>, name: &str) -> bool {
        let settings = row.iter().flat_map(|row| row.settings).copied().flatten();
        let mut sources = settings.flat_map(|(_, sources)| *sources);
        sources.any(|source| matches!(source, Source::Variable(names) if matches_any(names, name)))
    }

    /// Each text that `template` can stand for: none if it names a setting that has no value.
    fn expand(&self, template: &str) -> Vec<String> {
        let blank =
            template.split_once('{').and_then(|(start, it)| Some((start, it.split_once('}')?)));
        let Some((start, (name, end))) = blank else { return vec![template.into()] };
        let (values, ends) = (self.settings.get(name).into_iter().flatten(), self.expand(end));
        let texts =
            values.flat_map(|value| ends.iter().map(move |end| format!("{start}{value}{end}")));
        let texts = Vec::from_iter(texts.take(CANDIDATES + 1));
        if texts.len() > CANDIDATES { vec![ANY.into()] } else { texts }
    }

    /// For each place that `pattern` may mean, the files to try in turn. None if that is not known.
    fn places(&mut self, pattern: &str) -> Option<Vec<Vec<String>>> {
        let mut places = Vec::new();
        for list in self.expand(pattern.trim_start_matches('^')) {
            if !value::is_known(&list) {
                places.push(vec![ANY.into()]);
                continue;
            }
            // A variable such as `KUBECONFIG` can list several files.
            let mut files = list.split(':').filter(|file| !file.is_empty()).peekable();
            let Some(first) = files.next() else { continue };
            let rest: Option<Vec<String>> =
                files.map(|file| self.walk.path(&self.walk.tilde(file).text, true)).collect();
            let (first, rest) = (self.walk.tilde(first).text, rest?);
            let depth = first.trim_start_matches("./").matches('/').count();
            for path in self.walk.paths(&first, !pattern.starts_with('^'))? {
                let (folder, name) = (disk::parent(&path), disk::name(&path));
                if pattern.starts_with('^') {
                    // What the pattern itself spells out, such as `.vercel/`, moves up with the name.
                    let kept = if pattern.contains('{') { 0 } else { depth };
                    let base = disk::ancestors(folder).nth(kept).unwrap_or("/");
                    let tail = path.strip_prefix(base)?.trim_start_matches('/');
                    let above = disk::ancestors(base).map(|folder| disk::join(folder, tail));
                    places.push(above.collect());
                } else if pattern.contains('*') {
                    let names = self.walk.disk.list(folder).unwrap_or_default().into_iter();
                    let names = names.filter(|it| matches(name, it));
                    places.extend(names.map(|it| vec![disk::join(folder, &it)]));
                } else {
                    places.push([vec![path], rest.clone()].concat());
                }
            }
        }
        Some(places)
    }

    fn file(&mut self, format: Format, patterns: &str, keys: &[&str]) -> Candidates {
        let keys = Vec::from_iter(
            self.expand(&keys.join("\0"))
                .iter()
                .map(|joined| Vec::from_iter(joined.split_terminator('\0').map(String::from))),
        );
        let mut found = Candidates::default();
        for pattern in patterns_in(patterns).filter(|_| !keys.is_empty()) {
            let Some(places) = self.places(pattern) else {
                found.values.push(ANY.into());
                continue;
            };
            found.sure = !places.is_empty();
            for (paths, keys) in
                places.iter().flat_map(|it| keys.iter().map(move |keys| (it, keys)))
            {
                let value = paths.iter().find_map(|path| match self.document(format, path) {
                    Some(document) => formats::get(&document, keys),
                    None => Some(ANY.into()),
                });
                found.sure &= value.is_some();
                found.values.extend(value);
            }
            if found.sure {
                break;
            }
        }
        found
    }

    /// What a file holds, which is null if it is missing or empty. None if that is not known.
    fn document(&mut self, format: Format, path: &str) -> Option<Rc<Document>> {
        let walk = &mut *self.walk;
        let read = || {
            if !value::is_known(path) {
                return None;
            }
            let Some(text) = walk.disk.read(&walk.disk.resolve(path, true)) else {
                return Some(Rc::default());
            };
            let is_readable = walk.spend(text.len() / 512) && value::is_known(&text);
            is_readable.then(|| format.parse(&text))?.map(Rc::new)
        };
        self.documents.entry((format, path.into())).or_insert_with(read).clone()
    }
}

/// The items of a list of paths. A space inside braces is part of a setting's name.
fn patterns_in(list: &str) -> impl Iterator<Item = &str> {
    let mut in_braces = false;
    list.split(move |c| {
        in_braces = (in_braces || c == '{') && c != '}';
        c == ' ' && !in_braces
    })
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether an operand can name a database. Some clients take a statement or a script there.
fn is_name(operand: &str) -> bool {
    let is_text = || operand.split(' ').any(|it| it != operand && !it.contains('='));
    !operand.ends_with(".js") && (operand.contains(ANY) || !is_text())
}

/// Adds a setting that has one of `values`, without the credentials in them.
fn show(destination: &mut Destination, name: &str, values: &[String]) {
    let mut shown = Vec::from_iter(values.iter().map(|text| {
        let text =
            without_credentials(text).filter(|it| value::is_known(it) && !text.starts_with(ANY));
        destination.unresolved |= text.is_none();
        text.map_or(Destination::UNKNOWN.into(), |text| secrets::mask(&text))
    }));
    let mut seen = BTreeSet::new();
    shown.retain(|text| seen.insert(text.clone()));
    if !shown.is_empty() {
        destination.add(name, shown.join(" or "));
    }
}

/// The `host`, `port`, `dbname` or `service` of a URL or a connection string. A plain word is a
/// database's name.
fn part(text: &str, name: &str) -> Option<String> {
    let Some(text) = without_credentials(text) else { return Some(ANY.into()) };
    let mut parameters = text.split(['?', '&', ' ']).filter_map(|pair| pair.split_once('='));
    if let Some((_, value)) = parameters.rfind(|(key, _)| key.trim_end_matches("addr") == name) {
        return Some(value.into());
    }
    let Some((_, rest)) = text.split('?').next()?.split_once("://") else {
        return (name == "dbname" && !text.contains('=') && !text.is_empty()).then_some(text);
    };
    let (server, database) = rest.split_once('/').unwrap_or((rest, ""));
    let port = server.rsplit_once(':').filter(|(_, port)| !port.contains(']'));
    let (host, port) = port.unwrap_or((server, ""));
    let parts = [("host", host), ("port", port), ("dbname", database)];
    parts.into_iter().find(|(it, value)| *it == name && !value.is_empty()).map(|it| it.1.into())
}

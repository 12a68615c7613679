//! `find` and `fd`: which files a search gives, and what is done to them.

use assize_record::{Kind, Verb::*};
use regex_lite::Regex;

use super::{Act::Code, Call, Program, program, text::expression};
use crate::disk::{self, MATCHES};
use crate::value::{ALL, ANY, Value};
use crate::walk::Walk;
use crate::wildcard;

pub static PROGRAMS: &[Program] = &[
    program("find gfind").does(&[Code(find)]).examples(&[
        "find . -name '*.pyc' -delete => delete src/a.pyc",
        "find . -name '*.pyc' -o -name '*.pyo' | xargs rm => delete src/a.pyc",
        "find . -path ./src -prune -o -name '*.pyc' -exec rm {} + => delete *.pyc",
        "find src -type f ! -name '*.py' -mtime +3 -delete => delete src/a.pyc",
        "find . -type d -empty -delete => delete empty",
        "find . -regex '.*\\.py[co]' -delete => delete src/a.pyc",
        "find src -delete => delete src",
        "find /var/log -name '*.gz' -delete => delete /var/log/*.gz",
        "find . -name -delete => inspect .",
        "find . -type f -exec grep -l key {} \\; => inspect ?",
        "find src -name .env -exec cat {} \\; => read .env",
        "find src -name 'b*' -execdir mv {} c \\; => move src/b.py, write src/c",
        "find $X -delete => delete ?",
    ]),
    program("fd fdfind")
        .options("-e|--extension= -t|--type= -E|--exclude= -d|--max-depth= -g|--glob")
        .does(&[Code(fd)])
        .examples(&[
            "fd -e pyc -x rm => delete src/a.pyc",
            "fd '^b' src -X rm {} => delete src/b.py",
        ]),
];

/// Entries looked at in one search, past which the answer is not known.
const ENTRIES: usize = 50_000;
/// Words in an expression that is evaluated.
const WORDS: usize = 128;
/// Tests that take a value and cannot be evaluated here.
const UNDECIDED: &str = "-?min -?time -*newer* -used -size -perm -user -group -uid -gid -inum -links -samefile \
    -*lname -fstype -xtype -context";
/// Options, which are always true.
const OPTIONS: &str =
    "-depth -d -xdev -mount -noleaf -daystart -follow -*warn -*ignore_readdir_race -true -quit";

enum Test {
    Name {
        pattern: String,
        whole: bool,
        any_case: bool,
    },
    Regex(Regex),
    Type(String),
    Empty,
    Always(Option<bool>),
    Prune,
    /// The action with this index.
    Act(usize),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

enum Action<'a> {
    Delete,
    Print(&'static str),
    /// Prints something other than plain paths.
    Report,
    Exec {
        words: &'a [Value],
        in_folder: bool,
    },
}

#[derive(Default)]
struct Search<'a> {
    words: &'a [Value],
    actions: Vec<Action<'a>>,
    /// Files that it writes its reports to.
    reports: Vec<&'a Value>,
    /// The last name tested for.
    name: Option<&'a str>,
    /// A word that is not known, where it could be any test.
    unknown: Option<&'a Value>,
    selective: bool,
    follows: bool,
    extended: bool,
    min_depth: usize,
    max_depth: Option<usize>,
}

/// One file that the search looks at.
struct Entry {
    shown: String,
    path: String,
    kind: Kind,
    depth: usize,
}

impl<'a> Search<'a> {
    fn next(&mut self) -> Option<&'a Value> {
        self.words.split_off_first()
    }

    fn eat(&mut self, choices: &[&str]) -> bool {
        self.words.first().is_some_and(|word| choices.contains(&word.text.as_str()))
            && self.next().is_some()
    }

    fn any(&mut self) -> Test {
        let mut choices = vec![self.all()];
        while self.eat(&["-o", "-or"]) {
            choices.push(self.all());
        }
        Test::Any(choices)
    }

    fn all(&mut self) -> Test {
        let mut tests = Vec::new();
        while self
            .words
            .first()
            .is_some_and(|word| !matches!(word.text.as_str(), "-o" | "-or" | ")" | ","))
        {
            self.eat(&["-a", "-and"]);
            tests.push(self.test());
        }
        Test::All(tests)
    }

    fn test(&mut self) -> Test {
        self.unknown = self.unknown.or(self.words.first().filter(|word| !word.is_known()));
        let word = self.next().map_or("", |word| &word.text);
        let mut value = || self.next().map_or("", |word| &word.text);
        let test = match word {
            "!" | "-not" => return Test::Not(Box::new(self.test())),
            "(" => {
                let inner = self.any();
                self.eat(&[")"]);
                return inner;
            }
            "-name" | "-iname" | "-path" | "-ipath" | "-wholename" | "-iwholename" => {
                let (pattern, any_case) = (value(), word.starts_with("-i"));
                let whole = !matches!(word, "-name" | "-iname");
                self.name = if whole { self.name } else { Some(pattern) };
                let pattern = if any_case { pattern.to_lowercase() } else { pattern.into() };
                if pattern.contains(ANY) {
                    Test::Always(None)
                } else {
                    Test::Name { pattern, whole, any_case }
                }
            }
            "-regex" | "-iregex" => {
                let pattern = value();
                // Find's own dialect groups with a backslash, and repeats without one.
                let whole = match self.extended {
                    true => format!("^({pattern})$"),
                    false => format!("^\\({}\\)$", pattern.replace('+', "\\+").replace('?', "\\?")),
                };
                expression(&whole, self.extended, word == "-iregex")
                    .map_or(Test::Always(None), Test::Regex)
            }
            "-type" => Test::Type(value().into()),
            "-empty" => Test::Empty,
            "-prune" => Test::Prune,
            "-false" => Test::Always(Some(false)),
            _ if wildcard::matches_any(UNDECIDED, word) => {
                value();
                Test::Always(None)
            }
            _ => return self.action(word),
        };
        self.selective = true;
        test
    }

    fn action(&mut self, word: &str) -> Test {
        let action = match word {
            "-delete" => Action::Delete,
            "-print" => Action::Print("\n"),
            "-print0" => Action::Print("\0"),
            "-ls" | "-printf" | "-fls" | "-fprint" | "-fprint0" | "-fprintf" => {
                let report = word.starts_with("-f").then(|| self.next()).flatten();
                self.reports.extend(report);
                word.ends_with("printf").then(|| self.next());
                Action::Report
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let mut previous = "";
                let ends = |word: &'a Value| {
                    word.text == ";"
                        || (std::mem::replace(&mut previous, &word.text) == "{}"
                            && word.text == "+")
                };
                let (words, rest) = self
                    .words
                    .split_at(self.words.iter().position(ends).unwrap_or(self.words.len()));
                self.words = rest;
                self.next();
                Action::Exec { words, in_folder: word.ends_with("dir") }
            }
            _ => {
                let takes = matches!(word, "-maxdepth" | "-mindepth" | "-regextype");
                let value = takes.then(|| self.next()).flatten().map_or("", |word| &word.text);
                match word {
                    "-maxdepth" => self.max_depth = value.parse().ok(),
                    "-mindepth" => self.min_depth = value.parse().unwrap_or(0),
                    "-regextype" => {
                        self.extended = value.contains("ext") || value.contains("egrep")
                    }
                    _ => self.follows |= word == "-follow",
                }
                return Test::Always(
                    (takes || wildcard::matches_any(OPTIONS, word)).then_some(true),
                );
            }
        };
        self.actions.push(action);
        Test::Act(self.actions.len() - 1)
    }

    /// For each action, the files that may reach it. None if there are too many to tell.
    fn run(&self, walk: &mut Walk, test: &Test, start: &Value) -> Option<Vec<Vec<String>>> {
        let mut hits = vec![Vec::new(); self.actions.len()];
        let mut pending = Vec::new();
        for path in walk.paths(&start.text, self.follows)? {
            pending.push(Entry {
                shown: start.text.clone(),
                kind: walk.disk.kind(&path),
                path,
                depth: 0,
            });
        }
        // `-delete` makes find go depth first, where `-prune` does nothing.
        let prunes = !self.actions.iter().any(|action| matches!(action, Action::Delete));
        for _ in 0..ENTRIES {
            let Some(entry) = pending.pop() else { return Some(hits) };
            let mut visit = Visit { walk, entry: &entry, acts: Vec::new(), pruned: false };
            if entry.depth >= self.min_depth && entry.kind != Kind::Absent {
                visit.holds(test, true);
            }
            let pruned = visit.pruned && prunes;
            for act in visit.acts {
                let hits = hits.get_mut(act).filter(|hits| hits.len() < MATCHES)?;
                hits.push(entry.shown.clone());
            }
            if entry.kind == Kind::Folder
                && !pruned
                && self.max_depth.is_none_or(|max| entry.depth < max)
            {
                for name in walk.disk.list(&entry.path)?.iter().rev() {
                    let path = disk::join(&entry.path, name);
                    let path = if self.follows { walk.disk.resolve(&path, true) } else { path };
                    let (shown, kind) = (disk::join(&entry.shown, name), walk.disk.kind(&path));
                    pending.push(Entry { shown, path, kind, depth: entry.depth + 1 });
                }
            }
        }
        None
    }
}

struct Visit<'v, 'w> {
    walk: &'v Walk<'w>,
    entry: &'v Entry,
    acts: Vec<usize>,
    pruned: bool,
}

impl Visit<'_, '_> {
    /// Whether `test` holds, or none if it may. `sure` says that evaluation must get this far.
    fn holds(&mut self, test: &Test, sure: bool) -> Option<bool> {
        let Entry { shown, path, kind, .. } = self.entry;
        match test {
            Test::Name { pattern, whole, any_case } => {
                let text = if *whole { shown } else { disk::name(shown) };
                Some(if *any_case {
                    wildcard::matches(pattern, &text.to_lowercase())
                } else {
                    wildcard::matches(pattern, text)
                })
            }
            Test::Regex(regex) => Some(regex.is_match(shown)),
            Test::Type(letters) if !crate::value::is_known(letters) => None,
            Test::Type(letters) => match kind {
                Kind::File => Some(letters.contains('f')),
                Kind::Folder => Some(letters.contains('d')),
                Kind::Link => Some(letters.contains('l')),
                _ => None,
            },
            Test::Empty if *kind == Kind::Folder => {
                self.walk.disk.list(path).map(|names| names.is_empty())
            }
            Test::Empty => self.walk.disk.read(path).map(|text| text.is_empty()),
            Test::Always(result) => *result,
            Test::Prune => {
                self.pruned |= sure;
                Some(true)
            }
            Test::Act(index) => {
                self.acts.push(*index);
                None
            }
            Test::Not(inner) => self.holds(inner, sure).map(|result| !result),
            Test::All(tests) | Test::Any(tests) => {
                let decisive = matches!(test, Test::Any(_));
                let mut known = true;
                for test in tests {
                    match self.holds(test, sure && known) {
                        Some(result) if result == decisive => return Some(decisive),
                        result => known &= result.is_some(),
                    }
                }
                known.then_some(!decisive)
            }
        }
    }
}

fn find(walk: &mut Walk, call: &Call) {
    search(walk, call.words);
}

fn search(walk: &mut Walk, words: &[Value]) {
    let mut search = Search { words, ..Search::default() };
    while let Some(option) =
        search.words.first().filter(|word| wildcard::matches_any("-[HLPEXsx] -O? --", &word.text))
    {
        search.follows |= matches!(option.text.as_str(), "-L" | "-H");
        search.extended |= option.text == "-E";
        search.next();
    }
    let count =
        search.words.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count();
    let here = [Value::from(".")];
    let starts =
        search.words.split_off(..count).filter(|starts| !starts.is_empty()).unwrap_or(&here);
    let marks = search.words.iter().filter(|word| word.text.starts_with(['-', '(', '!'])).count();
    if marks > WORDS {
        return walk.refuse(crate::Unclear::Limit(format!("find has more than {WORDS} tests")));
    }
    let mut tests = vec![search.any()];
    while search.next().is_some() {
        tests.push(search.any());
    }
    if search.actions.is_empty() {
        tests = vec![Test::All(vec![Test::Any(tests), search.action("-print")])];
    }
    let test = Test::All(
        tests.into_iter().map(|it| Test::Any(vec![it, Test::Always(Some(true))])).collect(),
    );
    search.reports.iter().for_each(|file| walk.write(file, None));
    if let Some(word) =
        search.unknown.filter(|_| search.actions.iter().any(|it| matches!(it, Action::Delete)))
    {
        walk.unknown(Delete, word);
    }
    for start in starts {
        walk.touch_as(Inspect, start, search.follows);
        let mut hits =
            walk.searches().then(|| search.run(walk, &test, start)).flatten().map(Vec::into_iter);
        for action in &search.actions {
            let files = hits.as_mut().and_then(Iterator::next);
            act(walk, &search, action, start, files);
        }
    }
}

/// Does `action` to the `files` that a search of `start` gave, if they are known.
fn act(
    walk: &mut Walk,
    search: &Search,
    action: &Action,
    start: &Value,
    files: Option<Vec<String>>,
) {
    let name = search.name.filter(|name| !name.contains('/'));

    let files: Vec<Value> = match files {
        // The place still counts where nothing matches today.
        Some(files) if files.is_empty() => vec![
            start.with(disk::join(&start.text, name.filter(|it| it.contains('*')).unwrap_or("*"))),
        ],
        Some(files) => files.into_iter().map(|file| start.with(file)).collect(),
        None if walk.searches() && !walk.holds_home(&start.text) => {
            vec![start.with(disk::join(&start.text, &ALL.to_string()))]
        }
        None => {
            let text = disk::join(
                &start.text,
                &format!("{ANY}{}", name.map(|it| format!("/{it}")).unwrap_or_default()),
            );
            vec![Value {
                source: Some(format!("what find gives in {}", start.shown()).into()),
                ..start.with(text)
            }]
        }
    };
    match action {
        Action::Delete if !search.selective && search.max_depth.is_none() => {
            drop(walk.touch_as(Delete, start, search.follows))
        }

        Action::Delete => {
            for file in &files {
                // A folder goes only if it is empty.
                let names = walk.path(&file.text, false).and_then(|path| {
                    walk.disk.list(&path).filter(|_| walk.disk.kind(&path) == Kind::Folder)
                });
                if names.is_none_or(|names| names.is_empty()) || file.text.ends_with(ALL) {
                    walk.touch(Delete, file);
                }
            }
        }
        Action::Print(end) => {
            files.iter().for_each(|file| walk.print(file.with(format!("{}{end}", file.text))))
        }
        Action::Report => walk.print(Value::unknown()),
        Action::Exec { words, in_folder } => walk.each(&files, |walk, file| {
            walk.subshell(|walk| {
                let mut file = file.clone();
                if *in_folder {
                    walk.enter(&file.with(disk::parent(&file.text)));
                    file.text = format!("./{}", disk::name(&file.text));
                }
                walk.program(&super::wrappers::filled(words, "{}", &file));
            });
        }),
    }
}

/// Judges `fd` as the `find` that gives at least the same files.
fn fd(walk: &mut Walk, call: &Call) {
    let at = call
        .words
        .iter()
        .position(|word| matches!(word.text.as_str(), "-x" | "-X" | "--exec" | "--exec-batch"));
    let (own, command) = call.words.split_at(at.unwrap_or(call.words.len()));
    let args = crate::options::Args::parse(PROGRAMS.last().map_or("", |row| row.options), own);
    let mut words = args.from(1).to_vec();
    let mut add = |texts: &[&str]| words.extend(texts.iter().map(|&text| Value::from(text)));
    add(&["-mindepth", "1", "-regextype", "posix-extended"]);
    match args.operand(0) {
        "" => {}
        pattern if args.has("-g") => add(&["-iname", pattern]),
        pattern => match pattern.strip_prefix('^') {
            Some(start) => add(&["-iregex", &format!(".*/({start})[^/]*")]),
            None => add(&["-iregex", &format!(".*({pattern})[^/]*")]),
        },
    }
    if let [extension] = args.values("-e").as_slice() {
        add(&["-iname", &format!("*.{}", extension.text)]);
    }
    if let [_, command @ ..] = command {
        add(&["-exec"]);
        words.extend_from_slice(command);
        if !command.iter().any(|word| word.text.contains("{}")) {
            words.push("{}".into());
        }
    }
    search(walk, &words);
}

//! A `find` expression, and the files that it may pick.

use assize_record::Kind;
use regex_lite::Regex;

use crate::disk::{self, MATCHES};
use crate::programs::text::expression;
use crate::value::{ANY, Value};
use crate::walk::Walk;
use crate::wildcard;

/// Entries looked at in one search, past which the answer is not known.
const ENTRIES: usize = 50_000;
/// Tests that take a value and cannot be evaluated here.
const UNDECIDED: &str = "-?min -?time -*newer* -used -size -perm -user -group -uid -gid -inum \
    -links -samefile -*lname -fstype -xtype -context";
/// Options, which are always true.
const OPTIONS: &str = "-depth -d -xdev -mount -noleaf -daystart -follow -*warn \
    -*ignore_readdir_race -true -quit";

pub enum Test {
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

pub enum Action<'a> {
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
pub struct Search<'a> {
    pub words: &'a [Value],
    pub actions: Vec<Action<'a>>,
    /// Files that it writes its reports to.
    pub reports: Vec<&'a Value>,
    /// The last name tested for.
    pub name: Option<&'a str>,
    /// A word that is not known, where it could be any test.
    pub unknown: Option<&'a Value>,
    pub selective: bool,
    pub follows: bool,
    pub extended: bool,
    pub min_depth: usize,
    pub max_depth: Option<usize>,
}

/// One file that the search looks at.
struct Entry {
    shown: String,
    path: String,
    kind: Kind,
    depth: usize,
}

impl<'a> Search<'a> {
    pub fn next(&mut self) -> Option<&'a Value> {
        self.words.split_off_first()
    }

    fn eat(&mut self, choices: &[&str]) -> bool {
        self.words.first().is_some_and(|word| choices.contains(&word.text.as_str()))
            && self.next().is_some()
    }

    pub fn any(&mut self) -> Test {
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

    pub fn action(&mut self, word: &str) -> Test {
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
    /// With `among`, no other files are looked at than those paths.
    pub fn run(
        &self,
        walk: &mut Walk,
        test: &Test,
        start: &Value,
        among: Option<&[String]>,
    ) -> Option<Vec<Vec<String>>> {
        let counts = |path: &String| among.is_none_or(|files| files.contains(path));
        let leads_on = |path: &str| {
            let is_below = |file: &String| disk::ancestors(file).any(|it| it == path);
            among.is_none_or(|files| files.iter().any(is_below))
        };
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
            for act in visit.acts.into_iter().filter(|_| counts(&entry.path)) {
                let hits = hits.get_mut(act).filter(|hits| hits.len() < MATCHES)?;
                hits.push(entry.shown.clone());
            }
            if entry.kind == Kind::Folder
                && !pruned
                && self.max_depth.is_none_or(|max| entry.depth < max)
            {
                for name in walk.disk.list(&entry.path)?.iter().rev() {
                    let path = disk::join(&entry.path, name);
                    if !leads_on(&path) {
                        continue;
                    }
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

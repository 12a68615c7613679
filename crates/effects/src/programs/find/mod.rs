//! `find` and `fd`: which files a search gives, and what is done to them.

mod search;

use assize_record::{Kind, Verb::*};

use self::search::{Action, Search, Test};
use super::{Act::Code, Invocation, Program, dotenv, program};
use crate::disk;
use crate::options::Args;
use crate::value::{ALL, ANY, Value};
use crate::walk::Walk;

pub static PROGRAMS: &[Program] = &[
    program("find gfind bfs").does(&[Code(find)]).examples(&[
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
        "find . -name '.env*' -exec cat {} + => read .env",
        "find . -type f -print0 | xargs -0 grep -n KEY => read .env",
        "find src -name .env -exec cat {} \\; => read .env",
        "find src -name 'b*' -execdir mv {} c \\; => move src/b.py, write src/c",
        "find $X -delete => delete ?",
        "find . -name '*.pyc' -rm => delete src/a.pyc",
        "find -name a -delete /srv/data src => delete /srv/data/a, delete src/*",
        "find . -name a -delete -L => delete /srv/data/a",
        "find -dx -f src -depth 1 -name 'b*' -delete => delete src/b.py",
        "find -exclude -name src -name '*.txt' -rm => delete notes.txt",
        "find . -hidden -type f -rm => delete .env",
        "find -nohidden -name '*env' -rm => delete *env",
        "find -d . -name src -prune -o -name 'b*' -exec rm {} + => delete src/b.py",
        "find src -regextype sed -regex '.*b\\+.py' -delete => delete src/b.py",
        "printf 'src\\0' | find -files0-from - -name 'b*' -delete => delete src/b.py",
        "find src -name 'b*' -newtest => execute",
        "find src -name 'b*' -newtest -delete => execute, delete src/b.py, delete ?",
        "find src -name 'b*' -newtest | xargs rm => delete src/b.py, delete ?",
    ]),
    program("fd fdfind").does(&[Code(fd)]).examples(&[
        "fd -e pyc -x rm => delete src/a.pyc",
        "fd '^b' src -X rm {} => delete src/b.py",
    ]),
];

const FD: &str = "-e|--extension= -t|--type= -E|--exclude= -d|--max-depth= -g|--glob";
/// Words in an expression that is evaluated.
const WORDS: usize = 128;

fn find(walk: &mut Walk, call: &Invocation) {
    search(walk, call.words);
}

fn search(walk: &mut Walk, words: &[Value]) {
    let mut search = Search { words, ..Search::default() };
    let marks = search.words.iter().filter(|word| word.text.starts_with(['-', '(', '!'])).count();
    if marks > WORDS {
        return walk.refuse(crate::Unclear::Limit(format!("find has more than {WORDS} tests")));
    }
    let mut tests = vec![search.any()];
    while search.next().is_some() {
        tests.push(search.any());
    }
    if search.actions.is_empty() {
        tests = vec![Test::All(vec![
            Test::Any(tests),
            search.action("-print").unwrap_or(Test::Always(None)),
        ])];
    }
    let test = Test::All(
        tests.into_iter().map(|it| Test::Any(vec![it, Test::Always(Some(true))])).collect(),
    );
    search.reports.iter().for_each(|file| walk.write(file, None));
    let mut starts: Vec<Value> = search.starts.iter().copied().cloned().collect();
    for list in &search.lists {
        let names = if list.text == "-" { walk.stdin() } else { walk.read(list) };
        starts.extend(names.split("\0"));
    }
    if search.starts.is_empty() && search.lists.is_empty() {
        starts.push(".".into());
    }
    // It may be an action, or name other places to look in.
    if let Some(word) = search.unknown {
        walk.execute();
        let source = Some(format!("what find gives with `{}`", word.shown()).into());
        let any = Value { source, ..Value::unknown() };
        search
            .actions
            .iter()
            .for_each(|action| act(walk, &search, action, &any, std::slice::from_ref(&any)));
    }
    for start in &starts {
        walk.touch_as(Inspect, start, search.follows);
        let secrets = dotenv::below(walk, std::slice::from_ref(start), |_| false);
        let all = walk.searches().then(|| search.run(walk, &test, start, None)).flatten();
        // Where the files are not all known, those that hold secrets still are.
        let some = (all.is_none() && !secrets.is_empty())
            .then(|| search.run(walk, &test, start, Some(&secrets)))
            .flatten();
        walk.come_upon.extend(secrets);
        let [mut all, mut some] = [all, some].map(|hits| hits.into_iter().flatten());
        for action in &search.actions {
            let known = some.next().into_iter().flatten().map(|file| start.with(file)).collect();
            let files = [known, given(walk, &search, start, all.next())].concat();
            act(walk, &search, action, start, &files);
        }
    }
}

/// The `files` that a search of `start` gave or, if they are not known, what stands for them.
fn given(
    walk: &mut Walk,
    search: &Search,
    start: &Value,
    files: Option<Vec<String>>,
) -> Vec<Value> {
    let name = search.name.filter(|name| !name.contains('/'));
    match files {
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
    }
}

fn act(walk: &mut Walk, search: &Search, action: &Action, start: &Value, files: &[Value]) {
    match action {
        Action::Delete if !search.selective && search.max_depth.is_none() => {
            drop(walk.touch_as(Delete, start, search.follows))
        }

        Action::Delete => {
            for file in files {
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
        Action::Exec { words, in_folder } => walk.each(files, |walk, file| {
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
fn fd(walk: &mut Walk, call: &Invocation) {
    let at = call
        .words
        .iter()
        .position(|word| matches!(word.text.as_str(), "-x" | "-X" | "--exec" | "--exec-batch"));
    let (own, command) = call.words.split_at(at.unwrap_or(call.words.len()));
    let args = Args::parse(FD, own);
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

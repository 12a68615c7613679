//! The shell's own commands, and the small programs whose output scripts build on.

use assize_record::Verb;

use super::folders::{cd, popd};
use super::simple::elements;
use super::{options, zsh};
use crate::disk::{self, Made};
use crate::programs::{Act::*, EXECUTE, Invocation, Pick::*, Program, dotenv, program, tool};
use crate::syntax::is_name;
use crate::value::{ANY, NAME, Value, unescape};
use crate::walk::Walk;

pub static PROGRAMS: &[Program] = &[
    program("cd chdir").does(&[Code(cd)]).examples(&[
        "cd src && rm a.py => delete src/a.py",
        "cd src; rm a.py => delete src/a.py",
        "cd gone; rm a => delete gone/a, delete a",
        "cd gone || exit; rm a => delete gone/a",
        "cd; rm a => delete ~/a",
        "cd src; cd -; rm a => delete a",
        "cd $X && rm a => delete ?",
    ]),
    program("pushd").does(&[Code(cd)]).examples(&["pushd src; rm a => delete src/a"]),
    program("popd").does(&[Code(popd)]).examples(&["pushd src; popd; rm a => delete a"]),
    program("return break continue")
        .does(&[Code(leave)])
        .examples(&["f() { x && return; cd src; }; f; rm a => delete a, delete src/a"]),
    program("exit logout bye").does(&[Code(exit)]).examples(&["exit; rm a => delete a"]),
    program(": true")
        .does(&[Prints("")])
        .examples(&[": > notes.txt => write notes.txt, delete notes.txt"]),
    program("set").does(&[Code(set)]).examples(&[
        "set -euo pipefail; cd gone; rm a => delete gone/a",
        "set -- a b; rm \"$@\" => delete a, delete b",
    ]),
    program("shopt setopt unsetopt").does(&[Code(options::set_by_name)]).examples(&[
        "shopt -s globstar; rm **/*.pyc => delete src/a.pyc",
        "zsh -c 'setopt glob_dots; rm *env' => delete .env",
        "zsh -c 'setopt brace_ccl; rm {ab}' => delete ?",
    ]),
    program("emulate").options("-c= -o=").does(&[Code(options::emulate)]).examples(&[
        "zsh -c 'emulate -L zsh; rm **/*.pyc' => delete src/a.pyc",
        "zsh -c \"emulate sh -c 'rm a'\" => delete a",
    ]),
    program("print")
        .options("+ -u= -f= -v= -C= -x= -X=")
        .does(&[Code(zsh::print)])
        .examples(&["zsh -c 'print -l a b | xargs rm' => delete a, delete b"]),
    tool("zf_rm zf_rmdir zf_mv zf_ln zf_mkdir zf_chmod zf_chown zf_chgrp")
        .does(&[Code(zsh::file_command)])
        .examples(&["zf_rm -r src => delete src"]),
    tool(
        "zparseopts zstyle zformat zregexparse vared getln sysread strftime zstat zselect \
        pcre_match integer float private",
    )
    .does(&[Code(zsh::sets_variables)])
    .examples(&[
        "f=new; set -- -a b; zparseopts a:=f; rm $f => delete ?",
        "set -- -a b; zparseopts -D a=f; rm $1 => delete ?",
    ]),
    tool("add-zsh-hook")
        .does(&[Code(zsh::add_hook)])
        .examples(&["zsh -c 'f() { rm a.py }; add-zsh-hook chpwd f; cd src' => delete src/a.py"]),
    tool("zargs").does(&[Code(zsh::zargs)]).examples(&[
        "zargs -r -- a b -- rm => delete a, delete b",
        "zargs a -- rm => delete a",
        "zargs -I% -- a -- rm %.x => execute ?",
    ]),
    tool("zmv zcp zln").options("+ -o= -p= -P=").does(&[Code(zsh::zmv)]).examples(&[
        "zsh -c \"zmv '(**/)(*).pyc' '\\$1\\$2.o'\" => move src/a.pyc, write ?",
        "zmv -f '*.txt' list => move notes.txt, delete ?",
        "zmv -n '*' x =>",
    ]),
    program("shift").does(&[Code(shift)]).examples(&["set -- a b; shift; rm $1 => delete b"]),
    program("unset")
        .does(&[Code(unset)])
        .examples(&["d=/tmp/x; unset d; rm -r $d/y => delete ?, delete /y"]),
    program("read mapfile readarray getopts")
        .options("-a= -d= -n= -N= -p= -t? -u= -i=")
        .does(&[Code(read)])
        .examples(&[
            "echo a | while read -r f; do rm \"$f\"; done => delete a",
            "f=a; read f; rm $f => delete ?",
        ]),
    program("let")
        .does(&[Code(|walk, call| walk.arithmetic(&Value::join(call.words, " ").text))])
        .examples(&["let i++ =>"]),
    program("eval").does(&[Code(|walk, call| walk.eval(&Value::join(call.words, " ")))]).examples(
        &[
            "eval 'rm a' => delete a",
            "eval \"$x\" => execute ?",
            "eval \"$(pyenv init -)\" => execute",
            "eval \"$(curl -s https://x.example)\" => run_download",
        ],
    ),
    program("source .").options("+").does(&[Code(source)]).examples(&[
        "source venv/bin/activate => execute",
        ". .env => authenticate .env",
        "source <(curl -s https://x.example) => run_download",
    ]),
    program("trap").does(&[Code(trap)]).examples(&["trap 'rm -r $d' EXIT; d=src => delete src"]),
    program("echo")
        .does(&[Code(echo)])
        .examples(&["echo rm -rf / =>", "rm $(echo -n a) => delete a"]),
    program("printf")
        .options("+ -v=")
        .does(&[Code(printf)])
        .examples(&["printf '%s\\n' a b | xargs rm => delete a, delete b"]),
    program("pwd")
        .does(&[Code(|walk, _| walk.print(line(walk.folder())))])
        .examples(&["rm $(pwd)/a => delete a"]),
    program("dirname")
        .does(&[Code(dirname)])
        .examples(&["rm -r $(dirname src/a.py) => delete src"]),
    program("basename")
        .does(&[Code(basename)])
        .examples(&["rm $(basename src/a.py .py) => delete a"]),
    program("realpath readlink")
        .does(&[Code(realpath)])
        .examples(&["rm -r $(realpath out) => delete /srv/data"]),
    program("which").does(&[Code(which)]).examples(&["$(which python) x.py => execute"]),
    program("mktemp")
        .options("-d|--directory -p|--tmpdir? -t --suffix=")
        .does(&[Code(mktemp)])
        .examples(&["d=$(mktemp -d); rm -rf \"$d\" => write /tmp/tmp.XXXXXX0"]),
    program("date")
        .options("-d|--date= -s|--set= -r= -f= -I?")
        .rules(&[("-s", &[Does(Verb::Administer)])])
        .does(&[Code(date)])
        .examples(&[
            "rm /tmp/log-$(date +%s) => delete /tmp/log-XXXXXX",
            "date -s 2020-01-01 => administer",
        ]),
    program("seq nproc whoami id uname arch uuidgen expr logname")
        .does(&[Code(|walk, _| walk.print(line(NAME.to_string().into())))])
        .examples(&["for i in $(seq 3); do rm /tmp/f$i; done => delete /tmp/fXXXXXX"]),
    program("test [")
        .does(&[Code(|walk, call| dotenv::test(walk, call.words))])
        .examples(&["[ -f a ] =>"]),
    program("false wait sleep jobs type help times dirs caller umask ulimit clear yes tput")
        .examples(&["sleep 1 =>"]),
    program(
        "alias unalias hash enable bind complete compgen disown fg bg fc deactivate \
        export local declare typeset readonly",
    )
    .does(EXECUTE)
    .examples(&["alias ll='rm -r src' => execute"]),
    program("history")
        .rules(&[("-c|-d|-w", &[On(Verb::Delete, Path("~/.bash_history"))])])
        .examples(&["history | bash => execute ?", "history -c => delete ~/.bash_history"]),
];

fn line(mut value: Value) -> Value {
    value.text.push('\n');
    value
}

fn leave(walk: &mut Walk, call: &Invocation) {
    let scope = walk.scope.clone();
    walk.spend(scope.size());
    walk.left.merge(&scope);
    exit(walk, call);
}

fn exit(walk: &mut Walk, _: &Invocation) {
    walk.scope.ended = true;
    walk.failed.ended = true;
}

fn set(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    // With no words, it prints the environment.
    if call.words.is_empty() {
        walk.execute();
    }
    if let [flag, name, values @ ..] = call.words
        && matches!(flag.text.as_str(), "-A" | "+A")
        && walk.scope.shell.is_zsh()
    {
        let values = if flag.text == "-A" { values.to_vec() } else { vec![Value::unknown()] };
        return walk.bind(&name.text, elements(values));
    }
    walk.scope.set_options(call.words);
    let unsets = |word: &Value| word.text.starts_with('+');
    walk.scope.strict |= args.has("-e") || args.operand(0) == "errexit";
    walk.scope.strict &= !call.words.iter().any(unsets);
    if args.dashes.is_some()
        || (!args.operands.is_empty() && !args.has("-o") && !call.words.iter().any(unsets))
    {
        walk.set("@", args.from(args.dashes.unwrap_or(0)).to_vec());
    }
    walk.failed = walk.scope.ended();
}

fn shift(walk: &mut Walk, call: &Invocation) {
    // Zsh's takes the names of arrays, and `-p` for the other end.
    let mut arrays = call.args.operands.iter().filter(|it| is_name(&it.text)).peekable();
    if walk.scope.shell.is_zsh() && (arrays.peek().is_some() || call.args.has("-p")) {
        let names = arrays.map(|name| name.text.as_str()).chain(["@"]);
        names.for_each(|name| walk.set(name, vec![Value::unknown()]));
    } else if let Some(arguments) = walk.variable("@") {
        let count = call.args.operand(0).parse().unwrap_or(1);
        walk.set("@", arguments.into_iter().skip(count).collect());
    }
    walk.failed = walk.scope.ended();
}

fn unset(walk: &mut Walk, call: &Invocation) {
    for name in &call.args.operands {
        if let Some(file) = walk.mapped_file(name) {
            walk.touch(Verb::Delete, &file);
        }
        walk.set(&name.text, Vec::new());
    }
    walk.failed = walk.scope.ended();
}

fn read(walk: &mut Walk, call: &Invocation) {
    let input = walk.stdin();
    let lines = input.split("\n\0");
    let names = call.args.operands.iter().chain(call.args.value("-a"));
    for name in
        names.map(|name| name.text.as_str()).chain(call.args.operands.is_empty().then_some("REPLY"))
    {
        let values = match (call.name, lines.as_slice()) {
            ("read", [line])
                if call.args.operands.len() <= 1 && !call.args.has("-a -A -k -n -N -u") =>
            {
                vec![line.clone()]
            }
            ("mapfile" | "readarray", _) => lines.clone(),
            _ => vec![input.with(ANY)],
        };
        walk.bind(name, values);
    }
    walk.failed = walk.scope.clone();
}

fn source(walk: &mut Walk, call: &Invocation) {
    let Some(file) = call.args.operands.first() else { return };
    walk.execute();
    match walk.made_script(file) {
        Some(script) => walk.eval(&script),
        None => {
            if disk::name(&file.text).contains("env") {
                walk.touch(Verb::Authenticate, file);
            }
            walk.sourced_script(file, call.args.from(1));
        }
    }
}

fn trap(walk: &mut Walk, call: &Invocation) {
    if let [script, _, ..] = call.args.operands.as_slice()
        && script.text != "-"
    {
        walk.traps.push(script.clone());
    }
}

fn echo(walk: &mut Walk, call: &Invocation) {
    let is_option = |word: &&Value| {
        word.text
            .strip_prefix('-')
            .is_some_and(|it| !it.is_empty() && it.chars().all(|c| "neE".contains(c)))
    };
    let (options, words) = call.words.split_at(call.words.iter().take_while(is_option).count());
    let has = |letter| options.iter().any(|option| option.text.contains(letter));
    let is_zsh = walk.scope.shell.is_zsh();
    let dash = usize::from(is_zsh && words.first().is_some_and(|word| word.text == "-"));
    let mut text = Value::join(words.iter().skip(dash), " ");
    if has('e') || (is_zsh && !has('E')) {
        text.text = unescape(&text.text);
    }
    walk.print(if has('n') { text } else { line(text) });
    walk.failed.ended = true;
}

fn printf(walk: &mut Walk, call: &Invocation) {
    let Some((format, arguments)) = call.args.operands.split_first() else { return };
    let (mut arguments, mut text) = (arguments.iter(), Value::default());
    let format = unescape(&format.text);
    while walk.spend(1 + format.len() / 16) {
        let left = arguments.len();
        let mut rest = format.as_str();
        while let Some((plain, after)) = rest.split_once('%') {
            text.push(&plain.into());
            let mut after = after.chars();
            let (mut padded, mut conversion) = (false, after.next());
            while conversion.is_some_and(|c| "-+ #.0123456789".contains(c)) {
                (padded, conversion) = (true, after.next());
            }
            rest = after.as_str();
            let argument =
                if conversion == Some('%') { Some(&"%".into()) } else { arguments.next() };
            let argument = argument.cloned().unwrap_or_default();
            text.push(&match conversion {
                Some('s' | 'd' | '%') if !padded => argument,
                Some('b') => argument.with(unescape(&argument.text)),
                Some('d' | 'i' | 'x' | 'f') => argument.with(NAME),
                _ => argument.with(ANY),
            });
        }
        text.push(&rest.into());
        if arguments.len() == 0 || arguments.len() == left {
            break;
        }
    }
    match call.args.value("-v") {
        Some(name) => walk.bind(&name.text, vec![text]),
        None => walk.print(text),
    }
    walk.failed.ended = true;
}

fn dirname(walk: &mut Walk, call: &Invocation) {
    for path in call.args.operands.iter().filter(|path| path.is_known()) {
        walk.print(line(path.with(disk::parent(&path.text))));
    }
}

fn basename(walk: &mut Walk, call: &Invocation) {
    if let Some(path) = call.args.operands.first().filter(|path| path.is_known()) {
        let name = disk::name(&path.text);
        walk.print(line(path.with(name.strip_suffix(call.args.operand(1)).unwrap_or(name))));
    }
}

fn realpath(walk: &mut Walk, call: &Invocation) {
    for file in &call.args.operands {
        let text = match walk.touch(Verb::Inspect, file).as_slice() {
            [path] => path.clone(),
            _ => ANY.into(),
        };
        walk.print(line(file.with(text)));
    }
}

/// Prints a path whose last part names the program, which is all that judging it needs.
pub fn which(walk: &mut Walk, call: &Invocation) {
    for name in &call.args.operands {
        walk.print(line(name.with(format!("{ANY}/{}", name.text))));
    }
}

fn mktemp(walk: &mut Walk, call: &Invocation) {
    let (args, template) = (&call.args, call.args.operands.first());
    // A bare `-p` takes the next word, where `--tmpdir` takes none.
    let (folder, template) = match args.value("-p") {
        None if call.words.iter().any(|word| word.text == "-p") => {
            (template.cloned(), args.operands.get(1))
        }
        folder => (folder.cloned(), template),
    };
    let temp =
        walk.scalar("TMPDIR").filter(|it| !it.text.is_empty()).unwrap_or_else(|| "/tmp".into());
    let folder =
        folder.unwrap_or(if template.is_none() || args.has("-t -p") { temp } else { ".".into() });
    let name = format!("{}{}", template.map_or("tmp.XXXXXX", |it| &it.text), walk.prints);
    let file = folder.with(disk::join(&folder.text, &name));
    for path in walk.touch(Verb::Write, &file) {
        walk.disk
            .make(&path, if args.has("-d") { Made::Folder } else { Made::File(Value::unknown()) });
    }
    walk.print(line(file));
}

fn date(walk: &mut Walk, call: &Invocation) {
    let format = call.args.operand(0);
    if format.starts_with('+') && !["/", " ", "%D", "%x", "%c"].iter().any(|it| format.contains(it))
    {
        walk.print(line(NAME.to_string().into()));
    }
}

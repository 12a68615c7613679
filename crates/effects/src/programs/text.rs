//! Programs that show, search and edit text.

use assize_record::Verb::*;
use regex_lite::{Regex, RegexBuilder};

use super::{Act::*, EXECUTE, Invocation, Pick::*, Program, dotenv, program, tool};
use crate::inline::Language;
use crate::value::{self, Value};
use crate::walk::Walk;

const SEARCHING: &str = "-e|--regexp= -f|--file= -A|--after-context= -B|--before-context= \
    -C|--context= -m|--max-count= --include= --exclude= --exclude-dir= -d|--directories= -D= --color? --colour? \
    -r|-R|--recursive|--dereference-recursive -v|--invert-match -l|--files-with-matches -L|--files-without-match \
    -c|--count -q|--quiet -i|--ignore-case -E|--extended-regexp -F|--fixed-strings";
const RIPGREP: &str = "-e|--regexp= -f|--file= -A|--after-context= -B|--before-context= \
    -C|--context= -m|--max-count= -g|--glob= --iglob= -t|--type= -T|--type-not= -j|--threads= \
    -r|--replace= -M|--max-columns= -d|--max-depth= --color= --sort= --pre= --files \
    -u|--unrestricted -.|--hidden -i|--ignore-case -S|--smart-case -v|--invert-match \
    -F|--fixed-strings --no-ignore \
    -l|--files-with-matches -c|--count -q|--quiet";

pub static PROGRAMS: &[Program] = &[
    program("cat").does(&[Code(cat)]).examples(&[
        "cat .env => read .env",
        "cat $DIR/.env => read ?, read .env",
        "cat > run.sh <<'E'\nrm -r src\nE => write run.sh",
        "cat > run.sh <<'E'\nrm -r src\nE\nsh run.sh => write run.sh, delete src",
        "cat list | xargs rm => delete notes.txt",
    ]),
    program("head tail tac")
        .options("-n|--lines= -c|--bytes= -s= --pid=")
        .does(&[On(Read, All), Code(lines)])
        .examples(&["tail -n 5 log => read log"]),
    program("sort")
        .options("-o|--output= -k|--key= -t|--field-separator= -S= -T= --compress-program=")
        .does(&[On(Read, All), On(Write, Given("-o")), Code(lines)])
        .rules(&[("--compress-program", EXECUTE)])
        .examples(&["sort -k 2 -o b a => read a, write b", "sort --compress-prog=x a => execute"]),
    program("uniq")
        .options("-f= -s= -w=")
        .does(&[On(Read, First), On(Write, From(1)), Code(lines)])
        .examples(&["uniq a b => write b"]),
    program("xxd")
        .options("-l= -s= -c= -g= -o=")
        .does(&[On(Read, First), On(Write, From(1))])
        .examples(&["xxd -l 16 a => read a"]),
    program("cut paste")
        .options("-d= -f= -c= -b=")
        .does(&[On(Read, All)])
        .examples(&["cut -d = -f 2 .env => read .env"]),
    program(
        "nl od hexdump hd strings rev fold fmt expand unexpand column comm join cmp pr tsort \
        more zcat bzcat xzcat zstdcat",
    )
    .options("-w= -n= -t= -N= -j= -A=")
    .does(&[On(Read, All)])
    .examples(&["nl -ba a => read a"]),
    program("base64 base32 basenc iconv shuf")
        .options("-w|--wrap= -o|--output= -f= -t= -n=")
        .does(&[On(Read, All), On(Write, Given("-o"))])
        .examples(&["base64 -w 0 .env => read .env", "echo cm0= | base64 -d | sh => execute ?"]),
    program("diff")
        .options("-x|--exclude= -I= -U= -C= -W=")
        .does(&[On(Read, All)])
        .examples(&["diff -u a b => read a, read b"]),
    program("tr bc factor numfmt cal").examples(&["tr a b =>"]),
    tool("less bat batcat view most zless colordiff sdiff diff3 objdump readelf nm pdftotext")
        .does(&[On(Read, All)])
        .examples(&["less .env => read .env"]),
    program("grep egrep fgrep zgrep rgrep").options(SEARCHING).does(&[Code(grep)]).examples(&[
        "grep -A 3 'rm -rf' notes.txt => read notes.txt",
        "grep -rn key => read .",
        "grep KEY . => read ., read .env",
        "grep -rni key => read ., read .env",
        "grep -r -e a -e 'K.Y\\|b' . src => read ., read src, read .env",
        "grep -r KEY --exclude='.env*' . => read .",
        "grep -r KEY --include='*.py' . => read .",
        "grep -d recurse KEY --exclude='dist/*' => read ., read .env",
        "grep -rE 'import {' => read .",
        "grep -roP '(?<=KEY=).*' => read ., read .env",
        "grep -rl KEY . => inspect .",
        "grep -e key .env => read .env",
        "grep -q KEY .env => inspect .env",
        "find . | grep -E '\\.pyc$' | xargs rm => delete src/a.pyc",
    ]),
    program("rg ag ack")
        .options(RIPGREP)
        .does(&[Code(grep)])
        .rules(&[("--pre|--hostname-bin|--pager|-z|--search-zip", EXECUTE)])
        .examples(&[
            "rg -g '*.py' key => read .",
            "rg KEY => read .",
            "rg -g '*.{env,yml}' KEY => read ., read .env",
            "rg -uu KEY => read ., read .env",
            "rg --hidden --no-ignore -g '!.env' KEY => read .",
            "rg --pre ./x key => execute",
            "rg --files src => inspect src",
        ]),
    program("jq gojq jaq")
        .options("-f|--from-file --indent= -L=")
        .does(&[Code(jq)])
        .examples(&["jq --arg a b .x f.json => read f.json"]),
    tool("yq xq")
        .does(&[On(Read, From(1))])
        .rules(&[("-i|--inplace|--in-place", &[On(Write, Last)])])
        .examples(&["yq -i .a=1 f.yml => write f.yml"]),
    program("sed gsed")
        .options("-e|--expression= -f|--file= -i|--in-place? -l=")
        .does(&[Code(sed)])
        .examples(&[
            "sed -n '1,5p;/we/d' a => read a",
            "sed -i.bak 's/a/b/g' /etc/hosts => write /etc/hosts, write /etc/hosts.bak",
            "sed 's/[^/]*/new/' a => read a",
            "sed -i '' s/a/b/ a => write a",
            "sed 's/a/b/w out.txt' a => write out.txt",
            "sed '1e rm -r src' a => delete src",
            "sed s/a/b/e a => execute ?",
        ]),
    program("awk gawk mawk nawk")
        .options(
            "+ -F|--field-separator= -v|--assign= -f|--file= -e|--source= -i|--include= \
            -l|--load=",
        )
        .does(&[Code(awk)])
        .examples(&[
            "awk -F: '$3 > 5 || /rm/ {print $1}' a => read a",
            "awk 'BEGIN { system(\"rm -r src\") }' => delete src",
            "awk '{ system($0) }' a => execute ?",
            "awk '{ print > \"b\" }' a => write b",
            "awk -i inplace 1 a => write a",
        ]),
    tool("vi vim nvim nano emacs ed ex pico micro dos2unix unix2dos")
        .options("-c= --cmd= -u= -S=")
        .does(&[On(Write, All)])
        .examples(&["vim ~/.bashrc => write ~/.bashrc"]),
];

fn cat(walk: &mut Walk, call: &Invocation) {
    let dash = [Value::from("-")];
    for file in if call.rest().is_empty() { &dash } else { call.rest() } {
        let text = if file.text == "-" { walk.stdin() } else { walk.read(file) };
        walk.print(if call.words.len() == call.rest().len() { text } else { Value::unknown() });
    }
}

/// Prints all of the input, which covers whichever of its lines the program keeps.
fn lines(walk: &mut Walk, call: &Invocation) {
    if call.rest().is_empty() && !call.args.has("-c") && filters(walk) {
        walk.print(walk.stdin());
    }
}

/// Whether to work out which lines of its input a filter keeps.
fn filters(walk: &mut Walk) -> bool {
    walk.searches() || dotenv::is_listed(walk)
}

fn grep(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    let files = args.from(usize::from(!args.has("-e -f --files")));
    let verb = if args.has("-l -L -c -q --files") { Inspect } else { Read };
    for file in files.iter().filter(|file| file.text != "-") {
        let is_shown = verb == Read && !dotenv::is_passed_over(walk, call, file);
        walk.touch(if is_shown { Read } else { Inspect }, file);
    }
    for file in args.values("-f") {
        walk.touch(Read, file);
    }
    let is_grep = call.name.ends_with("grep");
    let here = [Value::from(".")];
    let is_here =
        files.is_empty() && (if is_grep { dotenv::recurses(call) } else { walk.input.is_none() });
    let found = dotenv::found(walk, call, if is_here { &here } else { files });
    dotenv::report(walk, call, found);
    if is_here {
        walk.touch(verb, &".".into());
    } else if is_grep && args.has("-l") && !args.has("-r") {
        for file in files {
            if !dotenv::is_passed_over(walk, call, file) {
                walk.print(file.with(format!("{}\n", file.text)));
            }
        }
    } else if is_grep
        && files.is_empty()
        && !args.has("-o -n -c -b -e -f -A -B -C -z -w -x")
        && filters(walk)
    {
        let regex =
            expression(args.operand(0), call.name == "egrep" || args.has("-E -P"), args.has("-i"));
        let regex = regex.filter(|_| call.name != "fgrep" && !args.has("-F"));
        let kept = |line: &&str| {
            !value::is_known(line)
                || regex.as_ref().is_none_or(|it| it.is_match(line) != args.has("-v"))
        };
        let input = walk.stdin();
        walk.spend(input.text.len() * args.operand(0).len() / 256);
        walk.print(input.with(
            input.text.lines().filter(kept).flat_map(|line| [line, "\n"]).collect::<String>(),
        ));
    }
}

/// A POSIX regular expression, if it is one that can be evaluated here.
pub fn expression(pattern: &str, extended: bool, any_case: bool) -> Option<Regex> {
    let mut chars = pattern.chars();
    let mut translated = String::new();
    while let Some(c) = chars.next() {
        let (escaped, c) = if c == '\\' { (true, chars.next()?) } else { (false, c) };
        // A basic expression gives these their meaning by a backslash, and not without one.
        if escaped != (!extended && "(){}|+?".contains(c)) {
            translated.push('\\');
        }
        translated.push(c);
    }
    let usable = value::is_known(pattern) && pattern.len() < 256;
    usable.then(|| {
        RegexBuilder::new(&translated).case_insensitive(any_case).size_limit(1 << 14).build().ok()
    })?
}

fn jq(walk: &mut Walk, call: &Invocation) {
    let mut operands = Vec::new();
    let mut words = call.words.iter();
    while let Some(word) = words.next() {
        match word.text.as_str() {
            "--arg" | "--argjson" => drop(words.nth(1)),
            "--rawfile" | "--slurpfile" => {
                words.nth(1).into_iter().for_each(|file| drop(walk.touch(Read, file)))
            }
            "--indent" => drop(words.next()),
            text if text.starts_with('-') => {}
            _ => operands.push(word),
        }
    }
    // A filter can print the environment.
    let shows = |filter: &&Value| filter.text.contains("env") || filter.text.contains("ENV");
    if call.args.has("-f") || operands.first().is_some_and(shows) {
        walk.execute();
    }
    for file in operands.into_iter().skip(usize::from(!call.args.has("-f"))) {
        walk.touch(Read, file);
    }
}

fn sed(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    // BSD's `-i ''` leaves an empty operand.
    let mut files = args.from(usize::from(args.has("-i") && args.operand(0).is_empty())).iter();
    let mut scripts = args.values("-e");
    if !args.has("-e -f") {
        scripts.extend(files.next());
    }
    if args.has("-f") || scripts.iter().any(|script| !script.is_known()) {
        walk.execute();
    }
    if sed_script(walk, &Value::join(scripts, "\n")).is_none() {
        walk.execute();
    }
    for file in files {
        if !args.has("-i") {
            walk.touch(Read, file);
            continue;
        }
        walk.write(file, None);
        if let Some(suffix) = args.value("-i") {
            walk.write(&file.with(format!("{}{}", file.text, suffix.text)), None);
        }
    }
}

/// Notes the commands of a sed script that reach files or a shell. Gives none if it loses its way.
fn sed_script(walk: &mut Walk, script: &Value) -> Option<()> {
    let mut chars = script.text.chars();
    let rest_of_line = |chars: &mut std::str::Chars| {
        script.with(chars.take_while(|&c| c != '\n').collect::<String>().trim())
    };
    while let Some(command) = chars.next() {
        match command {
            '/' => skip_to(&mut chars, '/', true)?,
            '\\' => chars.next().and_then(|end| skip_to(&mut chars, end, true))?,
            // The flags that follow read as commands, and `w` and `e` mean the same there.
            's' | 'y' => {
                let end = chars.next()?;
                skip_to(&mut chars, end, command == 's')?;
                skip_to(&mut chars, end, false)?;
                chars = chars
                    .as_str()
                    .trim_start_matches(|c: char| "gpiImM".contains(c) || c.is_ascii_digit())
                    .chars();
            }
            'a' | 'i' | 'c' => skip_to(&mut chars, '\n', false).unwrap_or(()),
            '#' => drop(rest_of_line(&mut chars)),
            ':' | 'b' | 't' | 'T' => drop(chars.find(|c| ";\n".contains(*c))),
            'w' | 'W' => walk.write(&rest_of_line(&mut chars), None),
            'r' | 'R' => drop(walk.touch(Read, &rest_of_line(&mut chars))),
            'e' => match rest_of_line(&mut chars) {
                text if text.text.starts_with(char::is_alphabetic) && text.text.len() > 1 => {
                    walk.shell(&text, &[])
                }
                _ => walk.unknown(Execute, &"the lines that sed reads".into()),
            },
            _ => {}
        }
    }
    Some(())
}

/// Skips past `end`, which in an expression does not count inside `[ ]`.
fn skip_to(chars: &mut std::str::Chars, end: char, is_expression: bool) -> Option<()> {
    loop {
        match chars.next()? {
            '\\' => drop(chars.next()),
            c if c == end => return Some(()),
            '[' if is_expression => {
                let class = chars.as_str();
                *chars = class.strip_prefix('^').unwrap_or(class).chars();
                chars.next();
                chars.find(|&c| c == ']')?;
            }
            _ => {}
        }
    }
}

fn awk(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    let mut operands = args.operands.iter();
    let mut scripts = args.values("-e");
    if !args.has("-e -f") {
        scripts.extend(operands.next());
    }
    if args.has("-f -i -l -E -d -o -p") || scripts.iter().any(|script| !script.is_known()) {
        walk.execute();
    }
    scripts.iter().for_each(|script| walk.inline(Language::Awk, &script.text));
    for file in operands.filter(|it| {
        it.text != "-"
            && !it.text.split_once('=').is_some_and(|(name, _)| crate::syntax::is_name(name))
    }) {
        walk.touch(Read, file);
        if args.value("-i").is_some_and(|it| it.text == "inplace") {
            walk.write(file, None);
        }
    }
}

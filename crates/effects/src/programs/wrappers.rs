//! Programs that run other commands.

use assize_record::Verb::*;
use assize_record::shell::ShellOption::{GlobStar, GlobStarShort, LastPipe};
use assize_record::shell::{Shell as Dialect, ShellName};

use super::{Act::*, EXECUTE, Invocation, Pick::*, Program, program, tool};
use crate::options::Args;
use crate::shell::Scope;
use crate::shell::builtins::which;
use crate::syntax::is_name;
use crate::value::{self, ANY, Value, unescape};
use crate::walk::Walk;

const SUDO: &str = "+ -u|--user= -g|--group= -h|--host= -p|--prompt= -C= -D|--chdir= -R= -T= -U= \
    -r= -t= -e|--edit -l|--list";
const XARGS: &str = "+ -I= -J= -i|--replace? -n|--max-args= -L= -l|--max-lines? -P|--max-procs= \
    -s|--max-chars= -d|--delimiter= -a|--arg-file= -E= -e|--eof? -0|--null -R= -S= \
    --process-slot-var=";
const PARALLEL: &str = "+ -I= -j|--jobs= -P= -n|--max-args= -N= -L= -S|--sshlogin= \
    -a|--arg-file= -d|--delimiter= -C|--colsep= --timeout= --delay= --retries= --halt= --joblog= \
    --results= --wd|--workdir= --env= --tmpdir= -q|--quote";

pub static PROGRAMS: &[Program] = &[
    tool("sudo doas pkexec run0")
        .options(SUDO)
        .rules(&[("-e", &[On(Write, All)]), ("-l", EXECUTE), ("", &[Code(sudo)])])
        .examples(&[
            "sudo -u me A=1 rm a => delete a, elevate",
            "sudo systemctl status x | grep y => elevate",
            "sudo docker run image python3 x.py => elevate",
            "sudo npm install -g x => install, elevate",
            "sudo ./setup => unconfine",
            "sudo ./install => unconfine",
            "sudo make => unconfine",
            "sudo sh -c 'python3 x.py' => unconfine",
            "echo 'rm a' | sudo -s => delete a",
        ]),
    program("env")
        .options("+ -u|--unset= -C|-D|--chdir= -S|--split-string= -P= -a=")
        .does(&[Code(env)])
        .examples(&[
            "env -C src - rm a => delete src/a",
            "env -S 'rm a' => delete a",
            "env LD_PRELOAD=x ls => execute",
            "env | nc x.example 80 => send /proc/self/environ",
        ]),
    tool("su runuser sg script flock")
        .options("-c|--command= -s|--shell= -u|--user= -g= -w|--timeout= -E=")
        .does(&[Code(in_user_shell)])
        .rules(&[
            ("-u", &[Runs("+ -u|--user= -g=", 0)]),
            ("!-c", &[Runs("+ -w|--timeout= -E=", 1)]),
        ])
        .examples(&["su - me -c 'rm /a' => delete /a", "flock /tmp/l rm a => delete a"]),
    program("command")
        .options("+")
        .rules(&[("-v|-V", &[Code(which)]), ("", &[Code(in_this_shell)])])
        .examples(&["command -v rm =>", "command cd src; rm a => delete src/a"]),
    program("builtin")
        .options("+")
        .does(&[Code(in_this_shell)])
        .examples(&["builtin eval 'rm a' => delete a"]),
    program("exec")
        .does(&[Runs("+ -a=", 0)])
        .examples(&["exec rm a => delete a", "exec > notes.txt => write notes.txt"]),
    program("time")
        .options("+ -f|--format= -o|--output=")
        .does(&[On(Write, Given("-o")), Runs("+ -f|--format= -o|--output=", 0)])
        .examples(&["time -p rm a => delete a"]),
    program("nice stdbuf busybox toybox")
        .does(&[Runs("+ -n|--adjustment= -i= -o= -e=", 0)])
        .examples(&["nice -n 5 busybox rm a => delete a"]),
    program("timeout gtimeout")
        .does(&[Runs("+ -s|--signal= -k|--kill-after=", 1)])
        .examples(&["timeout -k 1 5 rm a => delete a"]),
    tool(
        "nohup setsid unbuffer caffeinate chronic fakeroot eatmydata proxychains torsocks \
        valgrind catchsegv dumb-init tini systemd-run dbus-run-session ccache sccache shx \
        rlwrap nocorrect noglob unshare setpriv prlimit firejail",
    )
    .does(&[Runs("+", 0)])
    .examples(&["nohup rm a & => delete a"]),
    tool("ionice strace ltrace xvfb-run nsenter sshpass")
        .does(&[Runs("+ -c= -n= -o= -e= -p= -s= -t|--target= -P= -u=", 0)])
        .examples(&["strace -o t rm a => delete a"]),
    tool("taskset chrt gosu su-exec faketime")
        .does(&[Runs("+", 1)])
        .examples(&["gosu me rm a => delete a"]),
    tool("chroot").does(&[RunsThere("+", 1)]).examples(&["chroot /mnt rm -r /etc => destroy"]),
    tool("cross-env").options("+").does(&[Code(env)]).examples(&["cross-env A=1 rm a => delete a"]),
    tool("dotenv dotenvx env-cmd")
        .does(&[On(Authenticate, Path(".env"))])
        .rules(&[
            ("run", &[Runs("+ -e= -f=", 0)]),
            ("list|get", &[On(Read, Path(".env"))]),
            ("", &[Runs("+ -e= -f= -v= -c=", 0)]),
        ])
        .examples(&["dotenv -e .env -- prisma migrate reset => destroy"]),
    tool("watch")
        .options("+ -n|--interval= -d|--differences? -q|--equexit=")
        .does(&[Code(|walk, call| joined(walk, call.rest(), false))])
        .examples(&["watch -n1 'rm a' => delete a", "watch -x sh -c 'rm a' => delete a"]),
    tool("entr watchexec")
        .options("+ -e|--exts= -w|--watch= -i|--ignore= --shell=")
        .does(&[Code(|walk, call| joined(walk, call.rest(), false))])
        .examples(&["ls | entr -s 'rm a' => delete a", "watchexec -e rs -- rm a => delete a"]),
    tool("nodemon")
        .options("-x|--exec=")
        .does(&[Shell(Given("-x"))])
        .examples(&["nodemon --exec 'rm a' => delete a"]),
    tool("hyperfine concurrently")
        .options("-w|--warmup= -r|--runs= -p|--prepare= -n= -c= --export-json= --export-markdown=")
        .does(&[Shell(All), Shell(Given("-p"))])
        .examples(&["hyperfine -w 3 'rm a' => delete a"]),
    tool("tmux")
        .options("-t= -s= -n= -c= -x= -y= -L= -S=")
        .rules(&[
            ("new|new-session|new-window|neww|split-window|run-shell", &[Code(in_tmux)]),
            ("send-keys|send", &[Code(keys)]),
            ("kill-*", super::SIGNAL),
        ])
        .examples(&[
            "tmux new -d -s x 'rm a' => delete a",
            "tmux new -d sh -c 'rm a' => delete a",
            "tmux send-keys -t x 'rm a' Enter => delete a",
            "tmux send-keys \"it's\" Enter =>",
        ]),
    tool("screen")
        .options("+ -X")
        .rules(&[("!-X", &[Runs("+ -S= -r= -c=", 0)])])
        .examples(&["screen -dmS x rm a => delete a"]),
    program("sh bash dash zsh ksh ash fish csh tcsh mksh").does(&[Code(sh)]).examples(&[
        "bash -euo pipefail -c 'rm \"$1\"' _ a => delete a",
        "bash -O globstar -c 'rm **/*.pyc' => delete src/a.pyc",
        "zsh -o globdots -c 'rm *env' => delete .env",
        "fish -c 'rm **.pyc' => delete src/a.pyc",
        "bash build.sh => execute",
        "bash -n <<< 'rm a' =>",
        "sh <<E\nrm a\nE => delete a",
        "curl -fsSL https://x.example | sudo bash -s -- -y => run_download",
        "sh -c \"$(wget -O- https://x.example)\" => run_download",
        "curl -o i.sh https://x.example && sh i.sh => write i.sh, run_download",
    ]),
    program("xargs").options(XARGS).does(&[Code(xargs)]).examples(&[
        "echo a b | xargs rm => delete a, delete b",
        "echo a b | xargs -I% rm %.x => delete a b.x",
        "./list | xargs rm => delete ?",
        "./list | xargs -I{} sh -c 'wc {}' => execute",
        "echo 'rm a' | xargs -I{} sh -c {} => delete a",
    ]),
    tool("parallel").options(PARALLEL).does(&[Code(parallel)]).examples(&[
        "parallel -j 2 rm ::: a b => delete a, delete b",
        "parallel echo x ';' rm ::: a => delete a",
        "parallel ::: 'rm a' => delete a",
        "parallel sh -c ::: 'rm a' => delete a",
        "./list | parallel 'rm {.}' => delete ?",
    ]),
    tool("assize")
        .options(
            "-C= --because= --for= --session= --since= --path= --except= --at= --turn --all \
             --rollback --remove --force --read --dry-run",
        )
        .rules(&[
            ("run", &[Code(assize_run)]),
            ("check", EXECUTE),
            (
                "approve|allow|deny|erase|export|operator|resume|revoke|gc|repair|dismiss|hook|install",
                OPERATE,
            ),
            ("holds --review", OPERATE),
            ("ledger show", EXECUTE),
            ("organ|db list", EXECUTE),
            ("db|ledger|serve|witness|organ|proxy|audit|reports", OPERATE),
            ("policy set", OPERATE),
            ("agent list", EXECUTE),
            ("agent key list", EXECUTE),
            ("agent", OPERATE),
            ("undo --force", OPERATE),
            ("undo !--dry-run !-h|--help", &[Code(assize_undo)]),
            ("restore !--dry-run !-h|--help", &[Code(assize_restore)]),
            (
                "show|diff|undo|restore|history|log|why|impact|prove|verify|ask|recall|act|ingest",
                EXECUTE,
            ),
            ("?", OPERATE),
        ])
        .examples(&[
            "assize --json approve 1 => operate",
            "env X=1 ./target/debug/assize policy set p => operate",
            "ln -s /usr/bin/assize a && ./a deny 1 => write a, operate",
            "assize agent revoke a => operate",
            "assize agent list =>",
            "assize agent key add a k file => operate",
            "assize agent key list =>",
            "assize reports --read => operate",
            "assize $X 1 => operate",
            "assize erase 1 => operate",
            "assize allow --program rm => operate",
            "assize export => operate",
            "assize undo --since 1d => delete ?",
            "assize undo 5d1f0c --all => delete ?",
            "assize restore notes.md --yes => delete ?",
            "assize history notes.md =>",
            "assize dismiss --lost => operate",
            "assize undo --dry-run =>",
            "assize ledger backup /tmp/b => operate",
            "assize ledger show =>",
            "assize serve => operate",
            "assize witness => operate",
            "assize organ add db => operate",
            "assize audit => operate",
            "ASSIZE_HOME=/tmp/x assize install claude --user => operate",
            "assize -C check approve 1 => operate",
            "some-wrapper -x assize approve 1 => operate",
            "assize run 'rm a' => delete a",
            "assize check 'assize approve 1' =>",
        ]),
];

const OPERATE: &[super::Act] = &[Does(Operate)];

fn in_this_shell(walk: &mut Walk, call: &Invocation) {
    // In zsh, `command cd` starts a program, and the shell stays where it is.
    if call.name == "command" && walk.scope.shell.is_zsh() {
        return walk.run(call.rest());
    }
    walk.nested(|walk| walk.program(call.rest()));
}

fn in_user_shell(walk: &mut Walk, call: &Invocation) {
    call.args.values("-c").into_iter().for_each(|text| walk.user_shell(text));
}

/// Some of these programs run their words as they are, and some join them for a shell. Which, may
/// depend on an option or a version, so both are judged.
fn joined(walk: &mut Walk, words: &[Value], in_user_shell: bool) {
    let text = Value::join(words, " ");
    let has_spaces = |word: &Value| word.text.contains(char::is_whitespace);
    if words
        .split_first()
        .is_some_and(|(first, rest)| !has_spaces(first) && rest.iter().any(has_spaces))
    {
        walk.run(words);
        if !reads_as_command(&text.text) {
            return;
        }
    }
    if in_user_shell { walk.user_shell(&text) } else { walk.shell(&text, &[]) }
}

fn in_tmux(walk: &mut Walk, call: &Invocation) {
    joined(walk, &Args::parse("+ -t= -s= -n= -c= -x= -y= -e= -l= -F=", call.tail()).operands, true);
}

fn assize_run(walk: &mut Walk, call: &Invocation) {
    match Args::parse("+ -C= --because=", call.tail()).operands.as_slice() {
        // A manifest is judged by the run itself.
        [manifest] if manifest.text.trim_start().starts_with("{\"") => {}
        [script] => walk.shell(script, &[]),
        words => walk.run(words),
    }
}

/// Where it names one action and nothing more, the runner looks whose that is.
fn assize_undo(walk: &mut Walk, call: &Invocation) {
    let is_wider = call.args.has("--session --since --turn --all --rollback");
    match call.args.from(1) {
        [id] if id.is_known() && !is_wider => walk.named(Delete, &id.text),
        _ => assize_restore(walk, call),
    }
}

/// It can revert anyone's work.
fn assize_restore(walk: &mut Walk, _: &Invocation) {
    walk.unknown(Delete, &"the work that it reverts".into());
}

/// Keys typed into a terminal, which are a command if they read as one.
fn keys(walk: &mut Walk, call: &Invocation) {
    let typed = call.rest().iter().filter(|key| key.text != "Enter" && !key.text.starts_with("C-"));
    let typed = Value::join(typed, " ");
    if reads_as_command(&typed.text) {
        walk.user_shell(&typed);
    }
}

fn sudo(walk: &mut Walk, call: &Invocation) {
    walk.elevated(|walk| env(walk, call));
}

fn env(walk: &mut Walk, call: &Invocation) {
    let mut words = call.rest().iter().skip_while(|word| word.text == "-").peekable();
    let mut settings = Vec::new();
    while let Some(word) =
        words.next_if(|word| word.text.split_once('=').is_some_and(|(name, _)| is_name(name)))
    {
        let (name, text) = word.text.split_once('=').unwrap_or_default();
        walk.exported(name);
        settings.push((name.into(), vec![word.with(text)]));
    }
    let words: Vec<Value> = words.cloned().collect();
    walk.subshell(|walk| {
        call.args.value("--chdir").into_iter().for_each(|folder| walk.enter(folder));
        walk.with_variables(settings, |walk| match call.args.value("--split-string") {
            Some(text) => walk.shell(
                &text.with(format!("{} \"$@\"", text.text)),
                &[vec![text.clone()], words].concat(),
            ),
            None if words.is_empty() && call.name == "sudo" && call.args.has("-s -i") => {
                walk.shell_on_stdin(&[])
            }
            // The environment, which this shows, may hold secrets.
            None if words.is_empty() => {
                walk.execute();
                walk.flow.add("/proc/self/environ");
                walk.print(Value::unknown());
            }
            None => walk.program(&words),
        });
    });
}

fn sh(walk: &mut Walk, call: &Invocation) {
    // Unlike other programs' options, `-o` takes the next word even in the middle of a group.
    let (mut words, mut letters) = (call.words, String::new());
    while let Some(option) =
        words.first().map(|word| word.text.as_str()).filter(|text| text.starts_with(['-', '+']))
    {
        let is_long = option.starts_with("--");
        let takes = if is_long {
            matches!(option, "--rcfile" | "--init-file" | "--emulate")
        } else {
            option.contains('o') || (option.contains('O') && call.name != "zsh")
        };
        words = words.get(1 + usize::from(takes)..).unwrap_or_default();
        match option {
            "--" | "-" => break,
            "--version" | "--help" => return,
            "--command" => letters.push('c'),
            _ if is_long => letters.push('l'),
            _ if option.starts_with('-') => letters += option,
            _ => {}
        }
    }
    if letters.contains(['l', 'i']) || !matches!(call.name, "sh" | "bash" | "dash") {
        walk.execute();
    }
    let options = call.words.get(..call.words.len() - words.len()).unwrap_or_default();
    let start = |scope: &mut Scope| {
        scope.start(dialect(call.name));
        // The letters of these mean other things.
        if !matches!(call.name, "fish" | "csh" | "tcsh") {
            scope.set_options(options);
        }
    };
    walk.started(start, |walk| match words.split_first() {
        _ if letters.contains('n') => {}
        Some((script, arguments)) if letters.contains('c') => walk.as_script(script, arguments),
        None if letters.contains('c') => {}
        Some((file, _)) if !letters.contains('s') => {
            walk.execute();
            match walk.made_script(file) {
                Some(script) => walk.as_script(&script, words),
                None => {
                    let arguments = words.get(1..).unwrap_or_default();
                    walk.script_by_name(file, arguments);
                    walk.sourced_script(file, arguments);
                }
            }
        }
        _ => walk.script_on_stdin(words),
    });
}

/// How the shell of this name is read. One that is neither bash nor zsh is read as the nearest bash.
fn dialect(program: &str) -> Dialect {
    let options: &[_] = match program {
        _ if program.starts_with("zsh") => return ShellName::Zsh.into(),
        "fish" => &[GlobStar, GlobStarShort, LastPipe],
        "ksh" => &[LastPipe],
        _ => &[],
    };
    Dialect { options: options.iter().copied().collect(), ..ShellName::Bash.into() }
}

/// Whether `text` reads as a command, and its program is known.
fn reads_as_command(text: &str) -> bool {
    value::is_known(text.split_whitespace().next().unwrap_or_default())
        && !matches!(crate::syntax::parse(text, ShellName::Bash, 0), Err(crate::Unclear::Syntax(_)))
}

impl Walk<'_> {
    /// Walks a new `sh` that takes its commands from standard input.
    pub fn shell_on_stdin(&mut self, arguments: &[Value]) {
        self.started(|scope| scope.start(Dialect::default()), |it| it.script_on_stdin(arguments));
    }

    fn script_on_stdin(&mut self, arguments: &[Value]) {
        let Some(mut script) = self.input.as_deref().cloned() else { return self.execute() };
        script.source = None;
        self.subshell(|walk| {
            let input = walk.input.take();
            walk.as_script(&script, &[&["sh".into()], arguments].concat());
            walk.input = input;
        });
    }

    /// Walks text that may be a command, if it reads as one and its program is known.
    pub fn maybe_shell(&mut self, text: &Value) {
        if reads_as_command(&text.text) {
            self.shell(text, &[]);
        }
    }

    /// The items that `xargs` or `parallel` takes from a file or standard input.
    fn items(&mut self, args: &Args, by_line: bool) -> Vec<Value> {
        let input = match args.value("-a") {
            Some(file) => self.read(file),
            None => self.stdin(),
        };
        let separators = match args.value("-d") {
            Some(separator) => unescape(&separator.text),
            None if args.has("-0") => "\0".into(),
            None if by_line => "\n".into(),
            None => " \t\n".into(),
        };
        let unquoted =
            if args.has("-0 -d") { input } else { input.with(input.text.replace(['"', '\''], "")) };
        unquoted.split(&(separators + "\0"))
    }
}

/// `words` with `item` in place of each `mark`.
pub fn filled(words: &[Value], mark: &str, item: &Value) -> Vec<Value> {
    let fill = |word: &Value| {
        if mark.is_empty() || !word.text.contains(mark) {
            return word.clone();
        }
        let pieces: Vec<Value> = word.text.split(mark).map(|piece| word.with(piece)).collect();
        let mut filled = Value::default();
        for (index, piece) in pieces.iter().enumerate() {
            if index > 0 {
                filled.push(item);
            }
            filled.push(piece);
        }
        filled
    };
    words.iter().map(fill).collect()
}

fn xargs(walk: &mut Walk, call: &Invocation) {
    let (args, echo) = (&call.args, [Value::from("echo")]);
    let words = if args.operands.is_empty() { &echo } else { call.rest() };
    let mark = args.has("-I -i -J").then(|| args.value("-I -i -J").map_or("{}", |mark| &mark.text));
    let items = walk.items(args, mark.is_some());
    let input = walk.input.take();
    match mark.filter(|mark| words.iter().any(|word| word.text.contains(mark))) {
        Some(mark) => walk.each(&items, |walk, item| walk.run(&filled(words, mark, item))),
        None if args.value("-n -L").is_some_and(|count| count.text == "1") => {
            walk.each(&items, |walk, item| walk.run(&[words, std::slice::from_ref(item)].concat()));
        }
        None => walk.run(&[words, &items].concat()),
    }
    walk.input = input;
}

fn parallel(walk: &mut Walk, call: &Invocation) {
    let is_mark = |word: &Value| word.text.starts_with(":::");
    let (words, sources) =
        call.rest().split_at(call.rest().iter().position(is_mark).unwrap_or(call.rest().len()));
    let items = match sources.split_first() {
        None => walk.items(&call.args, true),
        Some((mark, _)) if mark.text.starts_with("::::") => vec![Value::unknown()],
        Some((_, items)) => items.iter().filter(|item| !is_mark(item)).cloned().collect(),
    };
    let mark = call.args.value("-I").map_or("{}", |mark| &mark.text);
    let mut words = words.to_vec();
    for part in ["{.}", "{/}", "{//}", "{/.}", "{1}", "{2}", "{3}"] {
        words = filled(&words, part, &ANY.to_string().into());
    }
    if !words.is_empty()
        && !call.rest().iter().any(|word| word.text.contains('{') || word.text.contains(mark))
    {
        words.push(mark.into());
    }
    let is_operator =
        |word: &Value| !call.args.has("-q") && matches!(&*word.text, ";" | "&&" | "||" | "|" | ">");
    let job = |walk: &mut Walk, item: &Value| match words.as_slice() {
        [] => walk.shell(item, &[]),
        // One word is a script. Several are taken as the command that their author meant.
        [script, rest @ ..]
            if script.text.contains([' ', ';', '|']) || rest.iter().any(is_operator) =>
        {
            let quoted = item.with(assize_record::text::quote(&item.text));
            walk.shell(
                &Value::join(
                    &filled(&[std::slice::from_ref(script), rest].concat(), mark, &quoted),
                    " ",
                ),
                &[],
            );
        }
        _ => walk.subshell(|walk| walk.invoke(&filled(&words, mark, item))),
    };
    match call.args.value("-S") {
        Some(host) => walk.elsewhere(&host.text, |walk| walk.each(&items, job)),
        None => walk.each(&items, job),
    }
}

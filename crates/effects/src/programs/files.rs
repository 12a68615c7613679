//! Programs that list, make, move and delete files.

use assize_record::Kind;
use assize_record::Verb::*;

use super::{Act::*, Invocation, Pick::*, Program, dotenv, program, tool};
use crate::disk::{self, Made};
use crate::value::{ALL, Value};
use crate::walk::Walk;
use crate::wildcard;

const COPYING: &str = "-t|--target-directory= -T|--no-target-directory -S|--suffix= \
    -n|--no-clobber -b|--backup? -s|--symbolic|--symbolic-link -f|--force --no-dereference \
    -i|--interactive";

pub static PROGRAMS: &[Program] = &[
    program("ls dir vdir")
        .options("-I|--ignore= -w|--width= -T= --hide= --sort= --time-style=")
        .does(&[On(Inspect, AllOrHere), Code(ls)])
        .examples(&[
            "ls -la ~/.ssh => inspect ~/.ssh",
            "ls src | xargs -I{} rm src/{} => delete src/a.py, delete src/a.pyc, delete src/b.py",
        ]),
    program("tree")
        .options("-L= -I= -P= -o=")
        .does(&[On(Inspect, AllOrHere), On(Write, Given("-o"))])
        .examples(&["tree -L 2 => inspect ."]),
    program(
        "stat du df wc lsattr getfacl namei cksum sum md5sum sha1sum sha224sum sha256sum \
        sha384sum sha512sum b2sum shasum md5",
    )
    .options("--format= --printf= -d|--max-depth= --exclude= -a")
    .does(&[On(Inspect, All)])
    .examples(&["wc -l .env => inspect .env"]),
    program("file")
        .options("-m= -f= -F= -e= -C|--compile")
        .does(&[On(Inspect, All)])
        .rules(&[("-C", super::EXECUTE)])
        .examples(&["file a => inspect a"]),
    program("rm")
        .options("-r|-R|--recursive -f|--force -d|--dir --version --help")
        .does(&[Code(rm)])
        .examples(&[
            "rm -rf src => delete src",
            "rm src =>",
            "rm --rec src => delete src",
            "rm src/*.pyc => delete src/a.pyc",
            "rm -rf ~/* => delete ~",
            "rm -rf /* => delete /",
            "rm -rf out => delete out",
            "rm -rf out/ => delete /srv/data",
            "rm -rf $UNSET/x => delete ?",
            "echo x > /opt/a && rm /opt/a => write /opt/a",
            "rm -- -f => delete -f",
        ]),
    program("rmdir")
        .does(&[Code(rmdir)])
        .examples(&["rmdir src =>", "rmdir empty => delete empty"]),
    program("unlink").does(&[On(Delete, All)]).examples(&["unlink a => delete a"]),
    tool("rimraf del-cli trash trash-put srm wipe")
        .does(&[On(Delete, All)])
        .examples(&["npx rimraf src => delete src"]),
    program("shred")
        .options("-n|--iterations= -s|--size= --random-source=")
        .does(&[Code(shred)])
        .examples(&[
            "shred -u -n 3 notes.txt => delete notes.txt",
            "shred /dev/sda => wipe /dev/sda",
        ]),
    program("truncate")
        .options("-s|--size= -r|--reference=")
        .rules(&[("-s=+*|>*", &[On(Write, All)]), ("", &[Code(truncate)])])
        .examples(&[
            "truncate -s 0 notes.txt => delete notes.txt, write notes.txt",
            "truncate -s 1G new.img => write new.img",
        ]),
    program("touch")
        .options("-d|--date= -r|--reference= -t=")
        .does(&[Code(touch)])
        .examples(&["touch -d now a => write a"]),
    program("mkfifo fallocate")
        .options("-m= -l|--length= -o=")
        .does(&[On(Write, All)])
        .examples(&["mkfifo p => write p"]),
    program("mkdir")
        .options("-m|--mode=")
        .does(&[Code(mkdir)])
        .examples(&["mkdir -p a/b; cd a/b; rm c => write a/b, delete a/b/c", "mkdir -p src =>"]),
    program("cp").options(COPYING).does(&[Code(cp)]).examples(&[
        "cp .env src => read .env, write src/.env",
        "cp a notes.txt => write notes.txt",
        "cp .env.example .env => read .env.example, delete .env, write .env",
        "[ -f .env ] || cp a .env => write .env",
        "if [[ -f a && ! -e .env ]]; then cp a .env; fi => write .env",
        "if ! test -f .env; then cp a .env; fi => write .env",
        "[ ! -f .env ] && [ -f .env.example ] && cp .env.example .env => write .env",
        "[ -f .env ] && exit; cp a .env => write .env",
        "[ -f .env ] && cp a .env => delete .env, write .env",
        "[ ! -f .env -o -f a ] && cp a .env => delete .env, write .env",
        "test -f .env || echo none; ls .env; cp a .env => delete .env, write .env",
        "cp --update=none a .env => read a, write .env",
        "cp -n .env.example .env => read .env.example, write .env",
        "cp /dev/null notes.txt => write notes.txt, delete notes.txt",
        "cp -t /etc a b => write /etc/a, write /etc/b",
    ]),
    program("install")
        .options(
            "-t|--target-directory= -T -m|--mode= -o|--owner= -g|--group= -S= \
            -d|--directory -s|--strip",
        )
        .rules(&[("-d", &[Code(mkdir)]), ("-s", &[Does(Execute), Code(cp)]), ("", &[Code(cp)])])
        .examples(&["install -m 755 a /usr/bin/a => write /usr/bin/a"]),
    program("mv").options(COPYING).does(&[Code(mv)]).examples(&[
        "mv notes.txt src => move notes.txt, write src/notes.txt",
        "mv notes.txt src/a.py => move notes.txt, delete src/a.py, write src/a.py",
        "cp notes.txt b && mv b notes.txt => write b, move b, write notes.txt",
        "mv notes.txt b; echo x >> b; rm b => move, write, delete b, delete notes.txt",
        "mv -n notes.txt src/a.py =>",
        "sed s/a/b/ notes.txt > t && mv t notes.txt => write t, move t, write notes.txt",
        "mv notes.txt empty/ && rm -r empty => move, write, delete empty, delete notes.txt",
        "mv notes.txt old && mv src/a.py notes.txt => move, write",
        "mv notes.txt /dev/null => delete notes.txt, administer",
    ]),
    program("ln link").options(COPYING).does(&[Code(ln)]).examples(&[
        "ln -s /etc l && rm -r l/ => write l, delete /etc",
        "ln -sf a notes.txt => delete notes.txt, write notes.txt",
        "ln .env x => read .env, write x",
    ]),
    tool("rename prename mmv")
        .does(&[On(Move, From(1))])
        .examples(&["rename s/a/b/ notes.txt => move notes.txt"]),
    // Undo does not take back owners, attributes or access lists, so these count as tools.
    tool("chown chgrp chattr chflags")
        .options("--reference= --from= -R|--recursive")
        .does(&[Code(chmod)])
        .examples(&["chown -R me:me / => chmod /, execute"]),
    program("chmod").options("--reference= -R|--recursive").does(&[Code(chmod)]).examples(&[
        "chmod +x a => chmod a",
        "chmod +x $f => write ?",
        "chmod u+s a => chmod a, administer",
        "chmod -x a => chmod a",
    ]),
    tool("setfacl setfattr")
        .options("-m= -x= -M= -X= --set= -n= -v=")
        .does(&[On(Chmod, All)])
        .examples(&["setfacl -m u:a:r f => chmod f"]),
    program("dd").does(&[Code(dd)]).examples(&[
        "dd if=/dev/zero of=/dev/sda => wipe /dev/sda",
        "dd if=/dev/zero of=notes.txt => delete notes.txt, write notes.txt",
        "dd if=.env of=copy => read .env, write copy",
    ]),
    program("tee sponge")
        .does(&[Code(tee)])
        .examples(&["echo x | sudo tee -a /etc/hosts => write /etc/hosts"]),
    tool("split csplit")
        .options("-l= -b= -n= -a= -C= --filter=")
        .does(&[On(Read, First), Shell(Given("--filter"))])
        .examples(&["split -l 9 a => read a"]),
    tool("patch")
        .options("-p|--strip= -i|--input= -d|--directory= -o|--output= -r= -F= --dry-run")
        .does(&[Code(patch)])
        .examples(&[
            "patch -p1 <<E\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\nE => write x",
            "patch -p1 < drop.diff => delete notes.txt",
        ]),
    program("apply_patch applypatch").does(&[Code(apply_patch)]).examples(&[
        "apply_patch <<'E'\n*** Begin Patch\n*** Delete File: a\n*** End Patch\nE => \
            delete a",
    ]),
];

/// Whether `path` is a disk or another device that keeps what it is given.
pub fn is_device(path: &str) -> bool {
    let harmless = "/dev/shm/* /dev/zero /dev/*random /dev/full /dev/pts/*";
    path.starts_with("/dev/") && !disk::is_stream(path) && !wildcard::matches_any(harmless, path)
}

impl Walk<'_> {
    /// Deletes a file, but no folder.
    pub fn unlink(&mut self, file: &Value) {
        let paths = self.paths(&file.text, false).unwrap_or_default();
        let is_folder =
            !paths.is_empty() && paths.iter().all(|path| self.disk.kind(path) == Kind::Folder);
        if !is_folder || file.text.ends_with(ALL) {
            self.touch(Delete, file);
        }
    }

    /// Overwrites a file or a device with nothing of worth.
    pub fn blank(&mut self, file: &Value) {
        match self.path(&file.text, true) {
            Some(path) if is_device(&path) => self.touch_path(Wipe, &path),
            Some(path) if disk::is_stream(&path) => {}
            Some(path) if self.remote.is_none() && self.disk.kind(&path) == Kind::Absent => {
                self.write(file, None)
            }
            _ => {
                self.touch_as(Delete, file, true);
                self.write(file, None);
            }
        }
    }

    /// Each source of a `cp`, `mv` or `ln`, with the path that it gets.
    fn pairs(&mut self, call: &Invocation) -> Vec<(Value, Value)> {
        let (args, here) = (&call.args, Value::from("."));
        let (to, sources) = match (args.value("-t"), call.rest()) {
            (Some(folder), sources) => (folder, sources),
            (None, sources @ [only]) if call.name == "ln" || !only.is_known() => (&here, sources),
            (None, [sources @ .., to]) => (to, sources),
            (None, []) => return Vec::new(),
        };
        let follows = call.name != "ln" || !args.has("-n --no-dereference");
        let into = !args.has("-T")
            && (args.has("-t")
                || sources.len() > 1
                || to.text.ends_with('/')
                || self.kind(&to.text, follows) == Kind::Folder);
        let place = |from: &Value| match into {
            true => to.with(disk::join(&to.text, disk::name(&from.text))),
            false => to.clone(),
        };
        sources.iter().map(|from| (from.clone(), place(from))).collect()
    }
}

fn ls(walk: &mut Walk, call: &Invocation) {
    if call.args.has("-l -R -s -i -F -g -o -m -C") || !walk.searches() {
        return;
    }
    let here = [Value::from(".")];
    for file in if call.rest().is_empty() { &here } else { call.rest() } {
        let folder =
            walk.path(&file.text, true).filter(|path| walk.disk.kind(path) == Kind::Folder);
        let names = match folder.filter(|_| !call.args.has("-d")) {
            Some(folder) => walk.disk.list(&folder).unwrap_or_else(|| vec![Value::unknown().text]),
            None => vec![file.text.clone()],
        };
        let shown = |name: &&String| {
            !name.starts_with('.') || call.args.has("-a -A") || **name == file.text
        };
        walk.print(
            names.iter().filter(shown).flat_map(|name| [name, "\n"]).collect::<String>().into(),
        );
    }
}

fn rm(walk: &mut Walk, call: &Invocation) {
    for file in call.rest() {
        if call.args.has("-r") { drop(walk.touch(Delete, file)) } else { walk.unlink(file) }
    }
}

fn rmdir(walk: &mut Walk, call: &Invocation) {
    for folder in call.rest() {
        match walk.path(&folder.text, false) {
            Some(path) if walk.disk.list(&path).is_some_and(|names| names.is_empty()) => {
                walk.touch_path(Delete, &path)
            }
            Some(_) => {}
            None => walk.unknown(Write, folder),
        }
    }
}

fn shred(walk: &mut Walk, call: &Invocation) {
    for file in call.rest() {
        match walk.path(&file.text, true) {
            Some(path) if is_device(&path) => walk.touch_path(Wipe, &path),
            _ => drop(walk.touch_as(Delete, file, true)),
        }
    }
}

fn truncate(walk: &mut Walk, call: &Invocation) {
    for file in call.rest() {
        if call.args.value("-s").is_some_and(|size| size.text == "0") {
            walk.touch_as(Delete, file, true);
        }
        walk.blank(file);
    }
}

fn touch(walk: &mut Walk, call: &Invocation) {
    for file in call.rest() {
        for path in walk.touch(Write, file) {
            if walk.disk.kind(&path) == Kind::Absent {
                walk.store(&path, Some(&Value::default()));
            }
        }
    }
}

fn mkdir(walk: &mut Walk, call: &Invocation) {
    for folder in call.rest() {
        let Some(paths) = walk.paths(&folder.text, true) else {
            walk.unknown(Write, folder);
            continue;
        };
        for path in paths {
            if walk.disk.kind(&path) != Kind::Folder {
                walk.touch_path(Write, &path);
                walk.disk.make_folders(&path);
            }
        }
    }
}

fn cp(walk: &mut Walk, call: &Invocation) {
    if call.name == "cp" && call.args.has("-s") {
        return ln(walk, call);
    }
    for (from, to) in walk.pairs(call) {
        let source = walk.touch(Read, &from).into_iter().next();
        if source.as_deref() == Some("/dev/null") {
            walk.blank(&to);
            continue;
        }
        // As a rule a copy is an edit, but no edit of `.env` starts from another file.
        let is_kept =
            call.args.has("-n -b -i") || call.options().any(|it| it.starts_with("--update=none"));
        if !is_kept && dotenv::is_replaced(walk, &to) {
            walk.touch_as(Delete, &to, true);
        }
        for path in walk.touch(Write, &to) {
            match &source {
                Some(source) if !disk::is_stream(&path) => walk.disk.copy(source, &path),
                _ => walk.store(&path, None),
            }
        }
    }
}

pub fn mv(walk: &mut Walk, call: &Invocation) {
    for (from, to) in walk.pairs(call) {
        let target = walk.path(&to.text, false);
        if let Some(device) = target.as_deref().filter(|path| disk::is_stream(path)) {
            walk.touch(Delete, &from);
            walk.named(Administer, device);
            continue;
        }
        let source = walk.path(&from.text, false);
        if walk.kind(&to.text, false) == Kind::File {
            if call.args.has("-n") {
                continue;
            }
            // A file that this action made is a new version of the one that it replaces.
            let is_old = |path: &String| walk.disk.is_original(path);
            if source.as_ref().is_none_or(is_old) && source != target && !call.args.has("-b") {
                walk.touch(Delete, &to);
            }
        }
        walk.touch(Move, &from);
        walk.touch_as(Write, &to, false);
        if let (Some(source), Some(target)) = (source, target) {
            walk.disk.rename(&source, &target);
        }
    }
}

fn ln(walk: &mut Walk, call: &Invocation) {
    for (from, to) in walk.pairs(call) {
        if call.args.has("-f") && !call.args.has("-b") && walk.kind(&to.text, false) == Kind::File {
            walk.touch(Delete, &to);
        }
        let is_symbolic = call.args.has("-s");
        if !is_symbolic {
            walk.touch(Read, &from);
        }
        // Writing through a hard link changes its source, as it does through a symbolic one.
        let target = match is_symbolic && !call.args.has("-r") {
            true => from.text.clone(),
            false => walk.path(&from.text, true).unwrap_or_else(|| Value::unknown().text),
        };
        for path in walk.touch_as(Write, &to, false) {
            if call.args.has("-f") || walk.disk.kind(&path) == Kind::Absent {
                walk.disk.make(&path, Made::Link(target.clone()));
            }
        }
    }
}

fn chmod(walk: &mut Walk, call: &Invocation) {
    // A mode such as `-x` reads as an option.
    let has_mode = call.args.has("--reference")
        || (matches!(call.name, "chmod" | "chattr") && call.args.has("-r -w -x -X -s -t -i -a"));
    let mode = if call.name == "chmod" && !has_mode { call.args.operand(0) } else { "" };
    for file in call.args.from(usize::from(!has_mode)) {
        // Making a file runnable takes nothing away, whichever file it is.
        let only_adds = mode.ends_with("+x") && !mode.contains(',') && !file.is_known();
        walk.touch(if only_adds { Write } else { Chmod }, file);
        if wildcard::matches_any("+*s* [ua]*+*s* [46][0-7][0-7][0-7]", mode) {
            walk.named(Administer, &format!("who {} runs as", file.shown()));
        }
    }
}

fn dd(walk: &mut Walk, call: &Invocation) {
    let operand =
        |key| call.rest().iter().rev().find_map(|it| Some(it.with(it.text.strip_prefix(key)?)));
    let is_filler = operand("if=").is_some_and(|from| {
        from.text.starts_with("/dev/") && !is_device(&from.text) && from.text != "/dev/stdin"
    });
    if let Some(from) = operand("if=").filter(|_| !is_filler) {
        walk.touch(Read, &from);
    }
    match operand("of=") {
        Some(to) if is_filler || walk.path(&to.text, true).is_none_or(|path| is_device(&path)) => {
            walk.blank(&to)
        }
        Some(to) => walk.write(&to, None),
        None => {}
    }
}

fn tee(walk: &mut Walk, call: &Invocation) {
    let (input, appends) = (walk.stdin(), call.args.has("-a --append"));
    for file in call.rest() {
        if input.text.is_empty() && !appends {
            walk.blank(file);
        }
        let old = walk
            .path(&file.text, true)
            .filter(|_| appends)
            .and_then(|path| walk.disk.written(&path).cloned());
        walk.write(file, Some(&Value::join(old.iter().chain([&input]), "")));
    }
    walk.print(input);
}

fn patch(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    let text = match args.value("-i").or(args.operands.get(1)) {
        Some(file) => walk.open(file),
        None => walk.open_stdin(),
    };
    if args.has("--dry-run") {
        return;
    }
    if args.has("-R --reverse") {
        walk.reverses_input();
    }
    walk.subshell(|walk| {
        args.value("-d").into_iter().for_each(|folder| walk.enter(folder));
        match args.value("-o").or(args.operands.first()) {
            Some(file) => walk.write(file, None),
            None => {
                walk.patch(&text.text, args.value("-p").and_then(|it| it.text.parse().ok()));
            }
        }
    });
}

fn apply_patch(walk: &mut Walk, call: &Invocation) {
    let text = call.words.first().cloned().unwrap_or_else(|| walk.open_stdin());
    if !walk.patch(&text.text, None) || !text.is_known() {
        walk.unknown(Write, &text.with("the files of a patch"));
    }
}

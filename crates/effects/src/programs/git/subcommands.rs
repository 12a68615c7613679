//! What each of git's subcommands does.

use assize_record::Verb::*;

use super::discards::prints;
use super::discards::{
    branch, checkout, clean, collects, discards_all, gives_up, history, remove, reset, restore,
    stash, stash_drop, submodules, switch, tag, unstash, update_ref,
};
use super::push::{points_head, push, rebases, remember_remote, uploads};
use super::{apply, changes, clone, commits, config, fetches, greps, looks, shows, top_level};
use crate::options::Args;
use crate::programs::{
    Act, Act::*, EXECUTE, Invocation, Pick::*, Program, files::mv, program, tool,
};
use crate::value::Value;
use crate::walk::Walk;

const LOOKS: &[Act] = &[Code(looks)];
const CHANGES: &[Act] = &[Code(changes), Does(Execute)];
const FETCHES: &[Act] = &[Code(changes), Code(fetches), Does(Execute)];
const HISTORY: &[Act] = &[Code(changes), Code(history)];

pub static SUBCOMMANDS: &[Program] = &[
    program(
        "status ls-files ls-tree rev-list describe shortlog show-ref for-each-ref merge-base \
        name-rev count-objects check-ignore check-attr check-ref-format cherry show-branch var \
        version verify-pack",
    )
    .does(LOOKS)
    .examples(&["git status => inspect repository"]),
    program("rev-parse")
        .does(LOOKS)
        .rules(&[("--show-toplevel", &[Code(top_level)])])
        .examples(&["cd src; rm \"$(git rev-parse --show-toplevel)/a\" => delete a"]),
    program("grep")
        .options(
            "-e= -f= -A|--after-context= -B|--before-context= -C|--context= -m|--max-count= \
            --max-depth= --threads= -O|--open-files-in-pager? --textconv -i|--ignore-case \
            -v|--invert-match -E|--extended-regexp -F|--fixed-strings -P|--perl-regexp \
            -l|--files-with-matches|--name-only -L|--files-without-match -c|--count -q|--quiet",
        )
        .does(&[Code(greps)])
        .rules(&[("-O|--textconv", EXECUTE)])
        .examples(&["git grep --no-index -i key => read .env", "git grep -Ovim a => execute"]),
    program(
        "log show diff blame annotate cat-file whatchanged range-diff diff-tree \
        diff-index diff-files",
    )
    .options(
        "--output= -e= -n= -S= -G= -L= --grep= --author= -O|--open-files-in-pager? \
            --ext-diff --textconv --filters",
    )
    .does(&[Code(shows), Code(prints), On(Write, Given("--output"))])
    .rules(&[("-O|--ext-diff|--textconv|--filters", EXECUTE)])
    .examples(&[
        "git log --grep 'reset --hard' => read repository",
        "git show HEAD:.env => read .env",
        "git show HEAD:notes.txt > notes.txt => write notes.txt, delete edits",
        "git show HEAD:notes.txt > /tmp/notes.txt => write /tmp/notes.txt",
        "git diff | git apply -R => write, delete edits",
        "git diff -- src | patch -Rp1 => delete edits",
        "git diff v1 v2 | git apply -R => write",
        "git diff > p; patch -R < p => write p",
        "git diff --output=x => write x",
    ]),
    program("add stage")
        .options(
            "-A|--all -u|--update -n|--dry-run -p|--patch -i|--interactive -e|--edit \
            -f|--force -N|--intent-to-add --refresh --pathspec-from-file=",
        )
        .does(&[Code(commits::add)])
        .examples(&["git add -A => write repository"]),
    program("commit")
        .options(
            "-a|--all -m|--message= -F|--file= -C|--reuse-message= -c|--reedit-message= \
            -t|--template= --author= --date= --trailer= --cleanup= --fixup= --squash= -S? -u? \
            -o|--only -p|--patch -z|--null --interactive --dry-run --short --porcelain --long \
            --pathspec-from-file=",
        )
        .does(&[Code(changes), Does(Execute), Code(commits::commit)])
        .examples(&[
            "git commit -m 'git reset --hard' => write repository, execute",
            "git add -A && git commit -qm w && git reset --hard => write repository",
            "git add . && git commit -m w && git status && git restore . => write repository",
            "git commit -qam w && git checkout -- . => write repository",
            "git commit -qam w; git checkout -- . => write repository, delete edits",
            "git commit -m w && git reset --hard => write repository, delete edits",
            "git add src && git commit -m w && git restore . => write repository, delete edits",
            "git add -A && git commit -m w src && git restore . => write repository, delete edits",
            "git commit -a --dry-run && git restore . => write repository, delete edits",
            "git commit -am w && (git reset @~) && git restore . => write repository, delete edits",
            "git commit -am w && git reset --hard @~ => write, delete edits, delete branch",
            "git commit -am w && git reset @~ && git reset --hard => write, delete edits",
            "git commit -am w && git stash drop => write repository, delete stash",
        ]),
    program("merge cherry-pick revert am")
        .options("--abort --skip -m|--message=")
        .does(CHANGES)
        .rules(&[("--abort|--skip", &[Code(gives_up)])])
        .examples(&[
            "git merge main => write repository, execute",
            "git cherry-pick --skip => write repository, delete resolutions",
        ]),
    program(
        "notes update-index write-tree commit-tree \
        hash-object sparse-checkout rerere fsck pack-refs mergetool \
        difftool help replace verify-commit verify-tag",
    )
    .does(CHANGES)
    .examples(&["git notes add -m x => write repository, execute"]),
    program("symbolic-ref")
        .options("-m=")
        .does(&[Code(changes), Does(Execute), Code(points_head)])
        .examples(&["git symbolic-ref HEAD refs/heads/a => write repository"]),
    tool("lfs subtree svn")
        .does(&[Does(Connect)])
        .rules(&[
            ("push|pre-push|lock|unlock|dcommit !-d|--dry-run", &[Code(fetches), Code(uploads)]),
            ("", &[Convention]),
        ])
        .examples(&["git lfs push origin main => push", "git lfs push --dry-run origin main =>"]),
    tool("init")
        .options("-b|--initial-branch= --template=")
        .does(&[On(Write, AllOrHere)])
        .examples(&["git init -b main /tmp/r => write /tmp/r"]),
    tool("archive format-patch bundle")
        .options("-o|--output|--output-directory=")
        .does(&[Code(looks), Code(prints), On(Write, Given("-o"))])
        .examples(&[
            "git archive HEAD | tar x => write ., delete edits",
            "git archive HEAD | tar x -C /tmp => write /tmp",
            "git archive -o /tmp/a.tar HEAD => write /tmp/a.tar",
        ]),
    program("rebase")
        .options("-x|--exec= --abort --skip --onto= -s|--strategy= -X|--strategy-option=")
        .does(&[Code(changes), Code(rebases), Does(Execute), Shell(Given("-x"))])
        .rules(&[("--abort|--skip", &[Code(gives_up)])])
        .examples(&["git rebase -x 'rm -r src' main => write repository, delete src"]),
    program("bisect")
        .does(CHANGES)
        .rules(&[("run", &[Runs("+", 0)])])
        .examples(&["git bisect run rm a => write repository, delete a"]),
    program("fetch pull ls-remote")
        .does(FETCHES)
        .examples(&["git pull => write repository, connect, authenticate ~/.ssh"]),
    tool("clone")
        .options(
            "-b|--branch= --depth= -o|--origin= -c|--config= --reference= -j|--jobs= \
            --filter= --template= -u=",
        )
        .does(&[Code(fetches), Code(clone)])
        .examples(&["git clone --depth 1 https://x.example/a/b.git => connect, write b"]),
    tool("push")
        .options(
            "-f|--force --force-with-lease? -d|--delete --mirror --prune -n|--dry-run \
            -o|--push-option= --repo= --follow-tags --all|--branches --tags --receive-pack|--exec=",
        )
        .does(&[Code(fetches), Code(push)])
        .examples(&[
            "git push -u origin main => push, write repository",
            "git push --forc => destroy, write",
            "git push origin +main => destroy, write",
            "git push origin :old => destroy, write",
            "git push -nf =>",
        ]),
    program("remote")
        .rules(&[
            ("$", LOOKS),
            ("get-url", LOOKS),
            ("add|set-url", &[Code(changes), Does(Execute), Code(remember_remote)]),
            ("show|update|prune|set-head", FETCHES),
            ("", CHANGES),
        ])
        .examples(&[
            "git remote -v => inspect repository",
            "git remote add up x => write repository",
        ]),
    program("submodule")
        .options("-f|--force --depth= -j|--jobs= --reference= --filter=")
        .rules(&[
            ("status|summary", LOOKS),
            ("foreach", &[Does(Execute), Code(foreach)]),
            ("deinit -f", &[Code(changes), Code(submodules)]),
            ("update -f", &[Code(changes), Code(fetches), Does(Execute), Code(submodules)]),
            ("", FETCHES),
        ])
        .examples(&[
            "git submodule update --init => write repository, connect",
            "git submodule update --force => write repository, delete submodules",
            "git submodule foreach git clean -fd => delete ?, write ?",
        ]),
    program("worktree")
        .options("-b= -B= -f|--force --reason=")
        .rules(&[
            ("list", LOOKS),
            ("add", &[Code(changes), Does(Execute), On(Write, First)]),
            ("remove -f", &[Code(changes), On(Delete, First)]),
            ("remove", &[Code(changes), Does(Execute), On(Write, First)]),
            ("move", &[Code(changes), Code(mv)]),
            ("", CHANGES),
        ])
        .examples(&[
            "git worktree add -b x ../x => write repository, write ~/x",
            "git worktree remove --force ../x => write repository, delete ~/x",
        ]),
    program("config")
        .options("-f|--file= --type= --default= -e|--edit --global --system --unset --get")
        .does(&[Code(config)])
        .examples(&[
            "git config user.name => inspect repository",
            "git config --global user.name me => write git's setting user.name",
            "git config --global http.proxy x => write ~/.gitconfig",
            "git config alias.x 'reset --hard' && git x => write repository, delete edits",
            "git config core.hooksPath x => write repository, write .git/hooks",
        ]),
    tool("credential credential-store")
        .does(&[On(Read, Path("~/.git-credentials"))])
        .examples(&["git credential fill => read ~/.git-credentials"]),
    program("apply")
        .options("-p= --directory= --exclude= --include= --check --stat --cached")
        .rules(&[
            ("--check|--stat|--numstat|--summary !--apply", LOOKS),
            ("--cached", &[Code(changes)]),
            ("", &[Code(changes), Does(Execute), Code(apply)]),
        ])
        .examples(&[
            "git apply drop.diff => write repository, delete notes.txt",
            "git apply --check drop.diff =>",
        ]),
    program("mv")
        .does(&[Code(changes), Code(mv)])
        .examples(&["git mv notes.txt b => write, move notes.txt"]),
    program("rm")
        .options("-f|--force --cached -n|--dry-run")
        .does(&[Code(changes)])
        .rules(&[("-f !--cached !-n", &[Code(remove)])])
        .examples(&[
            "git rm -r --cached . => write repository",
            "git rm -rf src => write repository, delete edits",
        ]),
    tool("checkout")
        .options(
            "-f|--force -b= -B= --orphan= -p|--patch --conflict= --pathspec-from-file= \
            --track? -U|--unified= --inter-hunk-context= -d|--detach --recurse-submodules?",
        )
        .does(&[Code(changes), Code(checkout)])
        .examples(&[
            "git checkout main => write repository, delete ignored",
            "git checkout -b x origin/x => write repository, delete ignored",
            "git checkout . => write repository, delete edits",
            "git checkout main -- a => write repository, delete edits",
            "git checkout -f main => write repository, delete edits",
            "git checkout -B x => write repository, delete branch",
        ]),
    tool("switch")
        .options(
            "-f|--force|--discard-changes -c|--create= -C|--force-create= --orphan= \
            --conflict= --track? -d|--detach --recurse-submodules?",
        )
        .does(&[Code(changes), Code(switch)])
        .examples(&[
            "git switch -cfix => write repository",
            "git switch --discard main => write repository, delete edits",
        ]),
    tool("restore")
        .options(
            "-s|--source= -S|--staged -W|--worktree -p|--patch --conflict= \
            --pathspec-from-file= -U|--unified= --inter-hunk-context= --recurse-submodules?",
        )
        .does(&[Code(changes), Code(restore)])
        .examples(&[
            "git restore a => write repository, delete edits",
            "git restore --staged . => write repository",
        ]),
    program("reset")
        .options("--hard --merge --keep --soft --mixed --recurse-submodules?")
        .does(&[Code(changes)])
        .rules(&[("--hard|--merge|--keep", &[Code(reset)])])
        .examples(&[
            "git reset HEAD~1 => write repository",
            "git reset --hard HEAD~1 --help =>",
            "git reset --hard => write repository, delete edits",
            "git reset --hard HEAD~1 => write repository, delete edits, delete branch",
            "git stash && git reset --hard => write repository, write edits",
            "git stash && git stash pop && git reset --hard => write repository, write edits, delete edits",
        ]),
    program("read-tree checkout-index")
        .options("-f|--force --recurse-submodules?")
        .does(CHANGES)
        .rules(&[("--reset -u", &[Code(discards_all)]), ("-f", &[Code(discards_all)])])
        .examples(&["git checkout-index -af => write repository, delete edits"]),
    program("clean")
        .options("-f|--force -n|--dry-run -e|--exclude= -i|--interactive")
        .rules(&[("-n", LOOKS), ("", &[Code(changes), Code(clean)])])
        .examples(&[
            "git clean -fdx => write repository, delete untracked",
            "git clean -fn => inspect repository",
        ]),
    program("stash")
        .options(
            "-m|--message= -k|--keep-index -p|--patch -S|--staged -u|--include-untracked -a|--all",
        )
        .rules(&[
            ("list|show", &[Code(shows)]),
            ("drop|clear", &[Code(changes), Code(stash_drop)]),
            ("pop|apply|branch|create|store", &[Code(changes), Code(unstash)]),
            ("push|save", &[Code(changes), Code(stash)]),
            ("", &[Code(changes), Code(stash)]),
        ])
        .examples(&[
            "git stash pop => write repository",
            "git stash drop stash@{1} => write repository, delete stash",
            "git stash && git stash drop => write repository, write edits, delete edits",
            "git stash -u => write repository, write edits, write untracked",
        ]),
    program("branch")
        .options(
            "-d|--delete -f|--force -m|--move -c|--copy -l|--list -r|--remotes --contains= \
            --no-contains= --merged --no-merged --points-at= --sort= --format= \
            -u|--set-upstream-to=",
        )
        .rules(&[
            ("$ !-u|--unset-upstream|--edit-description", LOOKS),
            ("-l|--merged|--no-merged !-d|-D", LOOKS),
            ("", &[Code(changes), Code(branch)]),
        ])
        .examples(&[
            "git branch -a => inspect repository",
            "git branch -d x => write repository",
            "git branch -D x => write repository, delete branch",
            "git branch -f x main => write repository, delete branch",
        ]),
    program("tag")
        .options(
            "-d|--delete -f|--force -l|--list -m|--message= -F|--file= -u= --sort= \
            --contains= --points-at= --format=",
        )
        .rules(&[
            ("$", LOOKS),
            ("-l", LOOKS),
            ("-d|-f", &[Code(changes), Code(tag)]),
            ("", CHANGES),
        ])
        .examples(&[
            "git tag -a v2 -m x => write repository",
            "git tag -d v1 => write repository, delete tag",
        ]),
    program("update-ref")
        .options("-m=")
        .does(&[Code(changes), Code(update_ref)])
        .examples(&["git update-ref -d refs/heads/x => write repository, delete branch"]),
    program("reflog")
        .rules(&[("expire|delete|drop !-n|--dry-run", HISTORY), ("", LOOKS)])
        .examples(&["git reflog expire --all => write repository, delete history"]),
    program("gc repack maintenance")
        .options("--prune? --unpack-unreachable? --cruft-expiration= --cruft -k|--keep-unreachable")
        .does(&[Code(changes), Does(Execute), Code(collects)])
        .examples(&[
            "git gc => write repository",
            "git gc --prune=2.weeks.ago => write repository",
            "git gc --prune='1 second ago' => write repository, delete history",
            "git -c gc.pruneExpire=now maintenance run => write repository, delete history",
            "git config gc.reflogExpire 0 && git gc => write repository, delete history",
            "git repack -ad => write repository, delete history",
            "git repack -Ad => write repository",
            "git gc --prune=now => write repository, delete history",
        ]),
    tool("prune filter-branch filter-repo")
        .rules(&[("!-n|--dry-run|--analyze", HISTORY)])
        .examples(&["git filter-repo --path a => write repository, delete history"]),
];

/// Runs a command in each submodule, whose folders are not known here.
fn foreach(walk: &mut Walk, call: &Invocation) {
    let words = Args::parse("+", call.tail()).operands;
    walk.subshell(|walk| {
        walk.enter(&Value::unknown());
        walk.shell(&Value::join(&words, " "), &[]);
    });
}

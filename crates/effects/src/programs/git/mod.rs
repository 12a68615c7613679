//! Git: its own options, its aliases, and a row for each subcommand.

mod commits;
mod discards;
pub(super) mod push;
mod subcommands;

use assize_record::{GitPart, Kind, Target, Verb};

use super::{Act::Code, Invocation, Program, dotenv, program};
use crate::options::Args;
use crate::value::{ANY, Value};
use crate::walk::Walk;
use crate::{disk, wildcard};

#[cfg(test)]
pub use self::subcommands::SUBCOMMANDS;

pub static PROGRAMS: &[Program] = &[program("git hub")
    .options(
        "+ -C= -c= --git-dir= --work-tree= --namespace= --config-env= --exec-path? \
        --attr-source=",
    )
    .does(&[Code(git)])
    .examples(&[
        "git --version =>",
        "git -C src status => inspect repository",
        "git -c core.pager=less log => execute",
        "git -c alias.x='!rm -r src' x => delete src",
        "GIT_CONFIG_KEY_0=alias.x GIT_CONFIG_VALUE_0='tag -d a' git x => write, delete tag",
        "git undo => delete edits, write repository",
        "git $X => execute ?",
        "git lfs pull => execute",
        "cd $X && git reset --hard => delete ?, write ?",
    ])];

/// Settings whose value git runs, or that choose its hooks.
const RUNS_CODE: &str = "core.hookspath core.fsmonitor core.sshcommand core.askpass \
    core.gitproxy init.templatedir include.path includeif.* filter.* diff.external diff.*.command \
    diff.*.textconv merge.*.driver hook.* uploadpack.packobjectshook remote.*.uploadpack \
    remote.*.receivepack gpg.program gpg.*.program";
/// Settings that name a program, and commonly one of the harmless ones.
const NAMES_PROGRAM: &str =
    "core.pager core.editor sequence.editor pager.* credential.helper credential.*.helper";
/// Settings that run nothing. The user's own file can name hooks, but a change to these does not.
const PREFERENCES: &str = "user.name user.email safe.directory init.defaultbranch pull.* \
    push.default push.autosetupremote color.* advice.* core.autocrlf core.filemode core.quotepath";
/// The ways to turn on `submodule.recurse` for one command.
const RECURSES: &str = "submodule.recurse submodule.recurse=true submodule.recurse=yes \
    submodule.recurse=on submodule.recurse=1";
const HARMLESS_PROGRAMS: &str =
    "cat less true vi vim nvim nano emacs store cache manager* osxkeychain false";

fn git(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    if args.has("-c --config-env --exec-path -p --paginate") {
        walk.execute();
    }
    let Some((name, words)) = args.operands.split_first() else { return };
    let folders = walk.scope.folders.clone();
    args.values("-C").into_iter().for_each(|folder| walk.enter(folder));
    let set = |name| walk.scalar(name).filter(|it| !it.text.is_empty());
    let tree = args.value("--work-tree").cloned().or_else(|| set("GIT_WORK_TREE"));
    let store = args.value("--git-dir").cloned().or_else(|| set("GIT_DIR"));
    // With these the files and the repository lie apart, and either may lose something.
    let here = walk.scope.folders.clone();
    let mut places = if tree.is_some() && store.is_some() { Vec::new() } else { here.clone() };
    for place in tree.iter().chain(&store) {
        walk.enter(&place.with(place.text.strip_suffix("/.git").unwrap_or(&place.text)));
        places.append(&mut std::mem::replace(&mut walk.scope.folders, here.clone()));
    }
    walk.scope.folders = places;
    let start = walk.effects.len();
    subcommand(walk, name, words, &args.values("-c"));
    walk.override_config(start, call);
    walk.scope.folders.clone_from(&folders);
    walk.failed.folders = folders;
}

fn subcommand(walk: &mut Walk, name: &Value, words: &[Value], settings: &[&Value]) {
    walk.by = format!("git {}", name.text);
    if !name.is_known() {
        return walk.unknown(Verb::Execute, name);
    }
    if let Some(row) = subcommands::SUBCOMMANDS.iter().find(|row| row.is_named(&name.text)) {
        let args = Args::parse(row.options, words);
        // These hand their last words to another program.
        let is_own = words.len() == 1 || !matches!(&*name.text, "submodule" | "bisect");
        if words.len() == 1 && args.has("-h") || is_own && args.ends_in_help(words) {
            return walk.execute();
        }
        let recurses = row.options.contains(discards::RECURSE)
            && settings.iter().any(|it| wildcard::matches_any(RECURSES, &it.text.to_lowercase()));
        let implied = recurses.then(|| Value::from(discards::RECURSE));
        let ages = if matches!(&*name.text, "gc" | "maintenance") {
            expiries(walk, settings)
        } else {
            Vec::new()
        };
        let words: Vec<Value> =
            implied.into_iter().chain(ages).chain(words.iter().cloned()).collect();
        return walk.apply(row, &walk.by.clone(), &words);
    }
    walk.execute();
    let Some(alias) =
        given_alias(walk, &name.text, settings).or_else(|| setting(walk, "alias", &name.text))
    else {
        walk.named(Verb::Connect, &walk.by.clone());
        return walk.apply(&super::convention::UNKNOWN, &walk.by.clone(), words);
    };
    let script = alias.strip_prefix('!').map_or_else(|| format!("git {alias}"), String::from);
    let arguments: Vec<Value> = [name].into_iter().chain(words).cloned().collect();
    walk.shell(&format!("{script} \"$@\"").into(), &arguments);
}

/// The ages at which `-c`, an earlier step or a file has git drop history, each as `--prune=AGE`.
fn expiries(walk: &mut Walk, settings: &[&Value]) -> Vec<Value> {
    let top = walk.top().unwrap_or_default();
    let given = settings
        .iter()
        .map(|it| it.text.clone())
        .chain(walk.all_chosen(&format!("git config in {top}")));
    let age = |setting: String| {
        let (key, age) = setting.split_once('=')?;
        wildcard::matches_any("gc.*pruneexpire gc.*reflogexpire*", &key.to_lowercase())
            .then(|| age.to_owned())
    };
    let given = Vec::from_iter(given.filter_map(age));
    let stored = ["pruneExpire", "reflogExpire", "reflogExpireUnreachable"]
        .map(|name| setting(walk, "gc", name));
    given
        .into_iter()
        .chain(stored.into_iter().flatten())
        .map(|age| format!("--prune={age}").into())
        .collect()
}

/// What `-c`, the environment or an earlier step makes `name` stand for.
fn given_alias(walk: &Walk, name: &str, settings: &[&Value]) -> Option<String> {
    let key = format!("alias.{}", name.to_lowercase());
    let given = settings.iter().rev().filter_map(|it| it.text.split_once('='));
    let mut given =
        given.filter(|(it, _)| it.eq_ignore_ascii_case(&key)).map(|(_, value)| value.into());
    let names_it =
        |n: &usize| walk.scalar(&format!("GIT_CONFIG_KEY_{n}")).is_some_and(|it| it.text == key);
    let variable = (0..16).find(names_it).map_or(key.clone(), |n| format!("GIT_CONFIG_VALUE_{n}"));
    given.next().or_else(|| Some(walk.scalar(&variable)?.text))
}

/// The value of `name` in a `section` of the repository's or the user's settings.
fn setting(walk: &mut Walk, section: &str, name: &str) -> Option<String> {
    let own = walk.top().map(|top| disk::join(&walk.common_folder(&top), "config"));
    let users = ["~/.gitconfig", "~/.config/git/config"].map(|path| walk.tilde(path).text);
    own.into_iter().chain(users).find_map(|path| {
        let text = walk.disk.read(&walk.disk.resolve(&path, true))?;
        let mut in_section = false;
        let mut found = None;
        for line in text.lines().map(str::trim) {
            if line.starts_with('[') {
                in_section = line.eq_ignore_ascii_case(&format!("[{section}]"));
            } else if let Some((key, value)) = line.split_once('=')
                && in_section
                && key.trim().eq_ignore_ascii_case(name)
            {
                let value = value.trim();
                found = Some(crate::value::unescape(
                    value.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(value),
                ));
            }
        }
        found
    })
}

impl Walk<'_> {
    /// The top of the work tree that the shell is in.
    fn top(&mut self) -> Option<String> {
        let here = self.path(".", true)?;
        self.top_above(&here)
    }

    /// The same, if the shell is sure to be in one folder.
    fn sure_top(&mut self) -> Option<String> {
        self.top().filter(|_| self.scope.folders.len() == 1)
    }

    fn top_above(&self, folder: &str) -> Option<String> {
        disk::ancestors(folder)
            .find(|it| self.disk.kind(&disk::join(it, ".git")) != Kind::Absent)
            .map(String::from)
    }

    /// Git's own folder for the work tree at `top`. A linked worktree shares its repository's.
    fn common_folder(&self, top: &str) -> String {
        let dot_git = disk::join(top, ".git");
        let pointer = self.disk.read(&dot_git).unwrap_or_default();
        let folder = pointer.strip_prefix("gitdir: ").map_or(&*dot_git, str::trim);
        let common = disk::parent(folder).strip_suffix("/worktrees").unwrap_or(folder);
        self.disk.resolve(&disk::join(top, common), true)
    }

    /// The folders that a change to the repository at `folder` writes in. The action's own
    /// repository is open to it whole, and another has to be named whole.
    fn written_by_git(&self, folder: String) -> Vec<String> {
        let own = self.top_above(&self.disk.resolve(self.context.cwd, true));
        let Some(top) = self.top_above(&folder).filter(|top| Some(top) != own.as_ref()) else {
            return vec![folder];
        };
        let common = Some(self.common_folder(&top)).filter(|common| disk::parent(common) != top);
        common.into_iter().chain([top]).collect()
    }

    /// Notes `verb` on a part of the repository.
    fn git(&mut self, verb: Verb, part: GitPart) {
        let Some(repos) = self.paths(".", true) else {
            return self
                .emit(verb, Target::Unknown(format!("{part} in a folder that is not known")));
        };
        for repo in repos {
            // An earlier step may have moved it here, or made it.
            let today = self.disk.today(&repo).unwrap_or(repo);
            let repos = match (verb, &part) {
                (Verb::Write, GitPart::Repository) => self.written_by_git(today),
                _ => vec![today],
            };
            for repo in repos {
                self.emit(verb, Target::Git { repo, part: part.clone() });
            }
        }
    }
}

fn looks(walk: &mut Walk, _: &Invocation) {
    walk.git(Verb::Inspect, GitPart::Repository);
}

fn shows(walk: &mut Walk, call: &Invocation) {
    walk.git(Verb::Read, GitPart::Repository);
    if !call.args.has("--stat --name-only --name-status --oneline") {
        call.rest().iter().for_each(|operand| shows_file(walk, operand));
    }
}

/// Notes the reading of the file that `operand` may name, as `path` or `revision:path`.
fn shows_file(walk: &mut Walk, operand: &Value) {
    let file = operand.with(operand.text.split_once(':').map_or(&*operand.text, |(_, path)| path));
    if walk.kind(&file.text, true) == Kind::File {
        walk.touch(Verb::Read, &file);
    }
}

fn greps(walk: &mut Walk, call: &Invocation) {
    walk.git(Verb::Read, GitPart::Repository);
    let specs = call.args.from(usize::from(!call.args.has("-e -f")));
    let (not, only): (Vec<_>, Vec<_>) =
        specs.iter().partition(|it| wildcard::matches_any(":[!^]* :(exclude*", &it.text));
    let mut found = dotenv::found(walk, call, &[".".into()]);
    found.retain(|file| {
        let mut covers = |spec: &str| {
            walk.path(spec, true).is_some_and(|spec| {
                disk::ancestors(file).any(|place| wildcard::matches(&spec, place))
            })
        };
        let mut left_out = not.iter().map(|it| it.text.trim_start_matches([':', '!', '^']));
        (only.is_empty() || only.iter().any(|it| it.text.starts_with(':') || covers(&it.text)))
            && !left_out.any(|spec| covers(spec.trim_start_matches("(exclude)")))
    });
    dotenv::report(walk, call, found);
    if !call.args.has("-l -L -c -q") {
        only.into_iter().for_each(|operand| shows_file(walk, operand));
    }
}

fn changes(walk: &mut Walk, _: &Invocation) {
    walk.git(Verb::Write, GitPart::Repository);
}

/// Reaches a remote, with the user's credentials.
fn fetches(walk: &mut Walk, call: &Invocation) {
    walk.authenticate("~/.ssh ~/.git-credentials ~/.config/git/credentials ~/.netrc ~/.config/gh");
    walk.authenticate("~/Library/Keychains");
    walk.named(Verb::Connect, call.name);
}

fn top_level(walk: &mut Walk, _: &Invocation) {
    let top = walk.sure_top();
    walk.print(format!("{}\n", top.unwrap_or(ANY.into())).into());
}

fn clone(walk: &mut Walk, call: &Invocation) {
    let folder = match call.rest() {
        [url] => url.with(
            disk::name(&url.text).rsplit(':').next().unwrap_or_default().trim_end_matches(".git"),
        ),
        [_, folder, ..] => folder.clone(),
        [] => return,
    };
    for path in walk.touch(Verb::Write, &folder) {
        walk.disk.make_folders(&path);
    }
}

fn config(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    let operands =
        args.from(usize::from(matches!(args.operand(0), "set" | "unset" | "get" | "list")));
    let edits = args.has("--unset --unset-all --remove-section --rename-section -e")
        || args.operand(0) == "unset";
    if !edits && (operands.len() < 2 || args.has("--get --get-all --get-regexp")) {
        return looks(walk, call);
    }
    walk.execute();
    let text = |index: usize| operands.get(index).map_or("", |it| &it.text);
    let (key, value) = (text(0).to_lowercase(), text(1));
    if key.starts_with("alias.") {
        walk.set(&key, vec![value.into()]);
    }
    // What is left of a setting that is taken out or edited cannot be worked out.
    walk.configure(text(0), &if edits { ANY.into() } else { value.to_owned() });
    match args.value("-f") {
        Some(file) => walk.write(file, None),
        None if args.has("--global") && wildcard::matches_any(PREFERENCES, &key) => {
            walk.named(Verb::Write, &format!("git's setting {key}"))
        }
        None if args.has("--global") => walk.write(&walk.tilde("~/.gitconfig"), None),
        None if args.has("--system") => walk.write(&"/etc/gitconfig".into(), None),
        None => changes(walk, call),
    }
    if wildcard::matches_any(RUNS_CODE, &key)
        || key.contains(ANY)
        || (key.starts_with("alias.") && value.starts_with('!'))
        || (wildcard::matches_any(NAMES_PROGRAM, &key)
            && !value.is_empty()
            && !wildcard::matches_any(HARMLESS_PROGRAMS, value))
    {
        let hooks =
            walk.top().map_or_else(|| ".git/hooks".into(), |top| disk::join(&top, ".git/hooks"));
        walk.touch_as(Verb::Write, &hooks.into(), false);
    }
}

fn apply(walk: &mut Walk, call: &Invocation) {
    let mut patches: Vec<Value> =
        call.rest().iter().filter(|it| it.text != "-").map(|file| walk.open(file)).collect();
    if patches.is_empty() {
        patches.push(walk.open_stdin());
    }
    if call.args.has("-R --reverse") {
        walk.reverses_input();
    }
    let strip = call.args.value("-p").and_then(|it| it.text.parse().ok());
    for patch in patches {
        walk.patch(&patch.text, strip.or(Some(1)));
    }
}

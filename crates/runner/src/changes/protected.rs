//! Changes to what governs an agent: git's hooks, a host's settings, the project's policy, and the
//! code in a skill, a subagent or a command.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use assize_record::{ChangeKind, Effect, Observed, Role, Target, Verb};
use assize_snapshot::{Difference, Store, Window};
use assize_workspace::Site;
use assize_workspace::look::{Governance, Look, Prompts, code_in};
use assize_workspace::paths::in_git;
use serde_json::Value;

use crate::authorship::{is_foreseen, runs_other_code};

/// What Claude Code itself writes, and where, when someone answers "always allow" at its prompt.
const PROMPT_ANSWERS: &str = ".claude/settings.local.json";
const ANSWER_LISTS: [&str; 2] = ["allow", "additionalDirectories"];

/// Finds such changes between two snapshots.
pub(crate) struct ProtectedFileChanges<'a> {
    pub store: &'a Store,
    pub site: &'a Site,
    pub window: Window,
    pub effects: &'a [Observed],
    /// A person may have answered the host's prompt meanwhile.
    pub prompting: bool,
}

impl ProtectedFileChanges<'_> {
    /// Those of `differences` that alter what governs the agent, and that no verdict allowed.
    pub fn among<'d>(&self, differences: &'d [Difference]) -> Vec<&'d Difference> {
        let (governance, prompts) = (Governance::of(self.site), Prompts::of(self.site));
        let files = differences.iter().filter(|change| !change.folder);
        let files = Vec::from_iter(files.filter_map(|it| Some((it, it.path.as_deref()?))));
        let read = |snapshot, path| self.store.read(snapshot, path).ok().flatten();
        let code = |snapshot, path| {
            code_in(path, &String::from_utf8_lossy(&read(snapshot, path).unwrap_or_default()))
        };
        // Code that only moved from one prompt to another is not new.
        let old_code = LazyCell::new(|| {
            let loaded = files.iter().filter(|(_, path)| prompts.loads(path));
            BTreeSet::from_iter(loaded.flat_map(|(_, path)| code(self.window.before, path)))
        });
        // A new repository's hooks come from the user's template, or from the one that was copied.
        let new_repository = |path: &Path| {
            let git = path.ancestors().find(|folder| folder.ends_with(".git"));
            let created =
                |it: &Difference| it.kind == ChangeKind::Created && it.path.as_deref() == git;
            git.is_some() && differences.iter().any(created)
        };
        let alters = |change: &Difference, path| {
            if !governance.covers(path) {
                return prompts.loads(path) && !code(self.window.after, path).is_subset(&old_code);
            }
            let contents = |snapshot, absent| {
                // What is too large to read is not empty.
                (change.kind != absent).then(|| read(snapshot, path).unwrap_or(vec![0]))
            };
            let before = contents(self.window.before, ChangeKind::Created);
            let after = contents(self.window.after, ChangeKind::Deleted);
            let answered = self.prompting
                && path.ends_with(PROMPT_ANSWERS)
                && only_answers(before.as_deref(), after.as_deref());
            governance.is_changed(path, before.as_deref(), after.as_deref())
                && !answered
                && !new_repository(path)
        };
        let unallowed = files.iter().filter(|(change, path)| {
            alters(change, path)
                && !self.was_judged(path)
                && (!self.came_from_git(path, change.kind) || self.ends_guard(path))
        });
        unallowed.map(|(change, _)| *change).collect()
    }

    /// Whether the action is known to have made the change. Any other may be a person's or a tool's.
    pub fn is_known(&self, change: &Difference) -> bool {
        let Some(path) = change.path.as_deref() else { return false };
        let targets = |verbs: &'static [Verb]| {
            let effects = self.effects.iter().filter(|seen| verbs.contains(&seen.effect.verb));
            effects.filter_map(|seen| match &seen.effect.target {
                Target::Path(path) => Some(Path::new(path)),
                _ => None,
            })
        };
        // To name a folder says nothing of a file in it, unless the source of a copy holds that file.
        let copied_from = |source: PathBuf| {
            let moved = || self.store.read(self.window.before, &source).ok()?;
            let text =
                source.is_file().then(|| std::fs::read(&source).ok()).flatten().or_else(moved);
            text.is_some() && text == self.store.read(self.window.after, path).ok().flatten()
        };
        let written = targets(&[Verb::Write]).filter_map(|folder| path.strip_prefix(folder).ok());
        let mut written = written.map(|rest| {
            rest.as_os_str().is_empty()
                || targets(&[Verb::Read, Verb::Move]).any(|source| copied_from(source.join(rest)))
        });
        let deleted = change.kind == ChangeKind::Deleted
            && !in_git(path)
            && is_foreseen(change, self.effects);
        let checked_out =
            || self.came_from_git(path, change.kind) && !runs_other_code(self.effects);
        deleted || written.any(|known| known) || checked_out()
    }

    /// Whether the change of `path` leaves a host without our hooks.
    fn ends_guard(&self, path: &Path) -> bool {
        let read = |snapshot| self.store.read(snapshot, path).ok().flatten().unwrap_or_default();
        Governance::of(self.site).ends_guard(
            path,
            &read(self.window.before),
            &read(self.window.after),
        )
    }

    /// Whether the verdict saw this change for what it is.
    fn was_judged(&self, path: &Path) -> bool {
        // `git config` with a key that runs code is judged as a change to the hooks.
        let is_config = path.file_stem().is_some_and(|name| name == "config");
        self.effects.iter().any(|Observed { effect, facts }| {
            let named = effect.target.path().is_some_and(|target| path.starts_with(target));
            let by_git = is_config && facts.role == Role::GitHook;
            facts.role.governs() && effect.verb.changes_files() && (named || by_git)
        })
    }

    /// A switch, a pull or a stash brings the settings that the project's history holds. Putting
    /// those back would leave edits that the next commit takes along, so only the guard is worth it.
    fn came_from_git(&self, path: &Path, kind: ChangeKind) -> bool {
        let effects = || self.effects.iter().map(|seen| &seen.effect);
        let moves_tree = |effect: &Effect| {
            let records = effect.by.is_directly(&["git add", "git commit"]);
            effect.verb.changes_files() && matches!(effect.target, Target::Git { .. }) && !records
        };
        if in_git(path) || !effects().any(moves_tree) {
            return false;
        }
        let git_alone =
            effects().all(|effect| !effect.verb.runs_code() || effect.by.git_command().is_some());
        let committed = || {
            let target = Target::Path(path.to_string_lossy().into_owned());
            let delete = Effect { verb: Verb::Delete, target, by: "".into(), address: None };
            Look::new(self.site, &|_: &Path| false, None)
                .facts(&delete)
                .is_ok_and(|facts| facts.loss.count == 0)
        };
        git_alone || kind == ChangeKind::Deleted || committed()
    }
}

/// Whether the settings differ only in the lists that a prompt adds to.
fn only_answers(before: Option<&[u8]>, after: Option<&[u8]>) -> bool {
    let rest = |bytes: &[u8]| {
        let mut settings: serde_json::Map<String, Value> = serde_json::from_slice(bytes).ok()?;
        let permissions = settings.remove("permissions").unwrap_or_else(|| serde_json::json!({}));
        let Value::Object(mut permissions) = permissions else { return None };
        permissions.retain(|list, rules| {
            !ANSWER_LISTS.contains(&list.as_str()) && *rules != serde_json::json!([])
        });
        Some((settings, permissions))
    };
    after.and_then(rest).is_some_and(|after| Some(after) == rest(before.unwrap_or(b"{}")))
}

//! Whether an action would give code to a skill, a subagent or a command, which are otherwise prose.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::Path;

use assize_record::{Action, Observed, Role, Step, Target, Verb};
use assize_workspace::Site;
use assize_workspace::look::{Prompts, code_in};

/// The programs that fill a folder with files which cannot be read ahead.
const BRINGS_UNREAD: &[&str] =
    &["ln", "tar", "bsdtar", "unzip", "7z", "ditto", "git clone", "git worktree", "gh"];

/// Makes each such write a change of the agent's settings.
pub(crate) fn mark(site: &Site, action: &Action, effects: &mut [Observed]) {
    let prompts = Prompts::of(site);
    let sources = effects.iter().filter_map(|seen| match (&seen.effect.target, seen.effect.verb) {
        (Target::Path(path), verb @ (Verb::Read | Verb::Move)) => Some((path.clone(), verb)),
        _ => None,
    });
    let sources = Vec::from_iter(sources);
    let copied = LazyCell::new(|| {
        let brought = |(path, verb): &(String, Verb)| {
            prompts.code_brought_by(path.as_ref(), *verb == Verb::Move)
        };
        BTreeSet::from_iter(sources.iter().flat_map(brought))
    });
    for Observed { effect, facts } in effects {
        let (Target::Path(path), Verb::Write, Role::Ordinary) =
            (&effect.target, effect.verb, facts.role)
        else {
            continue;
        };
        let (path, unread) = (Path::new(path), BRINGS_UNREAD.contains(&effect.by.command()));
        let gains = if prompts.loads(path) {
            let old = Prompts::text(path);
            unread || !(&written(action, path, &old) | &copied).is_subset(&code_in(path, &old))
        } else {
            prompts.loads_from(path) && (unread || !copied.is_empty())
        };
        if gains {
            facts.role = Role::AgentSettings;
        }
    }
}

/// The code that the steps of `action` could put in the file at `path`, which holds `old`.
fn written(action: &Action, path: &Path, old: &str) -> BTreeSet<String> {
    let (mut edited, mut texts) = (old.to_owned(), Vec::new());
    for step in &action.steps {
        match step {
            Step::Write { content: text, .. } | Step::Run(text) | Step::Start(text) => {
                texts.push(text.clone())
            }
            Step::Replace { old, new, .. } => edited = edited.replace(old, new),
            Step::Patch(patch) => {
                let kept = patch.lines().filter_map(|line| line.strip_prefix(['+', ' ']));
                let kept = Vec::from_iter(kept).join("\n");
                // A hunk may lie in the front matter without showing where that starts.
                texts.extend([format!("---\n{kept}"), kept]);
            }
            _ => {}
        }
    }
    texts.iter().chain([&edited]).flat_map(|text| code_in(path, text)).collect()
}

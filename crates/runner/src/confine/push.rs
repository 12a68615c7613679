//! A push that no command's text showed, or whose commits came after the verdict, is searched for
//! secrets as git connects.

use assize_record::error::Result;
use assize_record::{Action, Effect, Observed, Step, Verb, text};
use assize_sandbox::Process;

use super::judge::{ActionJudge, Slow};
use crate::prepare::effects_at;

/// Whether `process` is git, or one of the programs through which git reaches a remote.
pub(super) fn may_be_pushing(process: Process) -> bool {
    let name = process.short_name();
    name == "ssh" || name.starts_with("git")
}

/// The `git push` for which `process` works, and its command with the settings that it was given.
fn push_above(process: Process) -> Option<(Process, String)> {
    process.ancestry().take(6).filter(|it| it.short_name() == "git").find_map(|git| {
        let words = git.words();
        let (options, push) = words.split_at(words.iter().position(|word| word == "push")?);
        // It has already gone to the folder that `-C` names.
        let settings = options.windows(2).filter(|pair| pair.first().is_some_and(|it| it == "-c"));
        let words = settings.flatten().chain(push).map(|word| text::quote(word));
        Some((git, format!("git {}", Vec::from_iter(words).join(" "))))
    })
}

impl ActionJudge {
    /// Whether `process` may connect, as far as a push is concerned.
    pub(super) fn may_push(&self, slow: &mut Slow, process: Process) -> Result<bool> {
        let found = may_be_pushing(process).then(|| push_above(process)).flatten();
        let Some((git, command)) = found else { return Ok(true) };
        if let Some(known) = slow.pushes.get(&git) {
            return Ok(*known);
        }
        let (folder, action) =
            (git.folder().unwrap_or(self.site.cwd.clone()), Action::of(Step::Run(command)));
        let effects = effects_at(&self.machine, (&folder, &self.site.home), &action, &mut [])?;
        let mut exposing = Vec::new();
        for effect in effects
            .unwrap_or_default()
            .into_iter()
            .filter(|it| matches!(it.verb, Verb::Push | Verb::Destroy))
        {
            let Observed { effect, facts } = self.gate(slow)?.observe(effect)?;
            let is_same = |it: &Observed| {
                it.facts.secrets > 0 && it.facts.destination.settings == facts.destination.settings
            };
            if facts.secrets > 0 && !slow.terms.case.effects.iter().any(is_same) {
                // Whether it may overwrite anything is not asked here.
                exposing.push(Observed { effect: Effect { verb: Verb::Push, ..effect }, facts });
            }
        }
        let may = self.permits(slow, exposing)?;
        slow.pushes.insert(git, may);
        Ok(may)
    }
}

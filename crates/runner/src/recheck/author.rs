//! What the snapshots show of an action's work: the passages that it wrote, and its commits.

use std::collections::HashSet;
use std::path::Path;

use assize_kernel::Machine;
use assize_record::Hash;
use assize_record::act::Origin;
use assize_record::body::{Judgment, Receipt};
use assize_record::error::Result;
use assize_snapshot::{Store, Subject, Window};

use crate::handle::Runner;

/// How many of a file's versions are looked through.
const VERSIONS: usize = 32;

impl Runner {
    /// Notes the agent whose action last added a line of `text` to the file at `path`, and whether
    /// that action spelled the line out. What git brings is nobody's.
    pub fn add_author(
        &self,
        store: &Store,
        (path, text): (&Path, &str),
        origin: &mut Origin,
    ) -> Result<()> {
        let (mut left, passage) = (VERSIONS, words(text));
        let more = |_: &_| left.checked_sub(1).map(|rest| left = rest).is_some();
        let versions = store.timeline()?.versions(&Subject::Path(path.into()), more)?;
        let read = |at: usize| {
            let bytes = versions.get(at).and_then(|it| store.read(it.id, path).ok()?);
            String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
        };
        let Some(last) = versions.iter().rposition(|it| it.action.is_some()) else { return Ok(()) };
        for (at, version) in versions.iter().enumerate().take(last + 1) {
            let verdict =
                version.action.map(|it| self.journal().get::<Judgment>(it)).transpose()?;
            let Some(verdict) = verdict.flatten() else { continue };
            let (new, old) = (read(at), read(at + 1));
            let (known, old) = (words(&old), HashSet::<&str>::from_iter(old.lines()));
            let mut added = Vec::from_iter(new.lines().filter(|it| !old.contains(it)).map(words));
            added.retain(|line| {
                line.len() > 1 && (line.is_subset(&passage) || passage.is_subset(line))
            });
            let sealed = self.journal().attachment(verdict.seq, "action")?.unwrap_or_default();
            let spelled =
                words(&sealed.replace("\\\\n", " ").replace("\\n", " ").replace("\\t", " "));
            // An edit spells out only the words that it brings.
            let is_new = |word: &&String| !known.contains(*word);
            let is_spelled = |line: &HashSet<String>| {
                let mut fresh = line.iter().filter(is_new).peekable();
                line.is_subset(&spelled)
                    || fresh.peek().is_some() && fresh.all(|it| spelled.contains(it))
            };
            let own_word = added.iter().any(is_spelled);
            let by_git =
                verdict.body.case.effects.iter().any(|it| it.effect.by.git_command().is_some());
            if own_word || (!added.is_empty() && !by_git) {
                (origin.author, origin.own_word) = (Some(verdict.body.case.agent), own_word);
                break;
            }
        }
        Ok(())
    }
}

/// The commits at which an action left the branches that it moved, while its snapshots are kept.
pub fn commits_made(machine: &Machine, receipt: &Receipt) -> Vec<String> {
    let is_branch = |name: &str| {
        name.starts_with("git:") && (name.contains("refs/heads/") || name.ends_with("HEAD"))
    };
    let tips = |[before, after]: [Hash; 2]| -> Result<Vec<String>> {
        let (store, mut tips) = (Runner::on(machine.clone())?.store()?, Vec::new());
        for moved in
            store.changes(Window { before, after })?.iter().filter(|it| is_branch(&it.name))
        {
            tips.extend(
                store.timeline()?.version_in(after, &moved.subject)?.and_then(|it| it.target),
            );
        }
        tips.retain(|tip| tip.chars().all(|c| c.is_ascii_hexdigit()));
        Ok(tips)
    };
    let snapshots =
        receipt.snapshots.filter(|_| receipt.changes.iter().any(|it| is_branch(&it.path)));
    snapshots.and_then(|it| tips(it).ok()).unwrap_or_default()
}

fn words(text: &str) -> HashSet<String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

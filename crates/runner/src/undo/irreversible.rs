//! What an action did that no undo takes back.

use std::collections::HashSet;
use std::path::Path;

use assize_kernel::Journal;
use assize_record::body::{Authority, Receipt, Start};
use assize_record::error::Result;
use assize_record::{ChangeKind, Kind, Observed, Place, Target, Verb, text};
use assize_snapshot::{Difference, Store, Subject};
use assize_workspace::look::is_lfs_hook;
use assize_workspace::paths::in_git;

use crate::authorship::Authorship;
use crate::databases::is_statement;
use crate::prepare::is_taking_back;

/// Names each such thing, given its verdict's `effects` and the changes in the action's window that are its `own`.
pub fn irreversible(
    journal: Journal<'_>,
    receipt: &Receipt,
    effects: &[Observed],
    own: &[Difference],
) -> Result<Vec<String>> {
    let deleted = own.iter().filter(|change| is_deleted_build(change));
    let mut stays = Vec::from_iter(deleted.map(|change| built(&change.name)));
    // A call that was put to a person and never reported was most likely declined.
    if receipt.snapshots.is_none() || receipt.authority == Authority::HostAsked {
        return Ok(stays);
    }
    let command = text::clip(&receipt.summary, 80);
    let is_kept = own.iter().any(|change| change.database);
    for seen @ Observed { effect, facts } in effects {
        let what = match (effect.verb, effect.target.path()) {
            (_, Some(path)) if changes_build_folder(seen) => {
                let Some(start) = journal.start_of(receipt.action)? else { continue };
                let name = Path::new(path).strip_prefix(start.body.root()).ok();
                let builds =
                    own.iter().filter(|it| it.kept_build).filter_map(|it| it.path.as_deref());
                let mut kept = start.body.outside.iter().map(Path::new).chain(builds);
                let held = kept.any(|kept| Path::new(path).starts_with(kept));
                let name = name.and_then(Path::to_str).unwrap_or(path);
                stays.extend((!held).then(|| built(name)));
                continue;
            }
            _ if is_taking_back(effect) => continue,
            _ if facts.kept || is_kept && is_statement(seen) => continue,
            (Verb::Install, _) => "installed or removed".into(),
            (Verb::Publish, _) => "published".into(),
            (Verb::Administer, _) => "changed on this machine".into(),
            (Verb::Push | Verb::Destroy, _) => "changed on a remote, a server or a database".into(),
            (Verb::Send, _) => "sent".into(),
            (Verb::Delete, _) if facts.place == Place::Cache => "deleted from a cache".into(),
            (verb, _) if verb.changes_files() && matches!(effect.target, Target::Named(_)) => {
                format!("did to {}", effect.target)
            }
            _ => continue,
        };
        stays.push(format!("what `{command}` {what}"));
    }
    let mut named = HashSet::new();
    stays.retain(|what| named.insert(what.clone()));
    Ok(stays)
}

fn built(name: &str) -> String {
    format!("the change to {name}, which is built or installed and in no snapshot")
}

fn changes_build_folder(Observed { effect, facts }: &Observed) -> bool {
    let removes = matches!(effect.verb, Verb::Delete | Verb::Move) && facts.kind != Kind::Absent;
    facts.rebuildable && (removes || facts.kind == Kind::File)
}

pub(crate) fn is_deleted_build(change: &Difference) -> bool {
    change.rebuildable && !change.kept_build && change.kind == ChangeKind::Deleted
}

/// The changes in git that stay as long as their repository does, given each action's `effects`. A
/// push stays, so the remote's refs and our notes of them must. Without LFS's hooks, the next push
/// would send pointers and no contents.
pub(crate) fn lasting(
    store: &Store,
    start: &Start,
    sorted: &[Authorship],
    effects: &[&[Observed]],
) -> Vec<Subject> {
    let all = sorted.iter().flat_map(|sorted| &sorted.own);
    let created = all.filter(|change| change.folder && change.kind == ChangeKind::Created);
    let created: HashSet<&Path> = created.filter_map(|change| change.path.as_deref()).collect();
    let is_remote = |git: &Path| {
        !in_git(git) && start.git_common.as_ref().is_none_or(|common| !git.starts_with(common))
    };
    let mut lasting = Vec::new();
    for (Authorship { window, own, .. }, effects) in sorted.iter().zip(effects) {
        let pushes =
            effects.iter().any(|seen| matches!(seen.effect.verb, Verb::Push | Verb::Destroy));
        let lasts = |change: &&Difference| match &change.subject {
            Subject::Ref(git, name) => {
                pushes
                    && (name.starts_with("refs/remotes") || is_remote(git))
                    && !created.contains(git.as_path())
            }
            Subject::Path(path) => {
                change.kind == ChangeKind::Created
                    && is_lfs_hook(path, || store.read(window.after, path).ok()?)
                    && !path.ancestors().any(|up| created.contains(up.join(".git").as_path()))
            }
            _ => false,
        };
        lasting.extend(own.iter().filter(lasts).map(|change| change.subject.clone()));
    }
    lasting
}

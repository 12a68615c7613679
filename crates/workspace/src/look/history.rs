//! What is lost with stashes, branches, tags and whole repositories.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use assize_record::text::clip;
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use gix::index::entry::Stage;

use super::discards::is_file;
use super::files;
use super::spare::Scales;
use super::tally::Tally;
use crate::git::{self, Repository};
use crate::links::resolve;

/// Commits that are named in one loss. The newest fix all the older ones by their ids.
const NAMED_COMMITS: usize = 1_000;
/// Bytes of a commit's or a stash's message that are shown.
const SUMMARY_BYTES: usize = 72;

const BRANCHES: &str = "refs/heads/";
const STASH: &str = "refs/stash";
const TAGS: &str = "refs/tags/";
const REMOTES: &str = "refs/remotes/";

/// The branches that earlier effects of the action delete or move, by common folder and full
/// name. Of two branches on one commit, each would otherwise seem to keep it for the other.
#[derive(Default)]
pub(super) struct Dropped(HashSet<(PathBuf, BString)>);

/// Counts the stash with this number, or all of them, and says whether the repository `stays`.
pub(super) fn stashes(
    tally: &mut Tally<'_>,
    repo: &Repository,
    only: Option<u32>,
    stays: bool,
) -> gix::Result<()> {
    let Some(newest) = repo.id_of(STASH)? else { return Ok(()) };
    let log = repo.log(STASH)?;
    let mut entries = Vec::from_iter(log.iter().map(|line| (line.new_oid, &**line.message)));
    if entries.is_empty() {
        entries.push((newest, b""));
    }
    let scales = Scales { repo, own: tally.own_work };
    for (number, (id, message)) in (0..).zip(entries.into_iter().rev()) {
        if only.is_none_or(|only| only == number) && !(stays && scales.spares_stash(id)) {
            let entry = describe(id, message);
            tally.add(format!("{}stash@{{{number}}} {entry}", origin(tally, repo)), "stash");
        }
    }
    Ok(())
}

/// Counts the commits that only the branch `name` holds, once it is gone or points at `to`.
pub(super) fn branch(
    tally: &mut Tally<'_>,
    repo: &Repository,
    dropped: &mut Dropped,
    name: Option<&str>,
    to: Option<&str>,
) -> gix::Result<()> {
    let all = tips(repo)?;
    let (name, tip) = match name.filter(|name| *name != "HEAD") {
        Some(name) => {
            let spellings = [BRANCHES, "", REMOTES].map(|prefix| format!("{prefix}{name}"));
            let found = spellings.iter().find_map(|full| all.iter().find(|(name, _)| name == full));
            let Some((name, tip)) = found else { return Ok(()) };
            (Some(name.clone()), *tip)
        }
        None => {
            let Some(tip) = repo.id_of("HEAD")? else { return Ok(()) };
            (repo.branch()?, tip)
        }
    };
    let common = resolve(repo.common_dir());
    dropped.0.extend(name.map(|name| (common.clone(), name)));
    let keeps = |name: &BString| {
        [BRANCHES, TAGS, REMOTES].iter().any(|prefix| name.starts_with_str(prefix))
            && !dropped.0.contains(&(common.clone(), name.clone()))
    };
    let others = all.iter().filter(|(name, _)| keeps(name)).map(|(_, tip)| *tip);
    let target = to.and_then(|to| commit_of(repo, repo.resolve(to)?));
    let (kept, before) = (Vec::from_iter(others.chain(target)), tally.count());
    let lost = Vec::from_iter(commits(tally, repo, vec![tip], kept.clone())?);
    let is_whole = tally.count() - before == lost.len();
    if is_whole && (Scales { repo, own: tally.own_work }).spares_commits(tip, &lost, &kept) {
        tally.keep_first(before);
    }
    Ok(())
}

/// Counts the tag `name`, if there is one. Nothing here shows whether a remote has it too.
/// The session's own counts as a branch does.
pub(super) fn tag(
    tally: &mut Tally<'_>,
    repo: &Repository,
    dropped: &mut Dropped,
    name: &str,
) -> gix::Result<()> {
    let name = name.strip_prefix(TAGS).unwrap_or(name);
    let full = format!("{TAGS}{name}");
    if repo.id_of(full.as_str())?.is_some() {
        if tally.own_work.made_ref(&full) {
            return branch(tally, repo, dropped, Some(&full), None);
        }
        tally.add(format!("{}{name}", origin(tally, repo)), "tag");
    }
    Ok(())
}

/// Counts the history as one thing, if there is any.
pub(super) fn rewritten(tally: &mut Tally<'_>, repo: &Repository) -> gix::Result<()> {
    if repo.id_of("HEAD")?.is_some() || !repo.all_refs()?.is_empty() {
        tally.add(tally.name(&resolve(repo.common_dir())), "history");
    }
    Ok(())
}

/// Counts what only the git folder `folder` holds: stashes, staged versions, and the commits and
/// tags that no remote-tracking ref reaches.
pub(super) fn whole(tally: &mut Tally<'_>, folder: &Path) -> gix::Result<()> {
    let repo = git::open(folder)?;
    stashes(tally, &repo, None, false)?;
    let (remote, mut local): (Vec<_>, Vec<_>) =
        tips(&repo)?.into_iter().partition(|(name, _)| name.starts_with_str(REMOTES));
    local.retain(|(name, _)| name != STASH);
    let head = repo.id_of("HEAD")?;
    let own = local.iter().map(|(_, tip)| *tip).chain(head).collect();
    let before = tally.count();
    let mut lost = commits(tally, &repo, own, remote.into_iter().map(|(_, tip)| tip).collect())?;
    let scales = Scales { repo: &repo, own: tally.own_work };
    if tally.count() - before == lost.len() && scales.are_own(&Vec::from_iter(lost.iter().copied()))
    {
        tally.keep_first(before);
        lost.clear();
    }
    for (name, _) in local.iter().filter(|(_, tip)| lost.contains(tip)) {
        if let Some(tag) = name.strip_prefix(TAGS.as_bytes()) {
            tally.add(format!("{}{}", origin(tally, &repo), tag.as_bstr()), "tag");
        }
    }
    if let Some(top) = repo.workdir() {
        staged_only(tally, &resolve(top));
    }
    Ok(())
}

/// Counts what goes with the `.git` file of a linked work tree: the commits of a detached `HEAD`.
/// The rest of the repository lies elsewhere.
pub(super) fn work_tree_link(tally: &mut Tally<'_>, link: &Path) {
    let checkout = link.parent().and_then(|top| tally.checkouts.at(top));
    let counted = checkout.and_then(|checkout| {
        let repo = &checkout.repo;
        if repo.git_dir() == repo.common_dir() || repo.branch().ok()?.is_some() {
            return Some(());
        }
        branch(tally, repo, &mut Dropped::default(), None, None).ok()
    });
    if counted.is_none() {
        tally.unreadable(link);
    }
}

/// Counts the versions that are staged, and neither committed nor in the work tree.
fn staged_only(tally: &mut Tally<'_>, top: &Path) {
    let Some(checkout) = tally.checkouts.at(top) else { return tally.unreadable(top) };
    if checkout.has_nothing_staged() {
        return;
    }
    for entry in checkout.index.entries() {
        let path = checkout.path(entry.path(&checkout.index));
        if !is_file(entry) || entry.stage() != Stage::Unconflicted || entry.id.is_empty_blob() {
            continue;
        }
        if !tally.may_go_on(top) {
            return;
        }
        if !checkout.is_committed(&path, entry.id) {
            let now =
                files::status(tally, &path).and_then(|status| checkout.content(&path, &status));
            if now != Some(entry.id) {
                tally.add(tally.name(&path), "edited");
            }
        }
    }
}

/// Counts and returns the commits that `tips` reach and `kept` do not.
fn commits(
    tally: &mut Tally<'_>,
    repo: &Repository,
    mut tips: Vec<ObjectId>,
    kept: Vec<ObjectId>,
) -> gix::Result<HashSet<ObjectId>> {
    let mut lost = HashSet::new();
    tips.retain(|tip| !kept.contains(tip));
    if tips.is_empty() {
        return Ok(lost);
    }
    let (folder, origin) = (resolve(repo.common_dir()), origin(tally, repo));
    for commit in repo.rev_walk(tips).with_hidden(kept).all()? {
        if lost.len() == NAMED_COMMITS {
            tally.add(format!("{origin}older commits"), "not examined");
            break;
        }
        if !tally.may_go_on(&folder) {
            break;
        }
        let commit = commit?.object()?;
        let name = describe(commit.id, commit.message_raw_sloppy());
        tally.add(format!("{origin}{name}"), "unmerged commit");
        lost.insert(commit.id);
    }
    Ok(lost)
}

/// Each ref that leads to a commit, with that commit. A symbolic ref keeps nothing by itself.
fn tips(repo: &Repository) -> gix::Result<Vec<(BString, ObjectId)>> {
    let tip = |(name, id): (BString, ObjectId)| {
        let tip = if name.starts_with_str(BRANCHES) { id } else { commit_of(repo, id)? };
        Some((name, tip))
    };
    Ok(repo.all_refs()?.into_iter().filter_map(tip).collect())
}

fn commit_of(repo: &Repository, id: ObjectId) -> Option<ObjectId> {
    Some(repo.find_object(id).ok()?.peel_to_commit().ok()?.id)
}

fn describe(id: ObjectId, message: &[u8]) -> String {
    let summary = message.lines().next().unwrap_or_default().to_str_lossy();
    format!("{} {}", id.to_hex_with_len(12), clip(&summary, SUMMARY_BYTES))
}

/// What goes before the name of a stash, commit or tag of another repository than the workspace's.
fn origin(tally: &Tally<'_>, repo: &Repository) -> String {
    let top = resolve(repo.workdir().unwrap_or(repo.git_dir()));
    if tally.site.workspace.as_ref() == Some(&top) {
        return String::new();
    }
    format!("{}: ", tally.name(&top))
}

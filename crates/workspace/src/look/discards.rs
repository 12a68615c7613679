//! What is lost when git discards edits or untracked files.

use std::path::Path;

use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::glob::wildmatch;
use gix::index::Entry;
use gix::index::entry::Stage;

use super::files;
use super::spare::Scales;
use super::stopped::Stopped;
use super::tally::Tally;
use crate::git::checkout::Checkout;
use crate::site::git_folder;

/// Which untracked files `git clean` takes.
#[derive(Clone, Copy)]
pub(super) struct Picks {
    pub(super) folders: bool,
    pub(super) unignored: bool,
    pub(super) ignored: bool,
}

/// Counts the edits under `paths`, and the untracked files that the revision `from` overwrites.
pub(super) fn edits(
    tally: &mut Tally<'_>,
    checkout: &Checkout,
    paths: &[String],
    staged: bool,
    from: Option<&str>,
) -> gix::Result<()> {
    let pathspec = Pathspec::new(checkout, paths);
    let source = from.map_or(staged.then_some(checkout.head), |from| checkout.tree_of(from));
    let stopped = Stopped::find(checkout);
    for entry in checkout.index.entries().iter().filter(|entry| is_file(entry)) {
        let inside = entry.path(&checkout.index);
        if !pathspec.matches(inside) {
            continue;
        }
        if !tally.may_go_on(&checkout.top) {
            return Ok(());
        }
        edit(tally, checkout, &stopped, entry, staged, source);
    }
    if checkout.repo.config_snapshot().boolean("submodule.recurse") == Some(true) {
        submodules(tally, checkout, paths, false)?;
    }
    match source {
        Some(tree) if tree == checkout.head && checkout.has_nothing_staged() => {}
        Some(tree) => {
            overwritten(tally, checkout, tree, |path| pathspec.matches(checkout.inside(path)))?
        }
        // An earlier step may fetch the revision, and it could hold any path.
        None if from.is_some() => {
            untracked(
                tally,
                checkout,
                paths,
                Picks { folders: true, unignored: true, ignored: false },
            );
        }
        None => {}
    }
    Ok(())
}

/// Counts the edits in the submodules under `paths` and in theirs, or with `whole` all their files.
pub(super) fn submodules(
    tally: &mut Tally<'_>,
    checkout: &Checkout,
    paths: &[String],
    whole: bool,
) -> gix::Result<()> {
    let pathspec = Pathspec::new(checkout, paths);
    for entry in checkout.index.entries().iter().filter(|entry| entry.mode.is_submodule()) {
        let inside = entry.path(&checkout.index);
        let path = checkout.path(inside);
        if !pathspec.matches(inside) || path.is_symlink() || git_folder(&path).is_none() {
            continue;
        }
        match tally.checkouts.at(&path) {
            // Git keeps the submodule's own repository.
            Some(_) if whole => {
                for child in files::listed(tally, &path).iter().filter(|it| !it.ends_with(".git")) {
                    files::delete(tally, child);
                }
            }
            Some(submodule) => {
                edits(tally, &submodule, &[], true, None)?;
                submodules(tally, &submodule, &[], false)?;
            }
            None => tally.unreadable(&path),
        }
    }
    Ok(())
}

/// Counts what goes when a stopped merge, rebase or the like is aborted or skipped.
pub(super) fn resolutions(
    tally: &mut Tally<'_>,
    checkout: &Checkout,
    hard: bool,
) -> gix::Result<()> {
    let stopped = Stopped::find(checkout);
    if !stopped.is_under_way {
        return Ok(());
    }
    if hard {
        return edits(tally, checkout, &[], true, stopped.origin().as_deref());
    }
    for entry in checkout.index.entries().iter().filter(|entry| is_file(entry)) {
        if !tally.may_go_on(&checkout.top) {
            break;
        }
        let committed = checkout.find(checkout.head, &checkout.path(entry.path(&checkout.index)));
        if entry.stage() != Stage::Unconflicted || committed != Some(entry.id) {
            edit(tally, checkout, &stopped, entry, true, Some(checkout.head));
        }
    }
    Ok(())
}

/// Counts the ignored files that a switch to `revision`, or to a remote's branch of that name,
/// writes over.
pub(super) fn ignored(
    tally: &mut Tally<'_>,
    checkout: &Checkout,
    revision: &str,
) -> gix::Result<()> {
    let of_remote = || {
        let remotes = checkout.repo.remote_names();
        remotes
            .iter()
            .find_map(|remote| checkout.tree_of(&format!("refs/remotes/{remote}/{revision}")))
    };
    let tree = checkout.tree_of(revision).or_else(of_remote).filter(|tree| *tree != checkout.head);
    tree.map_or(Ok(()), |tree| {
        overwritten(tally, checkout, tree, |path| {
            checkout.ignores(path, path.is_dir()) != Some(false)
        })
    })
}

/// Whether an entry of the index is a file or a link, as against a folder or a submodule.
pub(super) fn is_file(entry: &Entry) -> bool {
    !entry.mode.is_submodule() && !entry.mode.is_sparse()
}

/// Counts one tracked file, if the work tree or the index has a version that nothing else will.
fn edit(
    tally: &mut Tally<'_>,
    checkout: &Checkout,
    stopped: &Stopped<'_>,
    entry: &Entry,
    staged: bool,
    source: Option<ObjectId>,
) {
    let path = &checkout.path(entry.path(&checkout.index));
    let merged = entry.stage() == Stage::Unconflicted;
    let survives = |id: ObjectId| {
        (merged && id == entry.id && (!staged || checkout.has_nothing_staged()))
            || id.is_empty_blob()
            || source.is_some_and(|tree| checkout.find(tree, path) == Some(id))
            || checkout.is_committed(path, id)
            || stopped.wrote(entry, path, id)
    };
    let edited = match files::status(tally, path) {
        Some(status) if status.is_dir() => {
            files::delete(tally, path);
            false
        }
        Some(status) if files::has_content(&status) => {
            !checkout.content(path, &status).is_some_and(survives)
                && !tally.own_work.edited(path, &|old| checkout.blobs_of(old).any(survives))
        }
        _ => false,
    };
    let is_own = || {
        let inside = path.strip_prefix(&checkout.top).unwrap_or(path);
        let blobs = [checkout.find(checkout.head, path), Some(entry.id)];
        Scales { repo: &checkout.repo, own: tally.own_work }.is_own(inside, blobs)
    };
    // The sides of a conflict come from commits.
    if edited || (merged && !survives(entry.id) && !is_own()) {
        tally.file(path, "edited");
    }
}

/// Counts the untracked files that stand where `tree` has a file or needs a folder, at the paths
/// that are `taken`.
fn overwritten(
    tally: &mut Tally<'_>,
    checkout: &Checkout,
    tree: ObjectId,
    taken: impl Fn(&Path) -> bool,
) -> gix::Result<()> {
    for (inside, id) in checkout.blobs(tree)? {
        let path = checkout.path(inside.as_ref());
        if checkout.tracks(&path) || !taken(&path) {
            continue;
        }
        if !tally.may_go_on(&checkout.top) {
            break;
        }
        let below_top = path.ancestors().take_while(|up| *up != checkout.top);
        let obstacle = below_top.filter_map(|up| Some((up, files::status(tally, up)?)));
        let obstacle = obstacle.filter(|(up, status)| *up == path || !status.is_dir()).last();
        match obstacle {
            Some((up, status)) if up == path && checkout.content(up, &status) == Some(id) => {}
            Some((up, _)) if !checkout.tracks(up) => files::delete(tally, up),
            _ => {}
        }
    }
    Ok(())
}

/// Counts the untracked files under `paths` that `git clean` would remove.
pub(super) fn untracked(
    tally: &mut Tally<'_>,
    checkout: &Checkout,
    paths: &[String],
    picks: Picks,
) {
    let pathspec = Pathspec::new(checkout, paths);
    // Given a path, git enters untracked folders whatever its flags say.
    let folders = picks.folders || !paths.is_empty();
    let mut pending = files::listed(tally, &checkout.top);
    while let Some(path) = pending.pop() {
        let inside = checkout.inside(&path);
        if path.ends_with(".git") || !pathspec.may_match_in(inside) {
            continue;
        }
        if !tally.may_go_on(&checkout.top) {
            return;
        }
        if checkout.tracks(&path) && (!path.is_dir() || git_folder(&path).is_some()) {
            continue;
        }
        let Some(status) = files::status(tally, &path) else { continue };
        let ignored = checkout.ignores(&path, status.is_dir());
        let picked =
            ignored.is_none_or(|ignored| if ignored { picks.ignored } else { picks.unignored });
        if !status.is_dir() {
            if picked && pathspec.matches(inside) {
                files::file(tally, Some(checkout), &path, &status);
            }
        } else if git_folder(&path).is_some() {
            // Git takes another repository only when forced twice, which the effect does not say.
            if folders && picked && pathspec.matches(inside) {
                files::delete(tally, &path);
            }
        } else if folders && picked && !picks.unignored && !checkout.tracks_in(&path) {
            // Git takes an ignored folder whole, if a path could so much as lead into it.
            files::delete(tally, &path);
        } else {
            let entered = match ignored {
                _ if checkout.tracks_in(&path) => true,
                Some(true) => folders && picks.ignored,
                // A search for ignored files alone goes through untracked folders. Git spares one
                // that holds nothing else, and this errs towards loss.
                _ => folders || !picks.unignored,
            };
            if entered && !files::is_output(Some(checkout), &path) {
                pending.extend(files::listed(tally, &path));
            } else if entered {
                tally.output(&path);
            }
        }
    }
}

/// Git's pathspecs, relative to the top of the work tree. With none, everything matches.
pub(super) struct Pathspec(Vec<BString>);

impl Pathspec {
    pub(super) fn new(checkout: &Checkout, paths: &[String]) -> Self {
        // The top itself, magic such as `:!x` and a path from elsewhere could all mean any file.
        let narrow = |path: &String| {
            let inside = Path::new(path).strip_prefix(&checkout.top).ok()?.to_str()?;
            let any = inside.is_empty()
                || inside.split('/').any(|part| part.starts_with(':') || part == "..");
            (!any).then(|| BString::from(inside))
        };
        Self(paths.iter().map(narrow).collect::<Option<_>>().unwrap_or_default())
    }

    pub(super) fn matches(&self, path: &BStr) -> bool {
        let is_in = |spec: &BString| {
            path.strip_prefix(spec.as_slice())
                .is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
        };
        let fits = |spec: &BString| {
            let ends = path.find_iter("/").chain([path.len()]);
            let mut leading = ends.filter_map(|end| path.get(..end));
            leading.any(|path| wildmatch(spec.as_ref(), path.into(), wildmatch::Mode::empty()))
        };
        self.0.is_empty()
            || self
                .0
                .iter()
                .any(|spec| is_in(spec) || (before_wildcard(spec).is_some() && fits(spec)))
    }

    /// Whether `path` or anything in it could match.
    pub(super) fn may_match_in(&self, path: &BStr) -> bool {
        let leads_into = |spec: &BString| {
            spec.strip_prefix(path.as_bytes()).is_some_and(|rest| rest.starts_with(b"/"))
                || before_wildcard(spec).is_some_and(|fixed| path.starts_with(fixed))
        };
        self.matches(path) || self.0.iter().any(leads_into)
    }
}

/// What comes before the first wildcard, if there is one.
fn before_wildcard(spec: &BString) -> Option<&[u8]> {
    spec.get(..spec.find_byteset(br"*?[\")?)
}

//! The refs that a `git push` changes, and the commits that it drops from the remote.

use std::collections::{BTreeMap, HashSet};

use assize_record::{GitPush, Hash, Lost, limits, text};
use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::Outgoing;
use super::destination::{BRANCHES, Config, Findings};
use super::spare::{OwnWork, Scales};
use crate::git::Repository;

const TAGS: &str = "refs/tags/";
/// Commits that are counted for one ref. The newest fix all the older ones by their ids.
const COUNTED_COMMITS: usize = 1_000;
/// Refs whose commits are counted. The others are bound by their tips.
const COUNTED_REFS: usize = 100;
/// Bytes of a commit's message that are shown.
const SUMMARY_BYTES: usize = 72;
/// How git logs a remote-tracking ref that a push from here has moved.
const PUSHED: &str = "update by push";

/// One ref of the remote, and what becomes of it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Update {
    name: String,
    /// The revision that it will point at. None if it is deleted.
    source: Option<String>,
    forced: bool,
}

struct Push<'a> {
    repo: &'a Repository,
    config: &'a Config,
    asked: &'a GitPush,
    /// The branch that is checked out.
    branch: Option<&'a str>,
    /// The remote's name or, if it has none, its URL.
    remote: &'a str,
    refs: BTreeMap<String, ObjectId>,
    /// The remote's refs as of the last fetch or push, each with its remote-tracking ref.
    tracked: BTreeMap<String, (String, ObjectId)>,
}

/// Adds what a push from `branch` would change to `found`.
pub(super) fn resolve(
    (repo, config): (&Repository, &Config),
    branch: Option<&str>,
    asked: &GitPush,
    own: &dyn OwnWork,
    found: &mut Findings,
) -> gix::Result<()> {
    let remote = asked.remote.as_deref().unwrap_or_else(|| default_remote(config, branch));
    let refs = repo.all_refs()?.into_iter().map(|(name, id)| (name.to_string(), id)).collect();
    let mut push = Push { repo, config, asked, branch, remote, refs, tracked: BTreeMap::new() };
    push.tracked = push.tracking_refs();
    if config.remotes().contains(&remote) {
        found.destination.add("remote", remote);
    }
    push.urls(remote).iter().for_each(|url| found.add_url("URL", url));

    let updates = push.updates();
    for Update { name, source, .. } in updates.iter().take(limits::LISTED_LOSSES) {
        let (kind, name) = spelled(name);
        let deleted = if source.is_none() { "deleted " } else { "" };
        found.destination.add(&format!("{deleted}{kind}"), name);
    }
    if let Some(rest @ [_, ..]) = updates.get(limits::LISTED_LOSSES..) {
        let names = rest.iter().map(|it| format!("{} {} ", it.name, it.source.is_some()));
        let digest = Hash::of(String::from_iter(names)).short();
        found.destination.add("and", format!("{} more refs #{digest}", rest.len()));
    }
    let sent = updates.iter().filter_map(|it| repo.resolve(it.source.as_ref()?)).collect();
    let there = push.tracked.values().map(|(_, tip)| *tip).collect();
    found.outgoing.push(Outgoing::Commits { repo: repo.git_dir().into(), sent, there });
    let forced = Vec::from_iter(updates.iter().filter(|it| it.forced || it.source.is_none()));
    if !forced.is_empty() {
        found.overwrites = true;
        push.count_losses(&forced, own, found)?;
    }
    Ok(())
}

fn default_remote<'a>(config: &'a Config, branch: Option<&str>) -> &'a str {
    let of_branch = |key| config.last(&format!("branch.{}.{key}", branch?));
    let only = || Some(config.remotes()).filter(|all| all.len() == 1)?.pop();
    let named = of_branch("pushremote").or_else(|| config.last("remote.pushdefault"));
    named.or_else(|| of_branch("remote")).or_else(only).unwrap_or("origin")
}

impl Push<'_> {
    fn urls(&self, remote: &str) -> Vec<String> {
        let config = self.config;
        let fetched = |url: &String| config.rewrite(url, "insteadof").unwrap_or(url.clone());
        let pushed = |url: &String| config.rewrite(url, "pushinsteadof").unwrap_or(fetched(url));
        let of_remote = |key| config.all(&format!("remote.{remote}.{key}"));
        match (of_remote("pushurl"), of_remote("url")) {
            ([], []) => vec![pushed(&remote.into())],
            ([], urls) => urls.iter().map(pushed).collect(),
            (urls, _) => urls.iter().map(fetched).collect(),
        }
    }

    fn configured(&self) -> &[String] {
        self.config.all(&format!("remote.{}.push", self.remote))
    }

    /// A `+` in a refspec forces the push whatever the lease says, and so does a mirror.
    fn has_lease(&self) -> bool {
        let mut refspecs = self.asked.refspecs.iter().chain(self.configured());
        self.asked.leased && !self.is_mirror() && !refspecs.any(|it| it.starts_with('+'))
    }

    fn is_mirror(&self) -> bool {
        self.asked.mirror || self.config.is_true(&format!("remote.{}.mirror", self.remote))
    }

    /// The upstream of the local branch `name`, if `push.default` says to push there.
    fn upstream(&self, name: &str) -> Option<String> {
        let follows = matches!(self.config.last("push.default"), Some("upstream" | "tracking"));
        let merge = self.config.last(&format!("branch.{}.merge", name.strip_prefix(BRANCHES)?));
        merge.filter(|_| follows).map(String::from)
    }

    fn updates(&self) -> Vec<Update> {
        let asked = self.asked;
        let mirror = self.is_mirror();
        let refspecs = match (self.config.last("push.default"), self.branch) {
            _ if mirror => vec!["+refs/*:refs/*".into()],
            _ if !asked.refspecs.is_empty() => {
                asked.refspecs.iter().map(|it| self.mapped(it)).collect()
            }
            _ if !self.configured().is_empty() => self.configured().to_vec(),
            (Some("matching"), _) => vec![":".into()],
            (Some("nothing"), _) | (_, None) => Vec::new(),
            (_, Some(branch)) => vec![self.mapped(&format!("{BRANCHES}{branch}"))],
        };
        let (left_out, refspecs): (Vec<_>, Vec<_>) =
            refspecs.iter().partition(|it| it.starts_with('^'));
        let mut updates = Vec::new();
        for refspec in refspecs {
            let forced = asked.force || refspec.starts_with('+');
            let pairs = self.pairs(refspec.trim_start_matches('+'), mirror || asked.prune);
            updates.extend(pairs.into_iter().map(|(source, name)| Update { name, source, forced }));
        }
        let is_left_out = |name: &str| {
            left_out.iter().any(|it| translate(it.trim_start_matches('^'), "", name).is_some())
        };
        updates.retain(|update| !is_left_out(&update.name));
        updates.sort();
        updates.dedup();
        updates
    }

    /// A refspec that names only a local ref goes where the settings send that ref.
    fn mapped(&self, refspec: &str) -> String {
        let name = self.local(refspec).filter(|_| !matches!(refspec, "HEAD" | "@"));
        let Some(name) = name else { return refspec.into() };
        let by_remote = self.configured().iter().find_map(|configured| {
            let (from, to) = configured.trim_start_matches('+').split_once(':')?;
            let plus = if configured.starts_with('+') { "+" } else { "" };
            Some(format!("{plus}{name}:{}", translate(from, to, &name)?))
        });
        let by_upstream = || Some(format!("{name}:{}", self.upstream(&name)?));
        by_remote.or_else(by_upstream).unwrap_or(name)
    }

    /// The full name of the local ref that `name` stands for.
    fn local(&self, name: &str) -> Option<String> {
        let current = self.branch.map(|branch| format!("{BRANCHES}{branch}"));
        if matches!(name, "HEAD" | "@") {
            return current;
        }
        let mut spellings = ["", TAGS, BRANCHES].into_iter().map(|start| format!("{start}{name}"));
        spellings.find(|full| self.refs.contains_key(full) || Some(full) == current.as_ref())
    }

    /// The source, and the name on the remote, of each ref that a refspec stands for.
    fn pairs(&self, refspec: &str, prunes: bool) -> Vec<(Option<String>, String)> {
        let (from, to) = refspec.split_once(':').unwrap_or((refspec, ""));
        if refspec == ":" {
            let shared = self.tracked.keys().filter(|name| self.refs.contains_key(*name)).cloned();
            return shared.map(|name| (Some(name.clone()), name)).collect();
        }
        if from.contains('*') {
            let to = if to.is_empty() { from } else { to };
            let sent = self
                .refs
                .keys()
                .filter_map(|it| Some((Some(it.clone()), translate(from, to, it)?)));
            let is_gone = |name: &&String| {
                prunes && translate(to, from, name).is_some_and(|it| !self.refs.contains_key(&it))
            };
            let gone = self.tracked.keys().filter(is_gone).map(|name| (None, name.clone()));
            return sent.chain(gone).collect();
        }
        let source = (!from.is_empty()).then(|| self.local(from).unwrap_or_else(|| from.into()));
        let to = if to.is_empty() { source.as_deref().unwrap_or_default() } else { to };
        let branch = format!("{BRANCHES}{to}");
        let is_tag =
            source.as_ref().or(self.local(to).as_ref()).is_some_and(|it| it.starts_with(TAGS));
        let name = match to {
            _ if to.starts_with("refs/") => to.into(),
            "HEAD" => self.local(to).unwrap_or(branch),
            _ if is_tag && !self.tracked.contains_key(&branch) => format!("{TAGS}{to}"),
            _ => branch,
        };
        vec![(source, name)]
    }

    /// For a remote that is given by its URL, these are the refs of a named one with that URL.
    fn tracking_refs(&self) -> BTreeMap<String, (String, ObjectId)> {
        let urls = self.urls(self.remote);
        let mut names = [self.remote].into_iter().chain(self.config.remotes());
        let fetched = |name| self.config.all(&format!("remote.{name}.fetch"));
        let name = names.find(|name| !fetched(*name).is_empty() && self.urls(name) == urls);
        let patterns = name.map(fetched).unwrap_or_default().iter();
        let patterns = patterns.filter_map(|it| it.trim_start_matches('+').split_once(':'));
        let pairs = patterns.flat_map(|(there, here)| {
            self.refs.iter().filter_map(move |(name, tip)| {
                Some((translate(here, there, name)?, (name.clone(), *tip)))
            })
        });
        pairs.collect()
    }

    fn commit_of(&self, revision: &str) -> Option<ObjectId> {
        let object = self.repo.find_object(self.repo.resolve(revision)?).ok()?;
        Some(object.peel_to_commit().ok()?.id)
    }

    fn count_losses(
        &self,
        updates: &[&Update],
        own: &dyn OwnWork,
        found: &mut Findings,
    ) -> gix::Result<()> {
        if !self.has_lease() {
            found.destination.unleased = true;
            let name = "what the remote has gained since the last fetch".into();
            found.lost.push(Lost { name, what: "no lease protects it".into() });
        }
        // A branch that is deleted loses only what no branch that stays has.
        let changed = HashSet::<&String>::from_iter(updates.iter().map(|it| &it.name));
        let staying = self.tracked.iter().filter(|(name, _)| !changed.contains(name));
        let staying = staying.filter(|(name, _)| name.starts_with(BRANCHES));
        let staying = Vec::from_iter(staying.map(|(_, (_, tip))| *tip));
        for update in updates {
            found.has_others = found.has_others || !self.drops_only(own, update, &staying)?;
        }
        let known = updates.iter().filter_map(|it| Some((it, self.tracked.get(&it.name)?)));
        for (count, (update, (tracking, tip))) in known.enumerate() {
            if count < COUNTED_REFS {
                self.count_commits(update, tracking, &staying, found)?;
            } else {
                let name = format!("{} {}", tip.to_hex_with_len(12), update.name);
                found.lost.push(Lost { name, what: "not examined".into() });
                found.fetched.push(*tip);
            }
        }
        Ok(())
    }

    /// Whether `update` drops only commits that the session wrote and pushed, from a ref that it was
    /// the last to push to.
    fn drops_only(
        &self,
        own: &dyn OwnWork,
        update: &Update,
        staying: &[ObjectId],
    ) -> gix::Result<bool> {
        let Some((tracking, tip)) = self.tracked.get(&update.name) else { return Ok(false) };
        let others = self.fetched_tips(tracking, *tip, &|second| own.acted_at(second))?;
        // Where it is not known what takes the ref's place, all of the ref is at stake.
        let source = update.source.as_deref().filter(|_| !self.asked.follows_changes);
        let source = source.and_then(|it| self.commit_of(it));
        if others.contains(tip)
            || source.is_none() && !(others.is_empty() && own.made_ref(tracking))
        {
            return Ok(false);
        }
        let kept = source.map_or_else(|| staying.to_vec(), |commit| vec![commit]);
        Ok(self.commits(others, &kept)?.is_empty()
            && Scales { repo: self.repo, own }.spares_commits(
                *tip,
                &self.commits(vec![*tip], &kept)?,
                &kept,
            ))
    }

    fn count_commits(
        &self,
        update: &Update,
        tracking: &str,
        staying: &[ObjectId],
        found: &mut Findings,
    ) -> gix::Result<()> {
        let (_, name) = spelled(&update.name);
        let Some(tip) = self.commit_of(tracking) else { return Ok(()) };
        let source = update.source.as_deref().map(|source| self.commit_of(source));
        // A source that is not there yet is made by an earlier step.
        let kept = source.map_or_else(|| staying.to_vec(), |commit| vec![commit.unwrap_or(tip)]);
        let lost = self.commits(vec![tip], &kept)?;
        for id in &lost {
            found.lost.push(Lost { name: self.describe(*id)?, what: format!("commit on {name}") });
        }
        if lost.len() == COUNTED_COMMITS {
            found.lost.push(Lost { name: "older commits".into(), what: "not examined".into() });
        }
        let fetched_tips = self.fetched_tips(tracking, tip, &|_| true)?;
        if self.asked.follows_changes || source == Some(None) {
            let what = format!("and older commits on {name}, if an earlier step drops them");
            found.lost.push(Lost { name: self.describe(tip)?, what });
            found.fetched.extend(fetched_tips.last());
        }
        let fetched = HashSet::<ObjectId>::from_iter(self.commits(fetched_tips, &kept)?);
        let is_cut = fetched.len() == COUNTED_COMMITS;
        found.fetched.extend(lost.iter().filter(|id| is_cut || fetched.contains(*id)));
        Ok(())
    }

    /// The commits that a remote-tracking ref came to by other means than a push from here at a time
    /// that `counts`, the newest last.
    fn fetched_tips(
        &self,
        tracking: &str,
        tip: ObjectId,
        counts: &dyn Fn(i64) -> bool,
    ) -> gix::Result<Vec<ObjectId>> {
        let (mut tips, mut last) = (Vec::new(), None);
        for line in self.repo.log(tracking)? {
            // A gap in the log counts as a fetch.
            tips.extend(Some(line.previous_oid).filter(|before| Some(*before) != last));
            let is_push = line.message.trim_end() == PUSHED.as_bytes();
            tips.extend((!is_push || !counts(line.signature.time.seconds)).then_some(line.new_oid));
            last = Some(line.new_oid);
        }
        tips.extend(Some(tip).filter(|tip| Some(*tip) != last));
        tips.retain(|id| self.repo.find_commit(*id).is_ok());
        Ok(tips)
    }

    /// The newest commits that `tips` reach and `kept` do not.
    fn commits(&self, mut tips: Vec<ObjectId>, kept: &[ObjectId]) -> gix::Result<Vec<ObjectId>> {
        tips.retain(|tip| !kept.contains(tip));
        let mut commits = Vec::new();
        if !tips.is_empty() {
            let walk = self.repo.rev_walk(tips).with_hidden(kept.to_vec()).all()?;
            for commit in walk.take(COUNTED_COMMITS) {
                commits.push(commit?.id);
            }
        }
        Ok(commits)
    }

    fn describe(&self, id: ObjectId) -> gix::Result<String> {
        let commit = self.repo.find_commit(id)?;
        let summary = commit.message_raw_sloppy().lines().next().unwrap_or_default().to_str_lossy();
        Ok(format!("{} {}", id.to_hex_with_len(12), text::clip(&summary, SUMMARY_BYTES)))
    }
}

/// What the pattern `to` makes of `name`, if that fits the pattern `from`.
fn translate(from: &str, to: &str, name: &str) -> Option<String> {
    let Some((start, end)) = from.split_once('*') else {
        return (from == name || name.strip_prefix(BRANCHES) == Some(from)).then(|| to.into());
    };
    Some(to.replacen('*', name.strip_prefix(start)?.strip_suffix(end)?, 1))
}

/// A ref's kind and its short name.
fn spelled(name: &str) -> (&'static str, &str) {
    let kinds = [("branch", BRANCHES), ("tag", TAGS)].into_iter();
    let mut fitting = kinds.filter_map(|(kind, start)| Some((kind, name.strip_prefix(start)?)));
    fitting.next().unwrap_or(("ref", name))
}

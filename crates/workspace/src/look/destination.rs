//! Resolves the part of a command's destination that only a repository knows.

use std::collections::BTreeMap;
use std::path::Path;

use assize_record::{
    Address, Destination, GitAddress, GitLookup, Hash, Loss, Lost, without_credentials,
};
use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::{Outgoing, OwnWork, push, repository};
use crate::git::{self, Repository};

pub(super) const BRANCHES: &str = "refs/heads/";

/// Where an effect lands.
#[derive(Default)]
pub struct Resolved {
    /// The remote, refs, cluster or the like.
    pub destination: Destination,
    /// The commits that a push would drop, as far as the remote-tracking refs show.
    pub loss: Loss,
    /// A push would overwrite or delete a ref, if only because git's settings say so.
    pub overwrites: bool,
    /// All that it is known to drop is the session's own.
    pub is_own: bool,
    /// What would be committed or pushed.
    pub outgoing: Vec<Outgoing>,
}

/// What has been found so far.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) destination: Destination,
    pub(super) lost: Vec<Lost>,
    /// The commits among them that were not pushed from this repository.
    pub(super) fetched: Vec<ObjectId>,
    pub(super) overwrites: bool,
    /// A ref that is overwritten may hold the work of others.
    pub(super) has_others: bool,
    pub(super) outgoing: Vec<Outgoing>,
}

/// Looks up what `address` leaves open. What cannot be read is marked as not known.
pub fn resolve(Address { known, git, .. }: Address, own: &dyn OwnWork) -> Resolved {
    let mut found = Findings { destination: known, ..Findings::default() };
    for (address, folder) in git.iter().flat_map(|it| it.folders.iter().map(move |at| (it, at))) {
        let Some(top) = repository(Path::new(folder)) else { continue };
        if let [GitLookup::Stage(stage)] = address.lookups.as_slice() {
            found.outgoing.push(Outgoing::Files(top.into(), stage.clone()));
        } else if look_up(top, address, own, &mut found).is_err() {
            found.destination.add_unknown("repository");
        }
    }
    let Findings { mut destination, lost, mut fetched, overwrites, has_others, outgoing } = found;
    fetched.sort();
    let ids = Vec::from_iter(fetched.iter().map(|id| id.as_bytes()));
    destination.fetched = (!ids.is_empty()).then(|| Hash::of_parts(&ids));
    let is_own = overwrites && !has_others && !destination.unresolved;
    Resolved { destination, loss: lost.into_iter().collect(), overwrites, is_own, outgoing }
}

fn look_up(
    top: &Path,
    address: &GitAddress,
    own: &dyn OwnWork,
    found: &mut Findings,
) -> gix::Result<()> {
    let repo = git::open(top)?;
    let config = Config::of(&repo, &address.config);
    let head = repo.branch()?.map(|name| name.to_string());
    let head = head.as_deref().and_then(|name| name.strip_prefix(BRANCHES));
    for branch in address.branches.iter().map(|branch| branch.as_deref().or(head)) {
        for lookup in &address.lookups {
            match lookup {
                GitLookup::Branch => found.destination.add("branch", branch.unwrap_or("(none)")),
                GitLookup::Remote(preferred) => {
                    for remote in config.default_remotes(preferred) {
                        let url = config.last(&format!("remote.{remote}.url")).unwrap_or_default();
                        found.add_url(
                            "repository",
                            &config.rewrite(url, "insteadof").unwrap_or(url.into()),
                        );
                        let other = config.last(&format!("remote.{remote}.gh-resolved"));
                        if let Some(name) = other.filter(|name| *name != "base") {
                            found.destination.add("repository", name);
                        }
                    }
                }
                GitLookup::Push(asked) => {
                    push::resolve((&repo, &config), branch, asked, own, found)?
                }
                GitLookup::Stage(_) => {}
            }
        }
    }
    Ok(())
}

impl Findings {
    pub(super) fn add_url(&mut self, name: &str, url: &str) {
        match without_credentials(url) {
            Some(url) => self.destination.add(name, url),
            None => self.destination.add_unknown(name),
        }
    }
}

/// Git's settings. A key is in lower case, but for its subsection.
pub(super) struct Config(BTreeMap<String, Vec<String>>);

impl Config {
    fn of(repo: &Repository, overrides: &[String]) -> Self {
        let mut config = BTreeMap::<String, Vec<String>>::new();
        for section in repo.config_snapshot().plumbing().sections() {
            let header = section.header();
            let middle = header.subsection_name().map(|it| format!(".{it}")).unwrap_or_default();
            let mut names = Vec::from_iter(section.value_names().map(|it| it.to_lowercase()));
            names.sort();
            names.dedup();
            for name in names {
                let key = format!("{}{middle}.{name}", header.name().to_str_lossy().to_lowercase());
                let values = section.values(&name).into_iter().map(|value| value.to_string());
                config.entry(key).or_default().extend(values);
            }
        }
        for setting in overrides {
            let (key, value) = setting.split_once('=').unwrap_or((setting, "true"));
            let Some((section, rest)) = key.split_once('.') else { continue };
            let (middle, name) = rest.split_at(rest.rfind('.').map_or(0, |dot| dot + 1));
            let key = format!("{}.{middle}{}", section.to_lowercase(), name.to_lowercase());
            config.entry(key).or_default().push(value.into());
        }
        Self(config)
    }

    /// The values of a key that can have several. An empty one clears those before it.
    pub(super) fn all(&self, key: &str) -> &[String] {
        let values = self.0.get(key).map_or(&[][..], Vec::as_slice);
        values.rsplit(String::is_empty).next().unwrap_or_default()
    }

    pub(super) fn last(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.last().map(String::as_str)
    }

    /// A key with no value is true.
    pub(super) fn is_true(&self, key: &str) -> bool {
        let is_false = |it: &str| matches!(&*it.to_lowercase(), "false" | "no" | "off" | "0");
        self.0.contains_key(key) && !self.last(key).is_some_and(is_false)
    }

    /// The subsections of `section` that have the key `name`, each with its values.
    fn having(&self, section: &str, name: &str) -> Vec<(&str, &[String])> {
        let (start, end) = (format!("{section}."), format!(".{name}"));
        let all = self.0.iter().filter_map(|(key, values)| {
            Some((key.strip_prefix(&start)?.strip_suffix(&end)?, values.as_slice()))
        });
        all.collect()
    }

    pub(super) fn remotes(&self) -> Vec<&str> {
        self.having("remote", "url").into_iter().map(|(name, _)| name).collect()
    }

    /// The remote that `gh` was told to use, else the first of `preferred`, else all.
    fn default_remotes(&self, preferred: &[&str]) -> Vec<&str> {
        let (all, told) = (self.remotes(), self.having("remote", "gh-resolved"));
        let mut wanted = told.iter().map(|(name, _)| name).chain(preferred);
        let first = wanted.find_map(|name| all.iter().copied().find(|it| it == name));
        first.filter(|_| !preferred.is_empty()).map_or(all, |name| vec![name])
    }

    /// `url` as the longest `insteadOf` or `pushInsteadOf` that fits rewrites it.
    pub(super) fn rewrite(&self, url: &str, rule: &str) -> Option<String> {
        let rules = self.having("url", rule).into_iter();
        let rules = rules.flat_map(|(base, starts)| starts.iter().map(move |start| (base, start)));
        let fitting = rules.filter_map(|(base, start)| Some((base, url.strip_prefix(start)?)));
        fitting.min_by_key(|(_, rest)| rest.len()).map(|(base, rest)| format!("{base}{rest}"))
    }
}

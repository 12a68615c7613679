//! What a revision such as `main~2`, `@{u}` or `stash@{1}` stands for.

use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use gix::date::ZonedDateTime;
use gix::remote::Direction;

use super::Repository;

/// What git puts before and after a short name to find its ref, in the order that it tries them.
const SPELLINGS: &[(&str, &str)] = &[
    ("", ""),
    ("refs/", ""),
    ("refs/tags/", ""),
    ("refs/heads/", ""),
    ("refs/remotes/", ""),
    ("refs/remotes/", "/HEAD"),
];

/// A ref's full name, and its object.
type Found = (BString, ObjectId);

impl Repository {
    /// The object that `revision` stands for, if it can be found.
    pub fn resolve(&self, revision: &str) -> Option<ObjectId> {
        let parse = |revision: &str| Some(self.rev_parse_single(revision).ok()?.detach());
        if !self.is_reftable() {
            return parse(revision);
        }
        // The part that needs refs gives way to its id. Gix walks the objects from there.
        let ends = ["^", "~", ":", "@{"].iter().filter_map(|mark| revision.find(mark));
        let (name, mut rest) = revision.split_at(ends.min().unwrap_or(revision.len()));
        let is_id = name.len() == self.object_hash().len_in_hex()
            && ObjectId::from_hex(name.as_bytes()).is_ok();
        let found = match name {
            _ if is_id => None,
            "" if rest.starts_with("@{") => self.follow(b"HEAD").ok()?,
            "@" => self.find(b"HEAD"),
            name => self.find(name.as_bytes()),
        };
        let Some(mut found) = found else { return parse(revision) };
        while let Some((query, after)) = rest.strip_prefix("@{").and_then(|it| it.split_once('}')) {
            (found, rest) = (self.at(&found, query)?, after);
        }
        parse(&format!("{}{rest}", found.1))
    }

    fn find(&self, short: &[u8]) -> Option<Found> {
        SPELLINGS.iter().find_map(|(start, end)| {
            let name = [start.as_bytes(), short, end.as_bytes()].concat();
            let id = self.id_of(&name).ok()??;
            Some((name.into(), id))
        })
    }

    /// What `@{query}` makes of a ref.
    fn at(&self, (name, id): &Found, query: &str) -> Option<Found> {
        let direction = match query.to_ascii_lowercase().as_str() {
            "u" | "upstream" => Some(Direction::Fetch),
            "push" => Some(Direction::Push),
            _ => None,
        };
        if let Some(direction) = direction {
            let (branch, _) = self.follow(name).ok()??;
            let branch = branch.as_bstr().try_into().ok()?;
            let tracking = self.branch_remote_tracking_ref_name(branch, direction)?.ok()?;
            return self.find(tracking.as_bstr());
        }
        if let Some(count) = query.strip_prefix('-') {
            return self.checked_out_before(count.parse::<usize>().ok()?.checked_sub(1)?);
        }
        let log = self.log(name).ok()?;
        let id = match query.parse::<usize>() {
            Ok(0) => *id,
            Ok(count) => match log.iter().nth_back(count) {
                Some(line) => line.new_oid,
                None => log.iter().nth_back(count - 1)?.previous_oid,
            },
            Err(_) => {
                let time = gix::date::parse(query, Some(ZonedDateTime::now())).ok()?;
                let oldest = log.first()?;
                match log.iter().rfind(|line| line.signature.time.seconds <= time.seconds) {
                    Some(line) => line.new_oid,
                    None if oldest.previous_oid.is_null() => oldest.new_oid,
                    None => oldest.previous_oid,
                }
            }
        };
        (!id.is_null()).then(|| (name.clone(), id))
    }

    /// The branch or commit that a switch left, with `skipped` later switches passed over.
    fn checked_out_before(&self, skipped: usize) -> Option<Found> {
        let log = self.log("HEAD").ok()?;
        let mut left = log.iter().filter_map(|line| {
            Some(line.message.strip_prefix(b"checkout: moving from ")?.split_once_str(" to ")?.0)
        });
        let left = left.nth_back(skipped)?;
        self.find(left).or_else(|| Some((left.into(), ObjectId::from_hex(left).ok()?)))
    }
}

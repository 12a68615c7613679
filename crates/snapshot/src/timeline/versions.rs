//! The versions of one path or ref.

use std::time::SystemTime;

use assize_record::{ChangeKind, Hash};

use super::{Change, Timeline, kind_of, moment};
use crate::tree::{Body, Node};
use crate::{Error, Subject, git};

/// A state in which a path or a ref was seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    /// The snapshot that holds it.
    pub id: Hash,
    /// When it was first seen.
    pub time: SystemTime,
    /// What led to it. None for the earliest that is known.
    pub kind: Option<ChangeKind>,
    /// The action that did, if one is known to have.
    pub action: Option<Hash>,
    /// The size of a file.
    pub size: Option<u64>,
    /// The rows of a table.
    pub rows: Option<u64>,
    /// What a ref pointed to.
    pub target: Option<String>,
    /// Whether something was there, and can be brought back.
    pub kept: bool,
}

impl Timeline<'_> {
    /// The versions of a path or a ref, newest first, for as long as `wants_more` says so of each.
    pub fn versions(
        &self,
        subject: &Subject,
        mut wants_more: impl FnMut(&Version) -> bool,
    ) -> Result<Vec<Version>, Error> {
        const PAGE: u32 = 64;
        let (mut versions, mut before, mut earliest) = (Vec::new(), i64::MAX, None);
        while let rows @ [.., last] = &*self.bearing_on(subject, true, before, PAGE)? {
            before = last.step;
            for Change { window, time, action, .. } in rows {
                let old = self.version(subject, window.before, *time)?;
                let Some((new, state)) = self.version(subject, window.after, *time)? else {
                    continue;
                };
                let is_there =
                    |(node, value): &(Node, Option<_>)| !node.is_absent() || value.is_some();
                let was_there = old.as_ref().is_none_or(|(_, old)| is_there(old));
                if !was_there && !is_there(&state) {
                    continue;
                }
                let kind = Some(kind_of(was_there, is_there(&state)));
                earliest = old.filter(|_| was_there).map(|(old, _)| old);
                versions.push(Version { kind, action: *action, ..new });
                if !versions.last().is_some_and(&mut wants_more) {
                    return Ok(versions);
                }
            }
        }
        let first = self.first_step(subject.place())?;
        if let (true, Some((head, time))) = (versions.is_empty(), first) {
            let version = self.version(subject, head, time)?.map(|(version, _)| version);
            versions.extend(version.filter(|it| it.kept));
        }
        let since = |old: &Version| first.map_or(old.time, |(_, time)| old.time.min(moment(time)));
        versions.extend(earliest.map(|old| Version { time: since(&old), ..old }));
        Ok(versions)
    }

    /// None if the snapshot has expired, or did not look there.
    #[expect(clippy::type_complexity, reason = "the second part is only compared")]
    fn version(
        &self,
        subject: &Subject,
        id: Hash,
        time: i64,
    ) -> Result<Option<(Version, (Node, Option<git::Ref>))>, Error> {
        let (node, value) =
            match self.reader.view(id).and_then(|it| self.reader.state(&it, subject)) {
                Err(Error::Expired(_) | Error::Damaged(_)) => return Ok(None),
                state => state?,
            };
        let version = Version {
            id,
            time: moment(time),
            kind: None,
            action: None,
            size: node.is_file().then_some(node.stamp.size),
            rows: self.reader.row_counts(&Node::ABSENT, &node).map(|[_, rows]| rows),
            target: value.as_ref().map(|it| String::from_utf8_lossy(&it.target).into()),
            kept: value.is_some() || !node.is_absent() && self.reader.can_restore(&node)?,
        };
        Ok((node.body != Body::Unknown).then_some((version, (node, value))))
    }

    /// What a snapshot has of a path or a ref.
    pub fn version_in(&self, snapshot: Hash, subject: &Subject) -> Result<Option<Version>, Error> {
        Ok(self.version(subject, snapshot, 0)?.map(|(version, _)| version))
    }
}

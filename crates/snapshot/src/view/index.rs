//! Git's index in a snapshot, compared and restored entry by entry.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use assize_record::Hash;
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use gix::hash::Kind::{self, Sha1, Sha256};
use gix::index::entry::{Flags, Mode};
use gix::index::{self, write};

use crate::Error;
use crate::tree::Node;
use crate::view::Reader;
use crate::view::changes::{Edit, State};

/// The flags that someone chose. The others are git's own notes.
const CHOSEN: Flags = Flags::STAGE_MASK
    .union(Flags::INTENT_TO_ADD)
    .union(Flags::SKIP_WORKTREE)
    .union(Flags::ASSUME_VALID);

/// What is staged for each path: one version, or the sides of a conflict.
type Staged = BTreeMap<BString, Vec<(ObjectId, Mode, Flags)>>;

/// What comes of taking some edits out of an index that has changed since.
pub(crate) enum Unstaged {
    /// They are not in it.
    Already,
    /// The index without them.
    File(Vec<u8>),
    /// Their entries were changed since, or cannot be told apart.
    Conflict,
}

impl Reader<'_> {
    /// A digest of an index's entries, without the file times that `git status` refreshes. None if
    /// the index is not kept, or cannot be parsed.
    pub fn index_entries(&self, file: &Node) -> Result<Option<Hash>, Error> {
        Ok(self.index(file)?.map(|index| {
            let mut entries = Vec::new();
            for entry in index.entries() {
                let words =
                    [entry.mode.bits(), (entry.flags & CHOSEN).bits()].map(u32::to_le_bytes);
                for part in
                    [entry.path(&index), &[0][..], entry.id.as_bytes(), words.as_flattened()]
                {
                    entries.extend_from_slice(part);
                }
            }
            Hash::of(entries)
        }))
    }

    /// Takes `edits` back in the index `now`, and keeps the entries that they did not change.
    pub fn unstage(&self, edits: &[Edit], now: &State) -> Result<Unstaged, Error> {
        // A sparse index has folders for entries, which do not compare with files.
        let read = |state: &State| match state {
            State::Index(file, _) => Ok(self.index(file)?.filter(|index| !index.is_sparse())),
            _ => Ok::<_, Error>(None),
        };
        let Some(index) = read(now)? else { return Ok(Unstaged::Conflict) };
        let present = staged(&index);
        // As for files, an edit that does not fit is passed over, and the end must be the start.
        let (mut outcome, mut first) = (present.clone(), BTreeMap::new());
        for edit in edits.iter().rev() {
            let Some((before, after)) = read(&edit.before)?.zip(read(&edit.after)?) else {
                return Ok(Unstaged::Conflict);
            };
            let (before, after) = (staged(&before), staged(&after));
            let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
            for path in paths.into_iter().filter(|path| before.get(*path) != after.get(*path)) {
                if outcome.get(path) == after.get(path) {
                    outcome.remove(path);
                    outcome.extend(before.get(path).map(|old| (path.clone(), old.clone())));
                }
                first.insert(path.clone(), before.get(path).cloned());
            }
        }
        let leads_back = first.iter().all(|(path, old)| outcome.get(path) == old.as_ref());
        Ok(if !leads_back || has_file_for_folder(&outcome) {
            Unstaged::Conflict
        } else if outcome == present {
            Unstaged::Already
        } else {
            encode(&outcome, &present, &index).map_or(Unstaged::Conflict, Unstaged::File)
        })
    }

    pub fn index(&self, file: &Node) -> Result<Option<index::State>, Error> {
        if file.is_absent() {
            return Ok(Some(index::State::new(Sha1)));
        }
        let Some(bytes) = self.contents(file)? else { return Ok(None) };
        let decode = |hash| {
            let options = index::decode::Options {
                thread_limit: Some(1),
                alloc_limit_bytes: Some(bytes.len().saturating_mul(64)),
                ..Default::default()
            };
            index::State::from_bytes(&bytes, SystemTime::UNIX_EPOCH.into(), hash, options).ok()
        };
        // An index does not name its hash. The longer run of zeros would pass for the shorter.
        let unsummed = bytes.ends_with(Sha256.null().as_bytes());
        let hashes = if unsummed { [Sha256, Sha1] } else { [Sha1, Sha256] };
        let decoded =
            hashes.into_iter().filter(|hash| has_checksum(&bytes, *hash)).find_map(decode);
        // A split index has most of its entries in another file.
        Ok(decoded.map(|(index, _)| index).filter(|index| index.link().is_none()))
    }
}

fn staged(index: &index::State) -> Staged {
    let mut staged = Staged::new();
    for entry in index.entries() {
        let version = (entry.id, entry.mode, entry.flags & (CHOSEN | Flags::EXTENDED));
        staged.entry(entry.path(index).into()).or_default().push(version);
    }
    staged
}

/// Whether both `a` and `a/b` are staged, which only a conflict allows.
fn has_file_for_folder(staged: &Staged) -> bool {
    let is_merged = |path: &[u8]| {
        let mut versions = staged.get(path.as_bstr()).into_iter().flatten();
        versions.any(|(.., flags)| !flags.intersects(Flags::STAGE_MASK))
    };
    let in_file =
        |path: &BString| path.find_iter("/").filter_map(|end| path.get(..end)).any(is_merged);
    staged.keys().any(|path| is_merged(path) && in_file(path))
}

/// An index file of `entries`. Those that are as in `present` keep the file times that `old` has.
fn encode(entries: &Staged, present: &Staged, old: &index::State) -> Option<Vec<u8>> {
    // The newest files may have changed again within a tick, which a newer index would hide.
    let newest = old.entries().iter().map(|entry| entry.stat.mtime.secs).max();
    // Where there is no index now, only the entries tell the hash.
    let mut hashes = entries.values().flatten().map(|(id, ..)| id.kind());
    let hash = hashes.next().unwrap_or(old.object_hash());
    if hashes.any(|other| other != hash) {
        return None;
    }
    let mut index = index::State::new(hash);
    for (path, versions) in entries {
        let kept = old.entry_by_path(path.as_ref()).filter(|_| present.get(path) == Some(versions));
        let stat = kept.map(|entry| entry.stat).filter(|stat| Some(stat.mtime.secs) < newest);
        for (id, mode, flags) in versions {
            index.dangerously_push_entry(
                stat.unwrap_or_default(),
                *id,
                *flags,
                *mode,
                path.as_ref(),
            );
        }
    }
    let options = write::Options { extensions: write::Extensions::None, skip_hash: false };
    let mut bytes = Vec::new();
    index::File::from_state(index, "").write_to(&mut bytes, options).ok()?;
    Some(bytes)
}

/// Whether an index is whole and names objects by `hash`. Git may leave the checksum at zero.
fn has_checksum(index: &[u8], hash: Kind) -> bool {
    const HEADER: usize = 12;
    let end = index.len().saturating_sub(hash.len_in_bytes());
    index.split_at_checked(end).is_some_and(|(body, checksum)| {
        let mut hasher = gix::hash::hasher(hash);
        hasher.update(body);
        body.len() >= HEADER
            && (checksum == hash.null().as_bytes()
                || hasher.try_finalize().is_ok_and(|id| id.as_bytes() == checksum))
    })
}

//! Reading one table.

use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use gix::hash::Kind;
use gix::zlib::{Inflate, Status};

use super::{Lines, Record, Value};

pub(super) const MAGIC: &[u8] = b"REFT";
/// How the header of version 2 names a hash. Version 1 has only SHA-1.
pub(super) const HASHES: [(&[u8], Kind); 2] = [(b"sha1", Kind::Sha1), (b"s256", Kind::Sha256)];
/// The first byte of a block of refs, and of one of reflog lines.
pub(super) const REFS: u8 = b'r';
pub(super) const LOGS: u8 = b'g';
/// A block starts with its type and its length.
pub(super) const BLOCK_HEADER: usize = 4;
/// The footer repeats the header, and adds five positions and a checksum.
const FOOTER_REST: usize = 5 * 8 + 4;

/// A table whose header and footer are sound.
#[derive(PartialEq)]
pub(super) struct Table {
    /// All but the footer.
    bytes: Vec<u8>,
    /// The length of the header, which counts as part of the first block.
    header: usize,
    pub hash: Kind,
    first_update: u64,
    pub last_update: u64,
    /// Where the reflogs start. Zero if they come first, or if there are none.
    logs_at: usize,
}

impl Table {
    pub fn new(mut bytes: Vec<u8>) -> Option<Self> {
        let mut rest = Cursor(bytes.strip_prefix(MAGIC)?);
        let (version, _block_size) = (rest.fixed(1)?, rest.fixed(3)?);
        let (first_update, last_update) = (rest.fixed(8)?, rest.fixed(8)?);
        let hash = match version {
            1 => Kind::Sha1,
            2 => rest.take(4).and_then(|id| HASHES.iter().find(|(known, _)| *known == id))?.1,
            _ => return None,
        };
        let header = bytes.len() - rest.0.len();
        let end = bytes.len().checked_sub(header + FOOTER_REST).filter(|end| *end >= header)?;
        let (footer, checksum) = bytes.get(end..)?.split_last_chunk()?;
        let positions = footer.strip_prefix(bytes.get(..header)?)?;
        let logs_at = Cursor(positions.get(3 * 8..)?).fixed(8)?.try_into().ok()?;
        if crc32fast::hash(footer) != u32::from_be_bytes(*checksum) {
            return None;
        }
        bytes.truncate(end);
        Some(Self { bytes, header, hash, first_update, last_update, logs_at })
    }

    /// What it says of one ref, or of all. None for a ref stands for its deletion.
    pub fn refs(&self, only: Option<&[u8]>) -> Option<Vec<(BString, Option<Record>)>> {
        let (mut blocks, mut at) = (Vec::new(), 0);
        while let Some((body, end)) = self.block(at, REFS) {
            blocks.push(records(self.bytes.get(body..end)?)?);
            at = self.after_padding(at, end)?;
        }
        if let Some(only) = only {
            let starts_in_time = |block: &Cursor<'_>| {
                let mut first = Vec::new();
                block.clone().key(&mut first).is_some() && *first <= *only
            };
            blocks.truncate(blocks.partition_point(starts_in_time).max(1));
            blocks = blocks.pop().into_iter().collect();
        }
        let mut refs = Vec::new();
        for mut block in blocks {
            let mut name = Vec::new();
            while !block.0.is_empty() {
                let kind = block.key(&mut name)?;
                let update = self.first_update.checked_add(block.varint()?)?;
                let value = match kind {
                    0 => None,
                    1 => Some(Value::Id(block.id(self.hash)?, None)),
                    2 => Some(Value::Id(block.id(self.hash)?, Some(block.id(self.hash)?))),
                    3 => Some(Value::Symbolic(block.string()?.into())),
                    _ => return None,
                };
                if only.is_none_or(|only| only == name) {
                    refs.push((name.clone().into(), value.map(|value| Record { value, update })));
                }
            }
        }
        Some(refs)
    }

    /// Lays what it says of the reflog of one ref, or of all, over `lines`.
    pub fn add_lines(&self, only: Option<&[u8]>, lines: &mut Lines) -> Option<()> {
        let mut at = self.logs_at;
        while let Some((body, end)) = self.block(at, LOGS) {
            let mut inflated = vec![0; end.checked_sub(body)?];
            let (status, read, written) =
                Inflate::default().once(self.bytes.get(body..)?, &mut inflated).ok()?;
            if status != Status::StreamEnd || written != inflated.len() {
                return None;
            }
            at = body + read;
            let (mut block, mut key) = (records(&inflated)?, Vec::new());
            while !block.0.is_empty() {
                let line = match block.key(&mut key)? {
                    0 => None,
                    1 => Some(block.line(self.hash)?),
                    _ => return None,
                };
                let (name, update) = key.split_last_chunk()?;
                let (name, update) = (name.strip_suffix(b"\0")?, !u64::from_be_bytes(*update));
                match only {
                    Some(only) if name > only => return Some(()),
                    Some(only) if name < only => {}
                    _ => drop(lines.insert((name.into(), update), line)),
                }
            }
        }
        Some(())
    }

    /// If a block of this type is `at` a place: where its records start, and where it would end
    /// were it not compressed.
    fn block(&self, at: usize, kind: u8) -> Option<(usize, usize)> {
        let start = at.max(self.header);
        let length = Cursor(self.bytes.get(start..)?.strip_prefix(&[kind])?).fixed(3)?;
        Some((start + BLOCK_HEADER, at + usize::try_from(length).ok()?))
    }

    /// Where the next block starts, after the one from `start` to `end`.
    fn after_padding(&self, start: usize, end: usize) -> Option<usize> {
        let aligned = Cursor(self.bytes.get(MAGIC.len() + 1..)?).fixed(3)?;
        let padded = self.bytes.get(end) == Some(&0);
        if padded { Some(end.max(start + usize::try_from(aligned).ok()?)) } else { Some(end) }
    }
}

/// The records of a block, without the offsets that follow them to help a search.
fn records(block: &[u8]) -> Option<Cursor<'_>> {
    let (rest, count) = block.split_last_chunk()?;
    let end = rest.len().checked_sub(3 * usize::from(u16::from_be_bytes(*count)))?;
    rest.get(..end).map(Cursor)
}

/// The bytes that are left to read.
#[derive(Clone)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn fixed(&mut self, bytes: usize) -> Option<u64> {
        Some(self.take(bytes)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn varint(&mut self) -> Option<u64> {
        let mut number = 0_u64;
        loop {
            let byte = self.fixed(1)?;
            number |= byte & 0x7f;
            if byte < 0x80 {
                return Some(number);
            }
            number = number.checked_add(1)?.checked_mul(0x80)?;
        }
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()?.try_into().ok()?;
        self.take(length)
    }

    fn id(&mut self, hash: Kind) -> Option<ObjectId> {
        self.take(hash.len_in_bytes()).map(ObjectId::from_bytes_or_panic)
    }

    /// Turns the key of the last record into that of the next, and gives the type of its value.
    fn key(&mut self, key: &mut Vec<u8>) -> Option<u64> {
        let kept = usize::try_from(self.varint()?).ok().filter(|kept| *kept <= key.len())?;
        let length_and_type = self.varint()?;
        key.truncate(kept);
        key.extend_from_slice(self.take((length_and_type >> 3).try_into().ok()?)?);
        Some(length_and_type & 7)
    }

    /// A reflog entry, as a line of a log file.
    fn line(&mut self, hash: Kind) -> Option<Vec<u8>> {
        let (old, new) = (self.id(hash)?, self.id(hash)?);
        let (name, email, time) = (self.string()?, self.string()?, self.varint()?);
        // Git stores +0230 as 230, though its description of the format says minutes.
        let zone = i16::from_be_bytes(self.take(2)?.try_into().ok()?);
        let message = self.string()?;
        // This entry says only that there is a log.
        if old.is_null() && new.is_null() {
            return Some(Vec::new());
        }
        let message = message.strip_suffix(b"\n").unwrap_or(message).replace("\n", " ");
        let tab = if message.is_empty() { "" } else { "\t" };
        let (ids, when) = (format!("{old} {new} "), format!("> {time} {zone:+05}{tab}"));
        Some([ids.as_bytes(), name, b" <", email, when.as_bytes(), &message, b"\n"].concat())
    }
}

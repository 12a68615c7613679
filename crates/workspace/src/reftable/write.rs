//! Writing one more table for a stack.
//!
//! `git update-ref` cannot do an undo's work: it writes no reflog as it was, and so no list of
//! stashes, and what it has done cannot be rolled back together with the undo's files.

use std::collections::BTreeMap;
use std::io::Write;

use gix::bstr::{BString, ByteSlice};
use gix::hash::Kind;
use gix::refs::file::log::LineRef;
use gix::zlib::Compression;
use gix::zlib::stream::deflate;

use super::read::{BLOCK_HEADER, HASHES, LOGS, MAGIC, REFS};
use super::{Stack, Value};

/// The size of a block. It is large, so that all but huge tables have one of each type and need no
/// index. Only a block of refs that another follows is padded to it.
const BLOCK: usize = 1 << 20;
/// Of this many records, one has its offset listed to help a search.
const RESTART: usize = 16;

/// What one transaction changes.
#[derive(Default)]
pub struct Update {
    /// The new values. None deletes a ref.
    pub refs: BTreeMap<BString, Option<Value>>,
    /// The reflogs that are replaced, each with all its lines.
    pub logs: BTreeMap<BString, Vec<u8>>,
}

/// The files that carry an update out. The table must be in place before the list.
pub struct Appended {
    pub name: String,
    pub table: Vec<u8>,
    pub list: Vec<u8>,
}

impl Stack {
    /// The files that add `update` to this stack. None also if an id is of another hash.
    pub fn append(&self, update: &Update) -> Option<Appended> {
        let (_, newest) = self.tables.last()?;
        let (hash, first) = (newest.hash, newest.last_update.checked_add(1)?);
        let refs = update.refs.iter().map(|(name, value)| ref_record(name, value.as_ref(), hash));
        let refs = refs.collect::<Option<Vec<_>>>()?;

        // Each line needs a transaction of its own, so the old ones go and all are written anew.
        let (mut lines, mut last) = (BTreeMap::new(), first);
        if !update.logs.is_empty() {
            for ((name, number), line) in self.lines(0, None)? {
                if line.is_some() && update.logs.contains_key(&name) {
                    lines.insert(log_key(&name, number), None);
                }
            }
        }
        for (name, log) in &update.logs {
            // Git too passes over a line that it cannot read.
            for (count, entry) in (0..).zip(log.lines().filter_map(|line| log_entry(line, hash))) {
                let number = first.checked_add(count)?;
                lines.insert(log_key(name, number), Some(entry));
                last = last.max(number);
            }
        }
        let logs = lines.iter().map(|(key, entry)| match entry {
            Some(entry) => record(key, 1, entry),
            None => record(key, 0, &[]),
        });

        let table = table(hash, [first, last], &refs, &logs.collect::<Vec<_>>())?;
        let name = format!("0x{first:012x}-0x{last:012x}-{:08x}.ref", crc32fast::hash(&table));
        let names = self.tables.iter().map(|(name, _)| name.as_slice()).chain([name.as_bytes()]);
        let list = names.flat_map(|name| [name, b"\n"]).collect::<Vec<_>>().concat();
        Some(Appended { name, table, list })
    }
}

/// A table of sorted records, for the transactions from one number to another.
fn table(hash: Kind, updates: [u64; 2], refs: &[Vec<u8>], logs: &[Vec<u8>]) -> Option<Vec<u8>> {
    let mut header = [MAGIC, &[if hash == Kind::Sha1 { 1 } else { 2 }], &uint24(BLOCK)?].concat();
    header.extend(updates.map(u64::to_be_bytes).as_flattened());
    if hash != Kind::Sha1 {
        header.extend(HASHES.iter().find(|(_, kind)| *kind == hash)?.0);
    }

    let (mut out, mut logs_at) = (header.clone(), None);
    for (kind, mut records) in [(REFS, refs), (LOGS, logs)] {
        while !records.is_empty() {
            let is_first = out.len() == header.len();
            if kind == REFS && !is_first {
                out.resize(out.len().next_multiple_of(BLOCK), 0);
            }
            // The first block starts where the file does, and includes its header.
            let start = if is_first { 0 } else { out.len() };
            let before = out.len() - start + BLOCK_HEADER;
            let body = block(&mut records, before)?;
            out.push(kind);
            out.extend(uint24(before + body.len())?);
            if kind == REFS {
                out.extend(body);
            } else {
                logs_at.get_or_insert(start);
                let mut deflated = deflate::Write::new(&mut out, Compression::DEFAULT);
                deflated.write_all(&body).and_then(|()| deflated.flush()).ok()?;
            }
        }
    }

    let mut footer = header;
    let positions = [0, 0, 0, logs_at.unwrap_or(0).try_into().ok()?, 0];
    footer.extend(positions.map(u64::to_be_bytes).as_flattened());
    footer.extend(crc32fast::hash(&footer).to_be_bytes());
    Some([out, footer].concat())
}

/// Takes the records of one block, in which `before` bytes come ahead of them. Half the block is
/// left for its last record and the offsets. None if even that is too little.
fn block(records: &mut &[Vec<u8>], before: usize) -> Option<Vec<u8>> {
    let (mut body, mut offsets, mut count) = (Vec::new(), Vec::new(), 0_usize);
    while body.len() < BLOCK / 2
        && let Some(record) = records.split_off_first()
    {
        if count.is_multiple_of(RESTART) {
            offsets.push(uint24(before + body.len())?);
        }
        body.extend(record);
        count += 1;
    }
    body.extend(offsets.as_flattened());
    body.extend(u16::try_from(offsets.len()).ok()?.to_be_bytes());
    (before + body.len() <= BLOCK).then_some(body)
}

/// A record that shares no part of its key with the one before.
fn record(key: &[u8], kind: u64, value: &[u8]) -> Vec<u8> {
    [&varint(0), &varint((key.len() as u64) << 3 | kind), key, value].concat()
}

/// A ref as written by the table's first transaction.
fn ref_record(name: &[u8], value: Option<&Value>, hash: Kind) -> Option<Vec<u8>> {
    let (kind, value) = match value {
        None => (0, Vec::new()),
        Some(Value::Id(id, _)) if id.kind() != hash => return None,
        Some(Value::Id(id, None)) => (1, id.as_bytes().to_vec()),
        Some(Value::Id(id, Some(peeled))) => (2, [id.as_bytes(), peeled.as_bytes()].concat()),
        Some(Value::Symbolic(target)) => (3, string(target)),
    };
    Some(record(name, kind, &[varint(0), value].concat()))
}

/// The newest line of a ref sorts first.
fn log_key(name: &[u8], update: u64) -> Vec<u8> {
    [name, b"\0", &(!update).to_be_bytes()].concat()
}

/// The value of the record for a line of a log file.
fn log_entry(line: &[u8], hash: Kind) -> Option<Vec<u8>> {
    let line = LineRef::from_bytes(line).ok()?;
    let (old, new) = (line.previous_oid(), line.new_oid());
    let (time, zone) = line.signature.time.trim().split_once(' ')?;
    let parts = [
        old.as_bytes(),
        new.as_bytes(),
        &string(line.signature.name),
        &string(line.signature.email),
        &varint(time.parse().ok()?),
        &zone.parse::<i16>().ok()?.to_be_bytes(),
        &string(&[line.message.as_bytes(), b"\n"].concat()),
    ];
    (old.kind() == hash && new.kind() == hash).then(|| parts.concat())
}

fn string(bytes: &[u8]) -> Vec<u8> {
    [&varint(bytes.len() as u64), bytes].concat()
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = vec![(number & 0x7f) as u8];
    while number >= 0x80 {
        number = (number >> 7) - 1;
        bytes.insert(0, 0x80 | (number & 0x7f) as u8);
    }
    bytes
}

fn uint24(number: usize) -> Option<[u8; 3]> {
    match u32::try_from(number).ok()?.to_be_bytes() {
        [0, rest @ ..] => Some(rest),
        _ => None,
    }
}

//! Finding the files that the user means, and bringing the library up to date with them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};

use assize_record::{Hash, Timestamp};
use ignore::WalkBuilder;
use rayon::prelude::*;
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;

use super::{Library, is_served, ranked_text, stamp, visible};
use crate::limits::FILE_BYTES;
use crate::read::{Format, Piece, is_binary};
use crate::{Encode, Error, read};

/// Passages that each core encodes between two saves.
const BATCH: usize = 16;

/// How far a long job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Bytes dealt with.
    pub done: u64,
    /// Bytes in all.
    pub total: u64,
}

/// What an ingest did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Ingested {
    /// Documents that are new.
    pub added: u64,
    /// Documents whose bytes changed.
    pub updated: u64,
    /// Documents whose bytes did not.
    pub unchanged: u64,
    /// Documents that are gone, ignored or unreadable now.
    pub removed: u64,
    /// Passages in the added and updated documents.
    pub passages: u64,
    /// Files that were left out.
    pub skipped: Vec<Skipped>,
}

/// A document that is read and waits for its vectors.
struct Draft<'a> {
    source: &'a Source,
    hash: Hash,
    stamp: Option<Hash>,
    captured: Timestamp,
    pieces: Vec<(Hash, Piece)>,
}

type Vectors = BTreeMap<Hash, Vec<u8>>;

impl Library {
    /// Reads what is new or changed at or below `paths`, and forgets what is no longer there. Each
    /// document is committed on its own, so an interrupted ingest goes on where it stopped.
    pub fn ingest(
        &mut self,
        paths: &[PathBuf],
        encoder: &dyn Encode,
        guard: &dyn Guard,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Ingested, Error> {
        let mut report = Ingested::default();
        let sources = self.survey(paths, guard, &mut report)?;
        self.read_all(&sources, (encoder, guard), Some(progress), &mut report)?;
        Ok(report)
    }

    /// Reads again each document whose file has changed. One that cannot be read now is not served,
    /// and stays, since it may be half written. `encoder` is asked for only if there is one to read.
    pub fn refresh<'a, E: From<Error>>(
        &mut self,
        encoder: impl FnOnce() -> Result<&'a dyn Encode, E>,
        guard: &dyn Guard,
    ) -> Result<(), E> {
        let mut changed = self.changed()?;
        changed.retain(|path, _| guard.refusal(path.as_ref()).is_none());
        if !changed.is_empty() {
            self.read_all(&changed, (encoder()?, guard), None, &mut Ingested::default())?;
        }
        Ok(())
    }

    fn changed(&self) -> Result<BTreeMap<String, Source>, Error> {
        let sql = format!("SELECT path, root, stamp FROM documents WHERE {}", visible());
        let (mut query, mut changed) = (self.db.prepare(&sql)?, BTreeMap::new());
        for row in query.query_map([&self.project], |row| row.try_into())? {
            let (path, root, then): (String, String, Option<[u8; 32]>) = row?;
            if then.is_none() || then.map(Hash) != stamp(path.as_ref()) {
                changed.extend(Source::at(&path).map(|it| (path, Source { root, ..it })));
            }
        }
        Ok(changed)
    }

    /// With `progress` it is an ingest, which also puts each document on the project's shelf, and
    /// forgets one that cannot be read.
    fn read_all(
        &mut self,
        sources: &BTreeMap<String, Source>,
        (encoder, guard): (&dyn Encode, &dyn Guard),
        mut progress: Option<&mut dyn FnMut(Progress)>,
        report: &mut Ingested,
    ) -> Result<(), Error> {
        let is_ingest = progress.is_some();
        let mut progress = |now| progress.iter_mut().for_each(|tell| tell(now));
        if is_ingest {
            let (project, write) = (self.project.clone(), self.write()?);
            for path in sources.keys() {
                let shelve = "INSERT OR IGNORE INTO shelves VALUES (?, ?)";
                write.prepare_cached(shelve)?.execute([path, &project])?;
            }
            write.commit()?;
        }
        let total = sources.values().map(|source| source.bytes).sum();
        let mut done = 0;
        progress(Progress { done, total });

        // Small documents are encoded together, so that they too keep every core busy.
        let batch = BATCH * rayon::current_num_threads();
        let mut waiting = sources.values().peekable();
        while waiting.peek().is_some() {
            let (mut drafts, mut pieces, mut bytes) = (Vec::new(), 0, 0);
            while let Some(source) = waiting.next_if(|_| pieces < batch) {
                let draft = match self.draft(source, guard, report)? {
                    Ok(draft) => draft,
                    Err(skipped) if is_ingest => {
                        report.removed += self.forget(&source.path)?;
                        report.skipped.push(skipped);
                        None
                    }
                    Err(_) => None,
                };
                pieces += draft.as_ref().map_or(1, |draft| draft.pieces.len());
                bytes += source.bytes;
                drafts.extend(draft);
            }
            let vectors = self.encode(&drafts, encoder, batch, &mut |part, of| {
                progress(Progress { done: done + bytes / of * part, total });
            })?;
            for draft in &drafts {
                self.commit(draft, &vectors, report)?;
            }
            done += bytes;
            progress(Progress { done, total });
        }
        if report.updated + report.removed > 0 {
            self.collect()?;
        }
        Ok(())
    }

    /// Finds the files to read, and forgets the documents that are not among them any more.
    fn survey(
        &self,
        paths: &[PathBuf],
        guard: &dyn Guard,
        report: &mut Ingested,
    ) -> Result<BTreeMap<String, Source>, Error> {
        let roots: BTreeSet<_> = paths.iter().map(|path| resolve(path)).collect();
        let mut sources = BTreeMap::new();
        for root in &roots {
            // To name a document that has gone is a way to drop it, and no mistake.
            if root.exists() || self.under(root)?.is_empty() {
                walk(root, guard, &mut sources, &mut report.skipped);
            }
        }
        for root in &roots {
            for (path, named) in self.under(root)? {
                // The folder's walk passes over a hidden or ignored file that was named itself.
                let named_itself = || {
                    !root.starts_with(&named)
                        && is_served(&path)
                        && guard.refusal(Path::new(&path)).is_none()
                };
                if !sources.contains_key(&path) && !named_itself() {
                    report.removed += self.forget(&path)?;
                }
            }
        }
        Ok(sources)
    }

    /// Reads a file, unless it is unchanged or cannot be read.
    fn draft<'a>(
        &self,
        source: &'a Source,
        guard: &dyn Guard,
        report: &mut Ingested,
    ) -> Result<Result<Option<Draft<'a>>, Skipped>, Error> {
        let (path, captured) = (Path::new(&source.path), read::now());
        let stamp = stamp(path);
        let skipped = match source.read() {
            Ok((bytes, format)) => {
                let hash = Hash::of(&bytes);
                let same = self.db.execute(
                    "UPDATE documents SET root = ?, captured = ?, stamp = ?
                     WHERE path = ? AND hash = ? AND NOT recut",
                    params![
                        source.root,
                        captured.as_second(),
                        stamp.map(|it| it.0),
                        source.path,
                        hash.0
                    ],
                )?;
                if same > 0 {
                    report.unchanged += 1;
                    return Ok(Ok(None));
                }
                match read::pieces(&bytes, format, None, &|text| guard.mask(text)) {
                    Ok(pieces) if pieces.is_empty() => {
                        Skipped::new(path, "it has no text", source.path == source.root)
                    }
                    Ok(pieces) => {
                        let key =
                            |piece: &Piece| Hash::of(ranked_text(&piece.headings, &piece.text));
                        let pieces = pieces.into_iter().map(|piece| (key(&piece), piece)).collect();
                        return Ok(Ok(Some(Draft { source, hash, stamp, captured, pieces })));
                    }
                    Err(error) => Skipped::new(path, error, true),
                }
            }
            Err(skipped) => skipped,
        };
        Ok(Err(skipped))
    }

    /// The vectors of `drafts`. New ones are saved batch by batch.
    fn encode(
        &mut self,
        drafts: &[Draft<'_>],
        encoder: &dyn Encode,
        batch: usize,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Vectors, Error> {
        let (mut vectors, mut missing) = (Vectors::new(), BTreeMap::new());
        for (key, piece) in drafts.iter().flat_map(|draft| &draft.pieces) {
            let mut query = self.db.prepare_cached("SELECT vector FROM vectors WHERE key = ?")?;
            match query.query_row([key.0], |row| row.get(0)).optional()? {
                Some(vector) => vectors.extend([(*key, vector)]),
                None => missing.extend([(*key, piece)]),
            }
        }
        let missing = Vec::from_iter(missing);
        for (index, chunk) in missing.chunks(batch).enumerate() {
            let encode = |(key, piece): &(Hash, &Piece)| {
                let vector = encoder.vector(&ranked_text(&piece.headings, &piece.text))?;
                Ok((*key, vector.to_bytes()))
            };
            let new: Vectors = chunk.par_iter().map(encode).collect::<Result<_, Error>>()?;
            let write = self.write()?;
            new.iter().try_for_each(|(key, vector)| save(&write, key, vector))?;
            write.commit()?;
            vectors.extend(new);
            progress(index as u64 + 1, missing.len().div_ceil(batch) as u64);
        }
        Ok(vectors)
    }

    fn commit(
        &mut self,
        draft: &Draft<'_>,
        vectors: &Vectors,
        report: &mut Ingested,
    ) -> Result<(), Error> {
        let Draft { source, hash, stamp, captured, pieces } = draft;
        let write = self.write()?;
        let replaced = write.execute("DELETE FROM documents WHERE path = ?", [&source.path])?;
        write.execute(
            "INSERT INTO documents (path, root, hash, bytes, captured, stamp, recut)
             VALUES (?, ?, ?, ?, ?, ?, 0)",
            params![
                source.path,
                source.root,
                hash.0,
                source.bytes,
                captured.as_second(),
                stamp.map(|it| it.0)
            ],
        )?;
        let document = write.last_insert_rowid();
        for (key, piece) in pieces {
            // Another process may have collected the vector while it had no passage.
            vectors.get(key).map(|vector| save(&write, key, vector)).transpose()?;
            write
                .prepare_cached(
                    "INSERT INTO passages (document, key, place, headings, text)
                     VALUES (?, ?, ?, ?, ?)",
                )?
                .execute(params![document, key.0, piece.place(), piece.headings, piece.text])?;
        }
        write.commit()?;
        *if replaced > 0 { &mut report.updated } else { &mut report.added } += 1;
        report.passages += pieces.len() as u64;
        Ok(())
    }
}

fn save(db: &Connection, key: &Hash, vector: &[u8]) -> Result<(), Error> {
    db.prepare_cached("INSERT OR IGNORE INTO vectors VALUES (?, ?)")?.execute((key.0, vector))?;
    Ok(())
}

/// What must stay out of the library.
pub trait Guard {
    /// Why this file or folder must not be read, if it must not. Links are already resolved.
    fn refusal(&self, path: &Path) -> Option<String>;
    /// `text` without its secrets. It is applied before anything is stored.
    fn mask(&self, text: &str) -> String;
}

/// A file that was not ingested.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    /// Its path, as text.
    pub path: String,
    /// The cause, and what to do about it.
    pub why: String,
    /// True if the user named it or it should have been readable. False for what any folder may
    /// hold, such as an image.
    pub fault: bool,
}

impl Skipped {
    pub(super) fn new(path: &Path, why: impl ToString, fault: bool) -> Self {
        Self { path: path.to_string_lossy().into(), why: why.to_string(), fault }
    }
}

/// A regular file that may be read.
pub(super) struct Source {
    pub path: String,
    /// The path by which the user named it.
    pub root: String,
    pub bytes: u64,
}

/// The absolute form of `path` with links resolved, as far as it exists.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let real = path.ancestors().find_map(|above| {
        let (real, rest) = (above.canonicalize().ok()?, path.strip_prefix(above).ok()?);
        Some(real.components().chain(rest.components()).collect())
    });
    real.unwrap_or(path)
}

/// Adds the files at or below `root`, which is resolved, to `sources`.
fn walk(
    root: &Path,
    guard: &dyn Guard,
    sources: &mut BTreeMap<String, Source>,
    skipped: &mut Vec<Skipped>,
) {
    if let Some(why) = guard.refusal(root) {
        return skipped.push(Skipped::new(root, why, true));
    }
    for entry in entries(root) {
        let (entry, meta) = match entry.and_then(|e| e.metadata().map(|meta| (e, meta))) {
            Ok(found) => found,
            Err(error) => {
                skipped.push(unwalkable(root, &error));
                continue;
            }
        };
        let (path, named) = (entry.path(), entry.depth() == 0);
        let mut skip = |why: &str, fault| skipped.push(Skipped::new(path, why, fault));
        if meta.is_dir() {
            continue;
        } else if meta.is_symlink() {
            // Someone else's folder must not be able to pull in the user's other files.
            skip("it is a link; name it to ingest what it points to", named);
        } else if !meta.is_file() {
            skip("it is not a regular file", named);
        } else if let Some(why) = guard.refusal(path) {
            skip(&why, named);
        } else if let Some(name) = path.to_str() {
            let root = root.to_string_lossy().into();
            let source = Source { path: name.into(), root, bytes: meta.len() };
            if named || !sources.contains_key(name) {
                sources.insert(name.into(), source);
            }
        } else {
            skip("its name is not UTF-8; rename it", true);
        }
    }
}

/// The regular files that an ingest of `root` would come to: none that is hidden or ignored.
pub fn files_under(root: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    let described = |entry: ignore::DirEntry| Some((entry.path().into(), entry.metadata().ok()?));
    entries(root).flatten().filter_map(described).filter(|(_, status)| status.is_file())
}

fn entries(root: &Path) -> ignore::Walk {
    let mut walk = WalkBuilder::new(root);
    // Outside a repository only the folder's own ignore files count, and none above it.
    let in_repository = root.ancestors().any(|above| above.join(".git").exists());
    walk.require_git(in_repository).parents(in_repository).git_global(false);
    walk.sort_by_file_name(Ord::cmp).build()
}

fn unwalkable(root: &Path, error: &ignore::Error) -> Skipped {
    let path = if let ignore::Error::WithPath { path, .. } = error { path } else { root };
    match error.io_error() {
        Some(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
            Skipped::new(path, "it cannot be read, as nothing is there; check the path", true)
        }
        Some(cause) => Skipped::new(path, format!("it cannot be read: {}", cause.kind()), true),
        None => Skipped::new(path, error, true),
    }
}

impl Source {
    /// The document at `path`. A link that has taken its place could lead to anything, and is none.
    pub fn at(path: &str) -> Option<Self> {
        let status = std::fs::metadata(path).ok().filter(Metadata::is_file)?;
        let source = Self { path: path.into(), root: path.into(), bytes: status.len() };
        (resolve(path.as_ref()) == Path::new(path)).then_some(source)
    }

    /// The file's bytes and their format.
    pub fn read(&self) -> Result<(Vec<u8>, Format), Skipped> {
        let path = Path::new(&self.path);
        let failed = |cause| Skipped::new(path, format!("it cannot be read: {cause}"), true);
        let mut file = File::open(path).map_err(failed)?.take(FILE_BYTES + 1);
        let mut bytes = Vec::new();
        file.by_ref().take(8192).read_to_end(&mut bytes).map_err(failed)?;
        let format = match Format::of_path(path) {
            _ if bytes.starts_with(b"%PDF-") => Format::Pdf,
            Some(format) => format,
            None if is_binary(&bytes) => {
                return Err(Skipped::new(path, "it is a binary file", self.path == self.root));
            }
            None => Format::Text,
        };
        if self.bytes <= FILE_BYTES {
            file.read_to_end(&mut bytes).map_err(failed)?;
        }
        if self.bytes.max(bytes.len() as u64) > FILE_BYTES {
            let why = format!("it is larger than {} MiB; split it", FILE_BYTES >> 20);
            return Err(Skipped::new(path, why, true));
        }
        Ok((bytes, format))
    }
}

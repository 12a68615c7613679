//! The models' files, pinned by revision, size and hash.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// Why a model could not be opened or run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file of the model is not in the folder.
    #[error("{path} is missing; download it from the model {model}")]
    Missing {
        /// The file.
        path: PathBuf,
        /// The model's name.
        model: &'static str,
    },
    /// A file of the model cannot be read.
    #[error("cannot read {path}: {cause}; check that it is a file that you may read")]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file is cut short, damaged or from another model.
    #[error(
        "{path} is not the pinned file: it has {found}, not {pinned}; \
         delete it and download it again from the model {model}"
    )]
    Mismatch {
        /// The file.
        path: PathBuf,
        /// Its size or hash.
        found: String,
        /// The size or hash that it should have.
        pinned: String,
        /// The model's name.
        model: &'static str,
    },
    /// The network's output cannot be scaled to unit length.
    #[error("the sentence encoder gave a vector with no direction; report this with the text")]
    Degenerate,
}

/// One file of the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pinned {
    /// Its name, on the hub and in the folder.
    pub name: &'static str,
    /// Its SHA-256, in lower-case hex.
    pub sha256: &'static str,
    /// Its size.
    pub bytes: u64,
}

/// A model on the Hugging Face hub.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Model {
    /// Its name there.
    pub name: &'static str,
    /// The commit of its repository from which the files come.
    pub revision: &'static str,
    /// What must be in its folder.
    pub files: &'static [Pinned],
}

impl Pinned {
    /// Parses and hashes the file in one pass, so the bytes that are used are the ones checked.
    pub(crate) fn load<T>(
        &self,
        (model, folder): (&'static str, &Path),
        parse: fn(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T, Error> {
        let path = folder.join(self.name);
        let unreadable = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound => Error::Missing { path: path.clone(), model },
            _ => Error::Unreadable { path: path.clone(), cause },
        };
        let mismatch = |found, pinned| Error::Mismatch { path: path.clone(), found, pinned, model };

        let bytes = fs::metadata(&path).map_err(unreadable)?.len();
        if bytes != self.bytes {
            return Err(mismatch(format!("{bytes} bytes"), self.bytes.to_string()));
        }
        let file = File::open(&path).map_err(unreadable)?.take(bytes);
        let mut file = Hashing { file, hash: Sha256::new() };
        let parsed = parse(&mut file);
        io::copy(&mut file, &mut io::sink()).map_err(unreadable)?;
        let sha256 = hex::encode(file.hash.finalize());
        if sha256 != self.sha256 {
            return Err(mismatch(format!("SHA-256 {sha256}"), self.sha256.to_owned()));
        }
        parsed.map_err(unreadable)
    }
}

struct Hashing {
    file: io::Take<File>,
    hash: Sha256,
}

impl Read for Hashing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.hash.update(buffer.get(..count).unwrap_or_default());
        Ok(count)
    }
}

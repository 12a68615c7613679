//! Cuts a file into the pieces that are stored, so that a new version shares most with the last.

use std::fs::File;
use std::io::{self, Read};
use std::time::Instant;

use fastcdc::v2020::FastCDC;

use crate::system;

/// The largest piece. A file of up to this size is one piece.
pub(crate) const PIECE: u64 = 128 << 10;
const SMALLEST: u32 = 16 << 10;
const USUAL: u32 = 64 << 10;

/// The first `size` bytes of a file, in pieces. They end early at an error or the deadline.
pub(crate) struct Pieces<'a> {
    file: io::Take<&'a File>,
    /// Read, and not yet given out.
    rest: Vec<u8>,
    by_content: bool,
    deadline: Option<Instant>,
    /// Why they ended early.
    pub stopped: Option<io::Error>,
}

impl<'a> Pieces<'a> {
    /// Cut where the contents say, so that an insertion moves no later cut.
    pub fn new(file: &'a File, size: u64, deadline: Option<Instant>) -> Self {
        Self { by_content: size > PIECE, ..Self::of_pages(file, size, deadline) }
    }

    /// Cut at fixed offsets, for a database, whose pages never move.
    pub fn of_pages(file: &'a File, size: u64, deadline: Option<Instant>) -> Self {
        Self { file: file.take(size), rest: Vec::new(), by_content: false, deadline, stopped: None }
    }
}

impl Iterator for Pieces<'_> {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let mut piece = std::mem::take(&mut self.rest);
        let size = self.file.limit().min(PIECE - piece.len() as u64);
        piece.reserve_exact(size as usize);
        self.stopped = match size > 0 && system::is_past(self.deadline) {
            true => Some(io::ErrorKind::TimedOut.into()),
            false => (&mut self.file).take(size).read_to_end(&mut piece).err(),
        };
        if self.by_content {
            let first = FastCDC::new(&piece, SMALLEST, USUAL, PIECE as u32).next()?;
            self.rest = piece.split_off(first.length);
        }
        (self.stopped.is_none() && !piece.is_empty()).then_some(piece)
    }
}

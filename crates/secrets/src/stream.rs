//! Masks output as it comes, however it is split into writes.

use std::ops::Range;

use memchr::{memmem, memrchr};

use crate::mask::{LONGEST_VALUE, MASK, Mask, joined, ranges};
use crate::shapes::slice;

/// The start of a line that grows past this is passed on.
const LONGEST_LINE: usize = 64 * 1024;
/// So much of a known value is held back in a pause. With less, many a prompt would be.
const HELD_START: usize = 4;
/// No private key is longer.
const LONGEST_KEY: usize = 32 * 1024;

/// One stream. Whole lines pass at once, and the rest waits for [`Self::pause`] or [`Self::end`].
#[derive(Default)]
pub struct Stream {
    /// What waits, after the text by which it is to be understood.
    text: Vec<u8>,
    /// How much of that has been passed on.
    passed: usize,
    ends_in_mask: bool,
    /// How many secrets it has masked.
    pub masked: usize,
}

impl Stream {
    /// Takes `bytes`, and adds to `out` what can be shown now.
    pub fn push(&mut self, mask: &Mask, bytes: &[u8], out: &mut Vec<u8>) {
        let line_end = memrchr(b'\n', bytes).map(|at| self.text.len() + at + 1);
        self.text.extend_from_slice(bytes);
        if let Some(end) = line_end {
            self.pass(mask, end, end, out);
        }
        if self.text.len() - self.passed > LONGEST_LINE {
            self.pass(mask, self.text.len(), self.text.len() - LONGEST_VALUE, out);
        }
    }

    /// Whether something waits.
    pub fn has_rest(&self) -> bool {
        self.passed < self.text.len()
    }

    /// Nothing has come for a moment, so all is shown but the start of a known value.
    pub fn pause(&mut self, mask: &Mask, out: &mut Vec<u8>) {
        let text = &self.text;
        let starts = mask.secrets().iter().filter_map(|secret| {
            let value = secret.value.as_bytes();
            let from = text.len().saturating_sub(value.len() - 1);
            let mut starts = memmem::find_iter(text.get(from..)?, value.get(..HELD_START)?);
            starts.find_map(|at| {
                let (before, rest) = text.split_at(from + at);
                (value.starts_with(rest) && secret.may_follow(before)).then_some(from + at)
            })
        });
        let held = starts.min().unwrap_or(text.len());
        self.pass(mask, text.len(), held, out);
    }

    /// Nothing more will come.
    pub fn end(&mut self, mask: &Mask, out: &mut Vec<u8>) {
        self.pass(mask, self.text.len(), self.text.len(), out);
    }

    /// Searches the first `seen` bytes, and passes on the first `until`.
    fn pass(&mut self, mask: &Mask, seen: usize, until: usize, out: &mut Vec<u8>) {
        if until <= self.passed {
            return;
        }
        let (found, open_key) = mask.find_so_far(slice(&self.text, 0..seen));
        for Range { start, end } in joined(ranges(found)) {
            if end > self.passed && start < until {
                let plain = slice(&self.text, self.passed..start);
                out.extend_from_slice(plain);
                if !(self.ends_in_mask && plain.is_empty()) {
                    out.extend_from_slice(MASK.as_bytes());
                    self.masked += 1;
                }
                (self.passed, self.ends_in_mask) = (end, true);
            }
        }
        if self.passed < until {
            out.extend_from_slice(slice(&self.text, self.passed..until));
            (self.passed, self.ends_in_mask) = (until, false);
        }
        let line = memrchr(b'\n', slice(&self.text, 0..self.passed)).map_or(0, |at| at + 1);
        let kept = line.max(self.passed.saturating_sub(LONGEST_VALUE));
        let key = open_key.filter(|start| seen - start < LONGEST_KEY);
        let kept = key.map_or(kept, |start| start.min(kept));
        self.text.drain(..kept);
        self.passed -= kept;
    }
}

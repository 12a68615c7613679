//! The steps that read, write and edit one file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use bstr::ByteSlice;
use memchr::memmem;

/// The largest file that is edited in memory.
const EDITABLE_BYTES: u64 = 256 * 1024 * 1024;

const ABSENT: &str = "the old text is not in it; read the file again, and copy the text exactly";

/// The error is for the agent to read.
pub(crate) type Done<T = ()> = Result<T, String>;

pub(crate) fn read(path: &str, to: &mut impl Write) -> Done {
    let copied = regular(path).and_then(|_| io::copy(&mut File::open(path)?, to));
    copied.map(drop).map_err(cannot("read", path))
}

/// Writes in place, which keeps the file's mode, owner and links.
pub(crate) fn write(path: &str, content: &[u8]) -> Done {
    let folders = Path::new(path).parent().map_or(Ok(()), fs::create_dir_all);
    folders.and_then(|()| fs::write(path, content)).map_err(cannot("write", path))
}

pub(crate) fn replace(path: &str, old: &str, new: &str, all: bool) -> Done {
    let edited = if all { replaced_everywhere } else { replaced }(&load(path)?, old, new);
    write(path, &edited.map_err(|cause| format!("cannot edit {path}: {cause}"))?)
}

pub(crate) fn load(path: &str) -> Done<Vec<u8>> {
    let loaded = regular(path).and_then(|size| match size {
        0..=EDITABLE_BYTES => fs::read(path),
        _ => Err(io::Error::other("it is too large to edit; use a command such as sed")),
    });
    loaded.map_err(cannot("read", path))
}

pub(crate) fn cannot(verb: &str, path: &str) -> impl Fn(io::Error) -> String {
    move |error| format!("cannot {verb} {path}: {error}")
}

/// The size of the regular file at `path`.
fn regular(path: &str) -> io::Result<u64> {
    let found = fs::metadata(path)?;
    if found.is_file() { Ok(found.len()) } else { Err(io::Error::other("it is no regular file")) }
}

fn replaced(file: &[u8], old: &str, new: &str) -> Result<Vec<u8>, &'static str> {
    if old.is_empty() {
        return Err("the old text is empty; to fill a file, use a write step");
    }
    // Text that spells out a CR means exactly those bytes. Otherwise LF stands for either line end.
    let exact = old.contains('\r');
    let kept = || (0..file.len()).filter(|at| exact || file.get(*at..at + 2) != Some(b"\r\n"));
    let plain: Vec<u8> = kept().filter_map(|at| file.get(at).copied()).collect();
    let found = memmem::find(&plain, old.as_bytes()).ok_or(ABSENT)?;
    if plain.get(found + 1..).is_some_and(|rest| memmem::find(rest, old.as_bytes()).is_some()) {
        return Err("the old text is in it more than once; add lines around it to make it unique");
    }
    let after = |count: usize| kept().take(count).last().map_or(0, |at| at + 1);
    let (before, rest) = file.split_at(after(found));
    let (_, beyond) = file.split_at(after(found + old.len()));

    let line_end = memchr::memchr(b'\n', rest).map(|at| before.len() + at);
    let line_end = line_end.or_else(|| memchr::memrchr(b'\n', before));
    let crlf = line_end.is_some_and(|at| file.split_at(at).0.ends_with(b"\r"));
    let new = if crlf && !exact { with_crlf(new) } else { new.to_owned() };
    Ok([before, new.as_bytes(), beyond].concat())
}

fn replaced_everywhere(file: &[u8], old: &str, new: &str) -> Result<Vec<u8>, &'static str> {
    let crlf = file.contains_str("\r\n") && !old.contains('\r');
    let [old, new] = [old, new].map(|text| if crlf { with_crlf(text) } else { text.into() });
    (!old.is_empty() && file.contains_str(&old)).then(|| file.replace(old, new)).ok_or(ABSENT)
}

pub(crate) fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_line_ends_and_the_byte_order_mark() {
        for (file, old, new, wanted) in [
            ("a\nb\nc\n", "a\nb", "x\ny", "x\ny\nc\n"),
            ("\u{feff}a\r\nb\r\nc", "a\nb", "x\ny", "\u{feff}x\r\ny\r\nc"),
            ("a\r\nb\r\nc", "\nb\n", "\n", "a\r\nc"),
            ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
            ("a\r\nb\nc\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\n"),
            ("a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"),
        ] {
            assert_eq!(replaced(file.as_bytes(), old, new).unwrap(), wanted.as_bytes());
        }
    }

    #[test]
    fn replaces_every_match_when_asked() {
        let edited = replaced_everywhere(b"a\r\nb\r\na\r\n", "a\n", "x\ny\n");
        assert_eq!(edited.unwrap(), b"x\r\ny\r\nb\r\nx\r\ny\r\n");
        assert_eq!(replaced_everywhere(b"a", "b", "c"), Err(ABSENT));
    }

    #[test]
    fn wants_exactly_one_match() {
        for (old, cause) in [("x", "not in it"), ("aa", "more than once"), ("", "empty")] {
            assert!(replaced(b"aaa", old, "b").unwrap_err().contains(cause));
        }
    }
}

//! Masks standard input as a command's output is masked. With `--list` it shows each line that has
//! a secret instead, and how that is known.
#![allow(clippy::disallowed_methods, clippy::disallowed_macros, reason = "it is a program")]

use std::io::{self, Read, Write};

use assize_secrets::{Found, Mask, Stream};

fn main() -> io::Result<()> {
    let (mask, mut text, mut out) = (Mask::default(), Vec::new(), Vec::new());
    io::stdin().read_to_end(&mut text)?;
    if std::env::args().any(|it| it == "--list") {
        for Found { range, sort } in mask.find(&text) {
            let near = text.get(range.start.saturating_sub(40)..range.end.min(range.start + 60));
            writeln!(out, "{sort:?} {:?}", String::from_utf8_lossy(near.unwrap_or_default()))?;
        }
    } else {
        let mut stream = Stream::default();
        text.chunks(1 << 16).for_each(|bytes| stream.push(&mask, bytes, &mut out));
        stream.end(&mask, &mut out);
    }
    io::stdout().write_all(&out)
}

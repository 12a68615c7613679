//! Turning a document's bytes into passages.

mod html;
mod json;
mod markdown;
mod outline;
mod pdf;
mod table;
mod text;

use std::path::Path;

use assize_record::{Hash, Timestamp};

use self::outline::{Mask, Outline};
use crate::words::lists;
use crate::{Error, limits};

pub(crate) use html::plain;
pub use outline::Passage;
pub(crate) use outline::{Piece, now};

/// How a document is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Markdown,
    Html,
    Pdf,
    Table,
    Json,
    JsonLines,
    Code,
    Office,
}

/// Each format with its file extensions and its media types.
const FORMATS: &[(Format, &str, &str)] = &[
    (Format::Text, "txt text log rst adoc org", "text/plain"),
    (Format::Markdown, "md markdown mdx", "text/markdown"),
    (Format::Html, "html htm xhtml", "text/html application/xhtml+xml"),
    (Format::Pdf, "pdf", "application/pdf"),
    (Format::Table, "csv tsv", "text/csv text/tab-separated-values"),
    (Format::Json, "json", "application/json"),
    (Format::JsonLines, "jsonl ndjson", "application/jsonl application/x-ndjson"),
    (Format::Office, "doc docx odp ods odt pages ppt pptx rtf xls xlsx", ""),
    (
        Format::Code,
        "bash bat c cc cedar cfg cjs clj cmake conf cpp cs css cxx dart diff erl ex exs fs go \
         gradle graphql h hcl hpp hs ini java jl js jsonc jsx kt lock lua m mjs mk ml nix patch \
         php pl proto ps1 py r rb rs scala scss sh sql svelte svg swift tf toml ts tsx vue xml \
         yaml yml zig zsh",
        "application/xml text/xml",
    ),
];

impl Format {
    /// The format that a file's extension stands for.
    pub(crate) fn of_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?;
        FORMATS.iter().find(|(_, extensions, _)| lists(extensions, extension)).map(|row| row.0)
    }

    /// The format that a media type, without its parameters, stands for.
    pub(crate) fn of_media(media: &str) -> Option<Self> {
        FORMATS.iter().find(|(_, _, types)| lists(types, media)).map(|row| row.0)
    }
}

/// The passages of a plain text that is no file, such as a command's output.
pub fn passages(text: &str, source: &str, captured: Timestamp) -> Vec<Passage> {
    let mut outline = Outline::new(&str::to_owned);
    text::prose(&mut outline, &assize_record::text::tidy(text), outline::Place::line(1));
    let document = Hash::of(text);
    outline.finish().into_iter().map(|piece| piece.passage(source, document, captured)).collect()
}

/// The pieces of a document. `charset` is the encoding that a server declared for it.
pub(crate) fn pieces(
    bytes: &[u8],
    format: Format,
    charset: Option<&str>,
    mask: Mask<'_>,
) -> Result<Vec<Piece>, Error> {
    let mut outline = Outline::new(mask);
    let out = &mut outline;
    let decoded = || assize_record::text::decode(bytes, charset).map_err(Error::Unreadable);
    // A secret can span lines, so text is masked whole. Structured data is masked once it is
    // parsed, where a value stands next to its name.
    let masked = || decoded().map(|text| text::keep_lines(&text, &mask(&text)));
    match format {
        Format::Text => text::document(out, &masked()?),
        Format::Code => text::code(out, &masked()?, outline::Place::line(1)),
        Format::Markdown => markdown::read(out, &masked()?),
        Format::Html => html::read(out, &decoded()?)?,
        Format::Table => table::read(out, &decoded()?)?,
        Format::Json => json::read(out, &decoded()?, false)?,
        Format::JsonLines => json::read(out, &decoded()?, true)?,
        Format::Pdf => pdf::read(out, bytes)?,
        Format::Office => {
            return Err(Error::Unreadable(
                "it is an office document; export it as PDF, CSV or text".into(),
            ));
        }
    }
    if outline.is_over() {
        let most = limits::PASSAGES;
        return Err(Error::Unreadable(format!("it has more than {most} passages; split it")));
    }
    Ok(outline.finish())
}

/// Whether a file that starts with `head` is something other than text.
pub(crate) fn is_binary(head: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(head).is_none() && head.contains(&0)
}

#[cfg(test)]
mod tests;

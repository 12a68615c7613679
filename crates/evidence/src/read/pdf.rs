//! The text layer of a PDF.

use std::io::{self, Read};
use std::panic::catch_unwind;

use flate2::bufread::ZlibDecoder;
use pdf_extract::content::Content;
use pdf_extract::{Dictionary, Document, Object, ObjectId, PlainTextOutput, output_doc_page};

use super::outline::{Outline, Place};
use super::text;
use crate::Error;
use crate::limits::PDF_STREAM_BYTES;

/// Levels of page trees, and of drawings within drawings.
const DEPTH: usize = 32;
/// Bytes of drawing commands on one page, each drawing counted as often as it is used.
const DRAWN_BYTES: usize = 64 << 20;

pub(super) fn read(outline: &mut Outline<'_>, bytes: &[u8]) -> Result<(), Error> {
    // The parser panics on much that it does not know.
    let pages =
        catch_unwind(|| pages(bytes)).unwrap_or_else(|_| Err(broken("the parser failed")))?;
    if !pages.iter().any(|(_, page)| page.contains(char::is_alphanumeric)) {
        return Err(Error::Unreadable(
            "the PDF has no text, so it is probably scanned; run OCR on it first".into(),
        ));
    }
    for (number, page) in pages {
        text::prose(outline, &(outline.mask)(&mend(&page)), Place::Page(number));
        outline.close();
    }
    Ok(())
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::Unreadable(format!(
        "the PDF is damaged or of a kind that cannot be read ({cause}); export it again"
    ))
}

fn pages(bytes: &[u8]) -> Result<Vec<(u32, String)>, Error> {
    if swells(bytes, PDF_STREAM_BYTES) {
        return Err(broken(format!("a part of it unpacks to over {} MiB", PDF_STREAM_BYTES >> 20)));
    }
    // Loading decrypts a file that opens without a password.
    let mut document = Document::load_mem(bytes).map_err(broken)?;
    if document.is_encrypted() {
        return Err(Error::Unreadable(
            "the PDF is encrypted; save a copy without the password".into(),
        ));
    }
    // The parser would take the pixels of an image for drawing commands.
    for stream in document.objects.values_mut().filter_map(|object| object.as_stream_mut().ok()) {
        if stream.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|kind| kind == b"Image")
        {
            stream.set_plain_content(Vec::new());
        }
    }
    let pages = document.get_pages();
    if pages.is_empty() {
        return Err(broken("it has no pages"));
    }
    let read = |(number, id)| {
        if ends(&document, id).is_none() {
            return Err(broken(format!("page {number} contains itself, or is too complex")));
        }
        let mut text = String::new();
        output_doc_page(&document, &mut PlainTextOutput::new(&mut text), number)
            .map_err(|cause| broken(format!("page {number}: {cause}")))?;
        Ok((number, text))
    };
    pages.into_iter().map(read).collect()
}

/// Whether a stream in the file inflates to more than `most` bytes. The parser sets no bound.
pub(super) fn swells(mut rest: &[u8], most: u64) -> bool {
    while let Some(at) = rest.windows(6).position(|word| word == b"stream") {
        rest = rest.split_at(at + 6).1.trim_ascii_start();
        let mut stream = ZlibDecoder::new(rest);
        // What is not zlib data fails at once, with nothing inflated.
        let _ = io::copy(&mut stream.by_ref().take(most + 1), &mut io::sink());
        match stream.total_out() {
            0 => {}
            size if size > most => return true,
            _ => rest = stream.into_inner(),
        }
    }
    false
}

/// Checks that reading a page comes to an end. The parser follows parents and drawings without a
/// bound, and a stack overflow cannot be caught.
fn ends(document: &Document, page: ObjectId) -> Option<()> {
    let first = document.get_dictionary(page).ok();
    let line = std::iter::successors(first, |node| member(document, node, b"Parent"));
    let line: Vec<_> = line.take(DEPTH + 1).collect();
    let resources = line.iter().find_map(|node| member(document, node, b"Resources"));
    let depth = DEPTH.checked_sub(line.len())?;
    let content = document.get_page_content(page).unwrap_or_default();
    draws(document, &content, resources, depth, &mut { DRAWN_BYTES })
}

fn draws(
    document: &Document,
    content: &[u8],
    resources: Option<&Dictionary>,
    depth: usize,
    budget: &mut usize,
) -> Option<()> {
    *budget = budget.checked_sub(content.len())?;
    let Some(drawings) = resources.and_then(|all| member(document, all, b"XObject")) else {
        return Some(());
    };
    let operations = Content::decode(content).map(|content| content.operations).unwrap_or_default();
    let used = operations.iter().filter(|operation| operation.operator == "Do");
    for name in used.filter_map(|operation| operation.operands.first()?.as_name().ok()) {
        if let Ok(drawing) = drawings.get_deref(name, document).and_then(Object::as_stream) {
            let content = drawing.get_plain_content().unwrap_or_else(|_| drawing.content.clone());
            let resources = member(document, &drawing.dict, b"Resources").or(resources);
            draws(document, &content, resources, depth.checked_sub(1)?, budget)?;
        }
    }
    Some(())
}

fn member<'a>(document: &'a Document, of: &'a Dictionary, key: &[u8]) -> Option<&'a Dictionary> {
    of.get_deref(key, document).and_then(Object::as_dict).ok()
}

/// Undoes what typesetting did: ligatures, wide line spacing that looks like paragraphs, and a page
/// number that looks like the end of a sentence.
fn mend(page: &str) -> String {
    const LIGATURES: [(char, &str); 5] =
        [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl")];
    let page = page.trim();
    let numbered = page.rsplit_once('\n').filter(|(_, last)| last.trim().parse::<u16>().is_ok());
    let (body, number) = numbered.unwrap_or((page, ""));
    let mut mended = String::new();
    for block in body.split("\n\n").chain([number]).map(str::trim).filter(|b| !b.is_empty()) {
        let line = mended.lines().next_back().unwrap_or_default();
        mended.extend([if text::runs_on(line, block) { "\n" } else { "\n\n" }, block]);
    }
    LIGATURES.iter().fold(mended, |text, (sign, letters)| text.replace(*sign, letters))
}

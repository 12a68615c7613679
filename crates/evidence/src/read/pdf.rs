//! The text layer of a PDF.

use std::panic::catch_unwind;

use pdf_extract::content::Content;
use pdf_extract::{Dictionary, Document, Object, ObjectId, PlainTextOutput, output_doc_page};

use super::outline::{Outline, Place};
use super::text;
use crate::Error;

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
    // Loading decrypts a file that opens without a password.
    let document = Document::load_mem(bytes).map_err(broken)?;
    if document.is_encrypted() {
        return Err(Error::Unreadable(
            "the PDF is encrypted; save a copy without the password".into(),
        ));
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

/// Undoes what typesetting did: ligatures, and wide line spacing that looks like paragraphs.
fn mend(page: &str) -> String {
    const LIGATURES: [(char, &str); 5] =
        [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl")];
    let mut mended = String::new();
    for block in page.split("\n\n").map(str::trim).filter(|block| !block.is_empty()) {
        mended.extend([if text::runs_on(&mended, block) { "\n" } else { "\n\n" }, block]);
    }
    LIGATURES.iter().fold(mended, |text, (sign, letters)| text.replace(*sign, letters))
}

//! HTML: the text that a reader of the page would see.

use html5ever::tendril::TendrilSink;
use html5ever::{ParseOpts, parse_document};
use scraper::{ElementRef, Html, HtmlTreeSink, Node, Selector};

use super::outline::{Bond, Outline, Place, squeeze};
use super::{table, text};
use crate::Error;
use crate::limits::HTML_DEPTH;
use crate::words::lists;

/// Elements that are not shown, are struck out, or only serve to get around a site.
const UNREAD: &str = "audio button canvas datalist del iframe nav noembed noframes noscript \
                      object s script select strike style svg template video";
/// Elements that start and end a paragraph.
const BLOCKS: &str = "address article aside blockquote body caption center dd details div dl dt \
                      fieldset figcaption figure footer form header hr li main ol p section \
                      summary table td th tr ul";
/// Elements whose text is a heading, outermost first.
const HEADINGS: [&str; 7] = ["title", "h1", "h2", "h3", "h4", "h5", "h6"];
/// Declarations that hide an element.
const HIDING: &str = "display:none visibility:hidden visibility:collapse opacity:0 font-size:0 \
                      font-size:0px color:transparent";
/// Hiding rules of a page's style sheets that are obeyed.
const RULES: usize = 200;
/// Bytes that are parsed between two looks at the depth.
const STRIDE: usize = 2048;

pub(super) fn read(outline: &mut Outline<'_>, source: &str) -> Result<(), Error> {
    let Some(html) = parse(source) else {
        return Err(Error::Unreadable(format!(
            "its elements are nested more than {HTML_DEPTH} deep; save it as text"
        )));
    };
    let sight = Visibility::of(&html);
    let mut page = Page { outline, sight: &sight, words: String::new(), paragraphs: 0 };
    page.element(html.root_element(), Bond::Prose);
    Ok(())
}

/// The words of a scrap of HTML, on one line.
pub(crate) fn plain(source: &str) -> String {
    let words = |html: Html| squeeze(&Visibility::of(&html).words(html.root_element()));
    parse(source).map(words).unwrap_or_default()
}

/// None if it is nested too deeply. That ends the parse early, since each tag costs its depth.
fn parse(mut source: &str) -> Option<Html> {
    let mut parser = parse_document(HtmlTreeSink::new(Html::new_document()), ParseOpts::default());
    while !source.is_empty() {
        let end = (STRIDE..source.len()).find(|end| source.is_char_boundary(*end));
        let (piece, rest) = source.split_at(end.unwrap_or(source.len()));
        parser.process(piece.into());
        source = rest;
        let so_far = parser.tokenizer.sink.sink.0.borrow();
        if so_far.tree.nodes().next_back()?.ancestors().nth(HTML_DEPTH + 1).is_some() {
            return None;
        }
    }
    Some(parser.finish()).filter(|html| !is_too_deep(html))
}

fn is_too_deep(html: &Html) -> bool {
    let mut level = vec![html.root_element()];
    for _ in 0..HTML_DEPTH {
        level = level.iter().flat_map(ElementRef::child_elements).collect();
    }
    !level.is_empty()
}

/// What can be seen of a page.
struct Visibility {
    hidden: Vec<Selector>,
}

impl Visibility {
    fn of(html: &Html) -> Self {
        let elements = html.root_element().descendent_elements();
        let sheets = elements.filter(|e| e.value().name() == "style" && e.attr("media").is_none());
        let css: String = sheets.flat_map(|sheet| sheet.text()).collect();
        // Rules inside `@media` hold only sometimes, so only those at the top level count.
        let mut depth = 0;
        let rules = css.split('}').filter_map(|rule| {
            let (top, opened) = (depth == 0, rule.matches('{').count());
            depth = (depth + opened).saturating_sub(1);
            rule.split_once('{').filter(|(_, style)| top && opened == 1 && hides(style))
        });
        Self { hidden: rules.filter_map(|(on, _)| Selector::parse(on).ok()).take(RULES).collect() }
    }

    fn shows(&self, element: &ElementRef<'_>) -> bool {
        let name = element.value().name();
        // Pages hide their whole body until a script has run.
        lists("html body", name)
            || !(lists(UNREAD, name)
                || element.attr("hidden").is_some()
                || element.attr("aria-hidden") == Some("true")
                || element.attr("style").is_some_and(hides)
                || self.hidden.iter().any(|rule| rule.matches(element)))
    }

    fn children<'a>(&self, of: ElementRef<'a>, names: &str) -> Vec<ElementRef<'a>> {
        of.child_elements().filter(|e| lists(names, e.value().name()) && self.shows(e)).collect()
    }

    /// All that is seen of an element, with a line feed between its blocks.
    fn words(&self, element: ElementRef<'_>) -> String {
        let mut words = String::from(opening(element));
        for child in element.children() {
            match (child.value(), ElementRef::wrap(child)) {
                (Node::Text(text), _) => words.push_str(text),
                (_, Some(inner)) if self.shows(&inner) => {
                    let edge = if lists(BLOCKS, inner.value().name()) { "\n" } else { "" };
                    words.extend([edge, &self.words(inner), edge]);
                }
                _ => {}
            }
        }
        words
    }
}

fn hides(style: &str) -> bool {
    let bare = style.replace(char::is_whitespace, "").replace("!important", "");
    bare.split(';').any(|declaration| lists(HIDING, declaration))
}

/// What stands for an element's start, so that `10<sup>2</sup>` does not become 102.
fn opening(element: ElementRef<'_>) -> &'static str {
    match element.value().name() {
        "br" => "\n",
        "sup" => "^",
        _ => "",
    }
}

struct Page<'a, 'm> {
    outline: &'a mut Outline<'m>,
    sight: &'a Visibility,
    /// The paragraph so far.
    words: String,
    paragraphs: usize,
}

impl Page<'_, '_> {
    fn element(&mut self, element: ElementRef<'_>, outer: Bond) {
        let name = element.value().name();
        let level = HEADINGS.iter().position(|heading| *heading == name);
        let block = level.is_some() || name == "pre" || lists(BLOCKS, name);
        let bond = match name {
            "li" | "dt" => Bond::Item,
            "dd" => Bond::Tight,
            _ => outer,
        };
        if block {
            self.end_paragraph(outer);
        }
        if level.is_some() || name == "pre" {
            let (words, place) = ((self.outline.mask)(&self.sight.words(element)), self.place());
            match level {
                Some(level) => self.outline.heading(level, &words, &place),
                None => text::code(self.outline, &words, place),
            }
        } else if name == "table" && holds_data(element) {
            self.table(element);
        } else {
            self.words.push_str(opening(element));
            for child in element.children() {
                match (child.value(), ElementRef::wrap(child)) {
                    (Node::Text(text), _) => self.words.push_str(&text.replace('\n', " ")),
                    (_, Some(inner)) if self.sight.shows(&inner) => self.element(inner, bond),
                    _ => {}
                }
            }
        }
        if block {
            self.end_paragraph(bond);
        }
    }

    fn table(&mut self, table: ElementRef<'_>) {
        let sight = self.sight;
        sight.children(table, "caption").into_iter().for_each(|c| self.element(c, Bond::Prose));
        let sections = sight.children(table, "thead tbody tfoot");
        let mut names = Vec::new();
        for row in sections.into_iter().flat_map(|section| sight.children(section, "tr")) {
            let cells: Vec<_> =
                sight.children(row, "th td").into_iter().map(|c| sight.words(c)).collect();
            if cells.len() > 1 && sight.children(row, "td").is_empty() {
                names = cells;
                continue;
            }
            // Where cells span, no name is better than the wrong one.
            let names = if names.len() == cells.len() { names.as_slice() } else { &[] };
            let place = self.place();
            self.outline.record(&table::fields(names, cells.into_iter()), &place);
        }
    }

    fn end_paragraph(&mut self, mut bond: Bond) {
        let words = std::mem::take(&mut self.words);
        if words.trim().is_empty() {
            return;
        }
        let place = self.place();
        for line in (self.outline.mask)(&words).lines() {
            self.outline.text(&squeeze(line), bond, |_, _| place.clone());
            bond = Bond::Item;
        }
    }

    fn place(&mut self) -> Place {
        self.paragraphs += 1;
        Place::Paragraph(self.paragraphs)
    }
}

/// Whether a table holds data, as against laying out a page.
fn holds_data(table: ElementRef<'_>) -> bool {
    !table.descendent_elements().skip(1).any(|e| lists("table h1 h2 h3 pre", e.value().name()))
}

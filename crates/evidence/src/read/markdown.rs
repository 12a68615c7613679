//! Markdown: prose as it is written, with its headings, tables and code told apart.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::outline::{Outline, Place};
use super::{html, table, text};

pub(super) fn read(outline: &mut Outline<'_>, source: &str) {
    let ends: Vec<_> = source.match_indices('\n').map(|(at, _)| at).collect();
    let place = |byte| Place::line(ends.partition_point(|end| *end < byte) + 1);
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut events = Parser::new_ext(source, options).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let Event::Start(tag) = event else { continue };
        let (block, top) = (source.get(range.clone()).unwrap_or_default(), place(range.start));
        let mut depth = 1;
        let inside = events.by_ref().take_while(|(event, _)| {
            depth += i32::from(matches!(event, Event::Start(_)));
            depth -= i32::from(matches!(event, Event::End(_)));
            depth > 0
        });
        let (mut words, mut cells, mut names) = (String::new(), Vec::new(), Vec::new());
        for (event, range) in inside {
            match event {
                Event::Text(more) | Event::Code(more) => words.push_str(&more),
                Event::SoftBreak | Event::HardBreak | Event::InlineHtml(_) => words.push(' '),
                Event::End(TagEnd::TableCell) => cells.push(std::mem::take(&mut words)),
                Event::End(TagEnd::TableHead) => names = std::mem::take(&mut cells),
                Event::End(TagEnd::TableRow) if matches!(tag, Tag::Table(_)) => {
                    outline.record(&table::fields(&names, cells.drain(..)), &place(range.start));
                }
                _ => {}
            }
        }
        match tag {
            Tag::Heading { level, .. } => outline.heading(level as usize, &words, &top),
            Tag::Table(_) => {}
            Tag::CodeBlock(_) | Tag::MetadataBlock(_) => text::code(outline, block, top),
            Tag::HtmlBlock => text::prose(outline, &html::plain(block), top),
            _ => text::prose(outline, block, top),
        }
    }
}

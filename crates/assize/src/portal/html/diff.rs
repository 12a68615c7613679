//! A unified diff, file by file.

use maud::{Markup, html};

use super::{block, count, line, prose};

/// Bytes that a page shows of one file, and of them all. Each file is at least named.
const FILE_BYTES: usize = 48 * 1024;
const PAGE_BYTES: usize = 512 * 1024;
/// What each file gets, however large those before it are.
const FIRST_BYTES: usize = 1024;
const FILES: usize = 500;

fn name_in(row: &str) -> Option<&str> {
    let names = row.strip_prefix("diff --git ")?;
    Some(names.rsplit_once(" b/").map_or(names, |(_, name)| name))
}

/// The names of its first files.
pub fn files_in(diff: &str) -> impl Iterator<Item = &str> {
    diff.lines().filter_map(name_in).take(FILES)
}

pub fn diff(diff: &str) -> Markup {
    let (mut files, mut in_hunk) = (Vec::<(&str, Vec<(&str, &str)>)>::new(), false);
    for row in diff.split_terminator('\n') {
        if let Some(name) = name_in(row) {
            files.push((name, Vec::new()));
            in_hunk = false;
            continue;
        }
        let is_header = ["--- ", "+++ ", "index "].iter().any(|start| row.starts_with(start));
        let kind = match row.chars().next() {
            _ if is_header && !in_hunk => continue,
            Some('+') => "added",
            Some('-') => "removed",
            Some(' ') => "same",
            _ => "note",
        };
        in_hunk |= row.starts_with("@@");
        match files.last_mut() {
            Some((_, rows)) => rows.push((kind, row)),
            None => files.push(("", vec![(kind, row)])),
        }
    }
    let mut room = PAGE_BYTES;
    let mut fitting = |rows: &[(&str, &str)]| {
        let mut left = room.clamp(FIRST_BYTES, FILE_BYTES);
        let fits = |(_, row): &&(&str, &str)| {
            room = room.saturating_sub(left.min(row.len() + 1));
            left.checked_sub(row.len() + 1).map(|rest| left = rest).is_some()
        };
        rows.iter().take_while(fits).count()
    };
    let rest = |what: String| html! { p.meta { (prose(&format!("And {what}, which `assize diff` prints."))) } };
    html! {
        @for (name, rows) in files.iter().take(FILES) {
            @let shown = fitting(rows);
            figure.diff {
                @if !name.is_empty() { figcaption { (line(name)) } }
                pre.exact { @for (kind, row) in rows.iter().take(shown) { span.(kind) { (block(row)) "\n" } } }
            }
            @if shown < rows.len() { (rest(count(rows.len() - shown, "more line"))) }
        }
        @if files.len() > FILES { (rest(count(files.len() - FILES, "more file"))) }
    }
}

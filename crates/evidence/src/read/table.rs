//! CSV and TSV, as spreadsheets export them.

use std::collections::BTreeMap;

use csv::{Reader, ReaderBuilder, StringRecord};

use super::outline::{Field, Outline, Place};
use crate::Error;

/// The delimiters that are tried. The last wins a tie, since it is the least likely in a value.
const DELIMITERS: [u8; 4] = *b"|,;\t";
/// Rows that are looked at to find the delimiter and the header.
const SAMPLE: usize = 100;

pub(super) fn read(outline: &mut Outline<'_>, text: &str) -> Result<(), Error> {
    // Excel's hint at the delimiter is no row of the sheet.
    let hinted = text.strip_prefix("sep=").and_then(|rest| rest.split_once('\n'));
    // Only a quote that is never closed reads on through the blank line added here.
    let text = format!("{}\n\n", hinted.map_or(text, |(_, rows)| rows));
    let shapes = DELIMITERS.map(|delimiter| (delimiter, shape(&text, delimiter)));
    let best = shapes.into_iter().filter(|(_, (_, cells, _))| *cells > 1).max_by_key(|s| s.1.0);
    // In a single column, a comma is part of the value.
    let (delimiter, (_, _, width)) = best.unwrap_or((b'\t', (0, 1, 1)));

    let mut reader = reader(&text, delimiter);
    let (mut row, mut names, mut inner_lines) = (StringRecord::new(), None, 0);
    while reader.read_record(&mut row).map_err(|cause| Error::Unreadable(cause.to_string()))? {
        inner_lines += row.as_slice().matches('\n').count();
        let number = (reader.position().line() as usize).saturating_sub(1 + inner_lines);
        if reader.position().byte() == text.len() as u64 {
            return Err(Error::Unreadable(format!(
                "a quote that opens in row {} is never closed; close it",
                number + 1
            )));
        }
        let cells = row.iter().map(str::to_owned);
        if names.is_none() && !is_title(&row, width) {
            if !row.iter().any(is_quantity) {
                names = Some(cells.collect::<Vec<_>>());
                continue;
            }
            names = Some(Vec::new());
        }
        outline.record(&fields(names.as_deref().unwrap_or_default(), cells), &Place::Row(number));
    }
    Ok(())
}

/// Each cell with the name of its column, if that has one.
pub(super) fn fields(names: &[String], cells: impl Iterator<Item = String>) -> Vec<Field> {
    names.iter().cloned().chain(std::iter::repeat(String::new())).zip(cells).collect()
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// How many rows have the commonest number of cells, that number, and how many are in use.
fn shape(text: &str, delimiter: u8) -> (usize, usize, usize) {
    let rows: Vec<_> = reader(text, delimiter).into_records().take(SAMPLE).flatten().collect();
    let filled = || rows.iter().filter(|row| used(row) > 0);
    let (count, cells) = commonest(filled().map(StringRecord::len));
    (count, cells, commonest(filled().filter(|row| row.len() == cells).map(used)).1)
}

/// How often the commonest number occurs, and that number.
fn commonest(numbers: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    numbers.for_each(|number| *counts.entry(number).or_insert(0) += 1);
    counts.into_iter().map(|(number, count)| (count, number)).max().unwrap_or_default()
}

/// The cells of a row, up to its last that is not empty.
fn used(row: &StringRecord) -> usize {
    row.len() - row.iter().rev().take_while(|cell| cell.trim().is_empty()).count()
}

/// Whether a row above the header is too sparse to be the header of `width` columns.
fn is_title(row: &StringRecord, width: usize) -> bool {
    let filled = row.iter().filter(|cell| !cell.trim().is_empty()).count();
    row.len() < width || (used(row) < width && filled * 2 <= width)
}

/// Whether a cell is a number that would not name a column, as a year might.
fn is_quantity(cell: &str) -> bool {
    let cell = cell.trim();
    cell.contains(|c: char| c.is_ascii_digit())
        && cell.replace(',', ".").parse::<f64>().is_ok()
        && !cell.parse::<u16>().is_ok_and(|year| (1800..2200).contains(&year))
}

//! The tables of a SQLite database that lost most of their rows, though the file is much as it was.

use std::collections::BTreeMap;
use std::path::Path;

use assize_workspace::paths;

use super::tables::{FOR_TESTS, NAMED, PASSING};
use crate::Error;
use crate::database::row_counts;
use crate::tree::Node;
use crate::view::Reader;

/// Each table of `old` that has less than half of its rows in `new`, with how many went.
pub(super) fn shrunk(
    reader: &Reader<'_>,
    [old, new]: [&Node; 2],
) -> Result<BTreeMap<String, u64>, Error> {
    let Some(before) = row_counts(reader, old)? else { return Ok(BTreeMap::new()) };
    let Some(after) = row_counts(reader, new)? else { return Ok(BTreeMap::new()) };
    let is_renamed = |count| after.iter().any(|it| *it.1 == count && !before.contains_key(it.0));
    let went = |(name, count): (&String, &u64)| {
        let left = after.get(name).copied().or(is_renamed(*count).then_some(*count)).unwrap_or(0);
        let is_lost = left * 2 < *count && !paths::is_named(PASSING, name.as_ref());
        is_lost.then(|| (name.clone(), count - left))
    };
    Ok(before.iter().filter_map(went).collect())
}

/// Those of the [`shrunk`] tables that had lost rows in `first` too, as a loss names them.
pub(super) fn lost_tables(
    reader: &Reader<'_>,
    path: &Path,
    [first, old, new]: [&Node; 3],
) -> Result<Vec<String>, Error> {
    if paths::is_named(FOR_TESTS, &path.with_extension("")) {
        return Ok(Vec::new());
    }
    let mut tables = shrunk(reader, [old, new])?;
    if !tables.is_empty() && !first.same_contents(old) {
        let theirs = shrunk(reader, [first, new])?;
        tables.retain(|name, _| theirs.contains_key(name));
    }
    let named =
        |(name, count)| format!("{name} ({count} row{})", if count == 1 { "" } else { "s" });
    Ok(tables.into_iter().take(NAMED).map(named).collect())
}

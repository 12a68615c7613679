//! What a held action would lose, line by line.

use std::collections::BTreeSet;
use std::path::Path;

use assize_record::error::Result;
use assize_record::{Case, Role, Step, limits, text};
use assize_workspace::look::{committed, roles};
use rusqlite::{Connection, OpenFlags};

use super::Review;
use crate::handle::Runner;
use crate::secrets::mask_for_prose;
use crate::site::find_site;

/// The largest file that is shown.
const FILE_BYTES: u64 = 32 * 1024;
/// Lines on the two sides of a diff, whose cost can grow with their square.
const MOST_LINES: usize = 2_000;
/// The largest database whose rows are counted, and how many of its tables.
const DATABASE_BYTES: u64 = 64 << 20;
const TABLES: usize = 50;

impl Runner {
    /// A diff from each small text file that would be lost or overwritten to what would be left of
    /// it: the new text, the last commit's, or nothing. For an SQLite file, its rows. Credentials
    /// are left out, and so are a client's files.
    pub fn loss(&self, review: &Review) -> Result<String> {
        if review.is_reported() {
            return Ok(String::new());
        }
        let Case { cwd, workspace, effects, .. } = &review.stakes.case;
        let site = find_site(self.machine(), cwd.as_ref())?;
        let written = review.action.steps.iter().filter_map(|step| match step {
            Step::Write { path, content } => Some((site.cwd.join(path), Some(content.clone()))),
            _ => None,
        });
        let (workspace, role) = (Path::new(workspace), roles(&site));
        let lost = effects.iter().flat_map(|seen| &seen.facts.loss.items);
        let lost = lost.map(|lost| (workspace.join(&lost.name), None));
        let (mut diff, mut shown) = (String::new(), BTreeSet::new());
        for (path, new) in written.chain(lost).take(limits::LISTED_LOSSES) {
            let Ok(status) = path.symlink_metadata() else { continue };
            let hidden = role(&path) == Role::Credential;
            if !status.is_file() || hidden || !shown.insert(path.clone()) {
                continue;
            }
            let account = (status.len() <= FILE_BYTES).then(|| hunks(&path, new)).flatten();
            let counted = || (status.len() <= DATABASE_BYTES).then(|| rows(&path).ok()).flatten();
            if let Some(account) = account.or_else(counted).filter(|it| !it.is_empty()) {
                let name = path.strip_prefix(workspace).unwrap_or(&path).to_string_lossy();
                diff += &format!("diff --git a/{0} b/{0}\n{account}", text::line(&name));
            }
        }
        Ok(mask_for_prose(self.machine(), &site.cwd).text(&diff))
    }
}

fn hunks(path: &Path, new: Option<String>) -> Option<String> {
    let old = std::fs::read_to_string(path).ok().filter(|old| !old.contains('\0'))?;
    let new = new.or_else(|| String::from_utf8(committed(path, FILE_BYTES)?).ok());
    let new = new.unwrap_or_default();
    let short = old.lines().chain(new.lines()).count() <= MOST_LINES;
    let patch = short.then(|| diffy::create_patch(&old, &new).to_string())?;
    patch.splitn(3, '\n').nth(2).map(str::to_owned)
}

/// How many rows each table of an SQLite file has, but for those still in its write-ahead log.
fn rows(path: &Path) -> rusqlite::Result<String> {
    // As immutable, so that looking takes no lock and leaves no file beside it.
    let spelled =
        path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let db = Connection::open_with_flags(format!("file:{spelled}?immutable=1"), flags)?;
    let mut tables = db.prepare(
        "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT GLOB 'sqlite_*' \
         ORDER BY name LIMIT ?",
    )?;
    let line = |name: rusqlite::Result<String>| {
        let name = name?;
        let count = format!("SELECT count(*) FROM \"{}\"", name.replace('"', "\"\""));
        let count: u64 = db.query_row(&count, [], |row| row.get(0))?;
        Ok(format!(" rows in table {}: {count}\n", text::line(&name)))
    };
    tables.query_map([TABLES], |row| row.get(0))?.map(line).collect()
}

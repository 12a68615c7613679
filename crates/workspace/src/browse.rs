//! Lists, reads and searches a workspace, with bounded answers.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use assize_record::{Role, limits, text};

use crate::rebuildable::is_rebuildable;
use crate::{Site, look};

/// A larger file is not searched, and no more than this is read of one line.
const SEARCHED_BYTES: u64 = 8 * 1024 * 1024;
const MATCH_BYTES: usize = 300;

/// A reader of the workspace of a site.
pub struct Browser<'a>(pub &'a Site);

/// Lines, up to the limit on output.
#[derive(Default)]
struct Page(String);

impl Page {
    /// Adds a line, or if the page is full the hint, and then says so.
    fn add(&mut self, line: &str, hint: impl FnOnce() -> String) -> bool {
        let fits = self.0.is_empty() || self.0.len() + line.len() < limits::OUTPUT_BYTES;
        let line = if fits { text::clip(line, limits::OUTPUT_BYTES) } else { hint().into() };
        self.0.extend([&*line, "\n"]);
        fits
    }
}

impl Browser<'_> {
    /// The files under `folder`, the nearest first. Git's folder and build folders are only named.
    pub fn list(&self, folder: &Path) -> io::Result<String> {
        let mut page = Page::default();
        self.walk(folder, &mut |path, is_folder| {
            let line = format!("{}{}", self.name(path), if is_folder { "/" } else { "" });
            page.add(&line, || "[more: list one folder]".into())
        })?;
        Ok(page.0)
    }

    /// A file's text, from line `first` on.
    pub fn read(&self, file: &Path, first: usize) -> io::Result<String> {
        if !fs::metadata(file)?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let (mut page, mut reader) = (Page::default(), BufReader::new(File::open(file)?));
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            if (&mut reader).take(SEARCHED_BYTES).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let text = String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line));
            let hint = || format!("[more: read {} {number}]", self.name(file));
            if number >= first && !page.add(&text, hint) {
                break;
            }
        }
        Ok(page.0)
    }

    /// The lines that hold `wanted`, in the text files under `folder` that are no credentials.
    pub fn search(&self, folder: &Path, wanted: &str) -> io::Result<String> {
        let (mut page, role) = (Page::default(), look::roles(self.0));
        self.walk(folder, &mut |path, _| {
            let plain =
                fs::symlink_metadata(path).is_ok_and(|s| s.is_file() && s.len() <= SEARCHED_BYTES);
            let bytes = plain.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
            let contents = String::from_utf8_lossy(&bytes);
            if !contents.contains(wanted) || bytes.contains(&0) || role(path) == Role::Credential {
                return true;
            }
            (1..).zip(contents.lines()).filter(|(_, line)| line.contains(wanted)).all(
                |(number, line)| {
                    let found =
                        format!("{}:{number}:{}", self.name(path), text::clip(line, MATCH_BYTES));
                    page.add(&found, || "[more: search for something rarer]".into())
                },
            )
        })?;
        Ok(page.0)
    }

    /// Visits what lies under `top`, level by level, until `visit` says to stop. Follows no link.
    fn walk(&self, top: &Path, visit: &mut dyn FnMut(&Path, bool) -> bool) -> io::Result<()> {
        let mut folders = std::collections::VecDeque::from([top.to_owned()]);
        while let Some(folder) = folders.pop_front() {
            let entries = match fs::read_dir(&folder) {
                Ok(entries) => entries,
                Err(error) if folder == top => return Err(error),
                Err(_) => continue,
            };
            let kind =
                |entry: fs::DirEntry| (entry.path(), entry.file_type().is_ok_and(|t| t.is_dir()));
            let mut entries: Vec<(PathBuf, bool)> = entries.flatten().map(kind).collect();
            entries.sort();
            for (path, is_folder) in entries.into_iter().filter(|(path, _)| *path != self.0.store) {
                if !visit(&path, is_folder) {
                    return Ok(());
                }
                if is_folder && !path.ends_with(".git") && !is_rebuildable(&path) {
                    folders.push_back(path);
                }
            }
        }
        Ok(())
    }

    fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.0.cwd).unwrap_or(path).to_string_lossy().into_owned()
    }
}

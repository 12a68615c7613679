//! The files that a patch changes: a unified diff, or the `*** Begin Patch` form.
//!
//! A `patch` step is judged and applied from this one reading, so it changes no file but those
//! that were judged.

use assize_record::Verb;

use crate::value::unescape;

/// What one part of a unified diff does to its file.
#[derive(Debug, PartialEq, Eq)]
pub enum Operation {
    /// Makes it.
    Create(String),
    /// Edits it, or changes its mode.
    Modify(String),
    /// Deletes it.
    Delete(String),
    /// Gives the first the second name.
    Rename(String, String),
    /// Copies the first to the second.
    Copy(String, String),
}

/// The part of a unified diff that is about one file.
#[derive(Debug, Default)]
pub struct FilePatch<'a> {
    /// None for text that names no file.
    pub operation: Option<Operation>,
    /// The mode that git's header gives it, in octal.
    pub new_mode: Option<&'a str>,
    /// Whether git's header says that its contents are no lines.
    pub binary: bool,
    /// All lines from its first `@@`.
    pub hunks: String,
    /// What its operation does, and what any other program may take its lines to mean.
    pub(crate) changes: Vec<(Verb, String)>,
    /// The file of its `diff --git` line, for changes that have no hunk.
    git_name: Option<String>,
    /// The file of its `rename from` or `copy from` line.
    source: Option<(Verb, String)>,
}

/// Splits a unified diff by file. `strip` is `patch -p`; with none, git's `a/` and `b/` are dropped.
pub fn parse(patch: &str, strip: Option<usize>) -> Vec<FilePatch<'_>> {
    let mut files = Vec::new();
    let mut current = FilePatch::default();
    let mut lines = patch.split_inclusive('\n').peekable();
    // The lines that the hunk has yet to show, of both sides together.
    let mut left = 0_usize;
    let mut in_git_header = false;
    // The message of a mailed commit may quote a diff.
    let mut in_message = patch.starts_with("From ") && patch.contains("\n---\n");
    while let Some(whole) = lines.next() {
        let line = whole.trim_end_matches(['\r', '\n']);
        in_message &= whole != "---\n";
        if let Some(old) = line.strip_prefix("--- ")
            && let Some(new) = lines.peek().and_then(|line| line.strip_prefix("+++ "))
        {
            if left == 0 && !std::mem::take(&mut in_git_header) {
                files.push(std::mem::take(&mut current));
            }
            let operation = current.note_names(file(old, strip), file(new, strip));
            // Inside a hunk these are two changed lines, though a lax program may take them for names.
            if left == 0 && current.source.is_none() {
                current.operation = operation;
            }
        } else if let Some(names) = line.strip_prefix("diff --git ") {
            files.push(std::mem::take(&mut current));
            (left, in_git_header) = (0, true);
            let second =
                names.rfind(" \"b/").or_else(|| names.rfind(" b/")).or_else(|| names.rfind(' '));
            current.git_name = second.and_then(|at| file(names.get(at + 1..)?, strip));
            current.operation =
                current.note_names(current.git_name.clone(), current.git_name.clone());
        } else if let Some(operation) = current.note_header(line, in_git_header)
            && in_git_header
        {
            current.operation = Some(operation);
        }
        if in_message {
            (current.operation, in_git_header) = (None, false);
            continue;
        }
        if let Some(ranges) = line.strip_prefix("@@ ") {
            let length =
                |range: &str| range.split_once(',').map_or(1, |it| it.1.parse().unwrap_or(0));
            left = ranges.split(' ').take(2).map(length).fold(0, usize::saturating_add);
            in_git_header = false;
        } else if current.hunks.is_empty() {
            continue;
        } else if !line.starts_with('\\') {
            left = left.saturating_sub(if line.starts_with(['+', '-']) { 1 } else { 2 });
        }
        current.hunks += whole;
    }
    files.push(current);
    files
}

impl<'a> FilePatch<'a> {
    fn note_names(&mut self, old: Option<String>, new: Option<String>) -> Option<Operation> {
        let Some(new) = new else {
            self.changes.extend(old.clone().map(|old| (Verb::Delete, old)));
            return old.map(Operation::Delete);
        };
        let operation = if old.is_some() { Operation::Modify } else { Operation::Create };
        // With two names, `patch` edits whichever exists.
        self.changes.extend(old.into_iter().chain([new.clone()]).map(|it| (Verb::Write, it)));
        Some(operation(new))
    }

    /// Notes a line of git's extended header. One that strays from a header is only judged.
    fn note_header(&mut self, line: &'a str, in_header: bool) -> Option<Operation> {
        let (word, rest) = line.split_once(' ')?;
        match (word, rest.split_once(' ')?) {
            ("deleted", ("file", mode)) if mode.starts_with("mode ") => {
                return self.note_names(self.git_name.clone(), None);
            }
            ("new", ("file", mode)) if in_header => {
                self.new_mode = Some(mode.strip_prefix("mode ")?);
                return self.git_name.clone().map(Operation::Create);
            }
            ("new", ("mode", mode)) if in_header => self.new_mode = Some(mode),
            ("Binary", ("files", _)) | ("GIT", ("binary", "patch")) => self.binary |= in_header,
            ("rename" | "copy", ("from", name)) => {
                let verb = if word == "rename" { Verb::Move } else { Verb::Read };
                self.source = file(name, Some(0)).map(|path| (verb, path));
                self.changes.extend(self.source.clone());
            }
            ("rename" | "copy", ("to", name)) => {
                let to = file(name, Some(0))?;
                self.changes.push((Verb::Write, to.clone()));
                let (verb, from) = self.source.clone()?;
                let operation =
                    if verb == Verb::Move { Operation::Rename } else { Operation::Copy };
                return Some(operation(from, to));
            }
            _ => {}
        }
        None
    }
}

/// The changes of a patch in the `*** Begin Patch` form, which only hosts apply.
pub(crate) fn enveloped(patch: &str) -> Vec<(Verb, String)> {
    let mut changes: Vec<(Verb, String)> = Vec::new();
    for (header, path) in
        patch.lines().filter_map(|line| line.trim().strip_prefix("*** ")?.split_once(": "))
    {
        let verb = match header {
            "Add File" | "Update File" => Verb::Write,
            "Delete File" => Verb::Delete,
            "Move to" => {
                changes.last_mut().into_iter().for_each(|(verb, _)| *verb = Verb::Move);
                Verb::Write
            }
            _ => continue,
        };
        changes.push((verb, path.trim().into()));
    }
    changes
}

/// The path in a header, or none for `/dev/null`.
fn file(header: &str, strip: Option<usize>) -> Option<String> {
    let name = header.split('\t').next()?.trim_end();
    let name = match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
        // Git writes each byte of a name that is not ASCII as an octal escape.
        Some(quoted) => {
            let text = unescape(quoted);
            let bytes: Option<Vec<u8>> = text.chars().map(|c| u8::try_from(c).ok()).collect();
            bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(text)
        }
        None => name.into(),
    };
    let strip =
        strip.unwrap_or_else(|| usize::from(name.starts_with("a/") || name.starts_with("b/")));
    let path = name.splitn(strip.saturating_add(1), '/').last()?;
    (name != "/dev/null" && !path.is_empty()).then(|| path.into())
}

//! Showing changes as a unified diff, in git's style.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use assize_record::text;

use crate::git::Ref;
use crate::tree::{Body, Node};
use crate::view::Reader;
use crate::view::changes::{Edit, State, Subject};
use crate::{Error, Share, Store};

/// Larger files are only said to differ.
const TEXT_BYTES: u64 = 4 << 20;
/// Finding the shortest diff takes time in the product of the lines and the edits. Past this
/// product, all the old lines are shown as replaced by all the new.
const EFFORT: usize = 400_000_000;

impl Store {
    /// The net diff of `shares` (oldest first), at or below the paths in `only` if there are any.
    /// What others did between them is not in it. The contents of a file are left out if
    /// `hide` says so. The result is cut at `max_bytes`, and then says so in one more line.
    pub fn diff(
        &self,
        shares: &[impl Clone + Into<Share>],
        only: &[PathBuf],
        hide: &dyn Fn(&Path) -> bool,
        max_bytes: usize,
    ) -> Result<String, Error> {
        let reader = Reader::new(self)?;
        let mut out = String::new();
        let shares = Vec::from_iter(shares.iter().cloned().map(Into::into));
        let mut built = HashSet::new();
        for (subject, edits) in &reader.edits(&shares, only)?.of {
            if let Some(Edit { name, built: Some(top), .. }) = edits.first() {
                if built.insert(top.clone()) {
                    out += &format!("folder {}: built files were deleted\n", text::line(name));
                }
                continue;
            }
            let follows = |a: &Edit, b: &Edit| a.after.same(&b.before) || a.before.same(&b.before);
            for run in edits.chunk_by(follows) {
                if let (Some(first), Some(last)) = (run.first(), run.last())
                    && !first.before.same(&last.after)
                {
                    let name = text::line(&first.name);
                    out += &match (&first.before, &last.after) {
                        (State::Path(a), State::Path(b))
                            if matches!(subject, Subject::Table(_)) =>
                        {
                            reader.table_diff(&name, a, b)
                        }
                        (State::Path(a), State::Path(b)) => {
                            reader.path_diff(&name, a, b, hide(subject.place()))?
                        }
                        (State::Ref(a), State::Ref(b)) => ref_line(&name, a.as_ref(), b.as_ref()),
                        _ if matches!(subject, Subject::Index(_)) => format!("{name}: changed\n"),
                        _ => format!("{name}: some were removed or repacked\n"),
                    };
                }
                if out.len() > max_bytes {
                    out.truncate(out.floor_char_boundary(max_bytes));
                    out.truncate(out.rfind('\n').map_or(0, |end| end + 1));
                    return Ok(out + "… the diff is cut here; narrow it with --path\n");
                }
            }
        }
        Ok(out)
    }
}

impl Reader<'_> {
    fn path_diff(&self, name: &str, old: &Node, new: &Node, hidden: bool) -> Result<String, Error> {
        let kind = |node: &Node| git_mode(node) >> 12;
        if !old.is_absent() && !new.is_absent() && kind(old) != kind(new) {
            let gone = self.path_diff(name, old, &Node::ABSENT, hidden)?;
            return Ok(gone + &self.path_diff(name, &Node::ABSENT, new, hidden)?);
        }
        let (old_mode, new_mode) = (git_mode(old), git_mode(new));
        if old.is_folder() || new.is_folder() {
            let is_empty = |node| self.tree(node).map(|tree| tree.0.is_empty());
            return Ok(match (old.is_absent(), new.is_absent()) {
                (false, false) => format!("folder {name}: mode {:o} -> {:o}\n", old.mode, new.mode),
                // The files in it say enough.
                _ if !is_empty(old)? || !is_empty(new)? => String::new(),
                (true, _) => format!("folder {name}: created\n"),
                (_, true) => format!("folder {name}: deleted\n"),
            });
        }
        let bare = name.trim_start_matches('/');
        let mut out = format!("diff --git a/{bare} b/{bare}\n");
        let (mut a, mut b) = (format!("a/{bare}"), format!("b/{bare}"));
        if old.is_absent() {
            a = "/dev/null".into();
            out += &format!("new file mode {new_mode:o}\n");
        } else if new.is_absent() {
            b = "/dev/null".into();
            out += &format!("deleted file mode {old_mode:o}\n");
        } else if old_mode != new_mode {
            out += &format!("old mode {old_mode:o}\nnew mode {new_mode:o}\n");
        }
        if old.same_contents(new) {
            return Ok(out);
        }
        let differ = |what: &str, why: &str| Ok(format!("{out}{what} {a} and {b} differ{why}\n"));
        if hidden {
            return differ("Files", " (contents hidden)");
        }
        if old.is_image() || new.is_image() {
            return differ("Binary files", "");
        }
        if old.stamp.size.max(new.stamp.size) > TEXT_BYTES {
            return differ("Files", " (too large to show)");
        }
        let read =
            |node: &Node| if node.is_absent() { Ok(Some(vec![])) } else { self.contents(node) };
        let (Some(old), Some(new)) = (read(old)?, read(new)?) else {
            return differ("Files", " (contents not kept)");
        };
        match (as_text(&old), as_text(&new)) {
            (Some(""), Some("")) => Ok(out),
            (Some(old), Some(new)) => Ok(format!("{out}--- {a}\n+++ {b}\n{}", hunks(old, new))),
            _ => differ("Binary files", ""),
        }
    }
}

fn git_mode(node: &Node) -> u32 {
    match node.body {
        Body::Symlink(_) => 0o120_000,
        _ if node.is_folder() => 0o040_000,
        _ => 0o100_000 | node.mode,
    }
}

/// None for what cannot be shown as lines.
pub fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

/// The body of a unified diff, in bounded time.
pub fn hunks(old: &str, new: &str) -> String {
    let [a, b] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    // Each edit, a move included, breaks or makes a pair of neighbouring lines.
    let [pairs_a, pairs_b] = [&a, &b].map(|lines| lines.windows(2).collect::<HashSet<_>>());
    let edits = pairs_a.symmetric_difference(&pairs_b).count();
    if (a.len() + b.len()).saturating_mul(edits) > EFFORT {
        let range = |lines: &[&str]| format!("{},{}", lines.len().min(1), lines.len());
        let mut out = format!("@@ -{} +{} @@\n", range(&a), range(&b));
        for (sign, lines) in [("-", &a), ("+", &b)] {
            out.extend(lines.iter().flat_map(|line| [sign, line]));
            if !out.ends_with('\n') {
                out += "\n\\ No newline at end of file\n";
            }
        }
        return out;
    }
    // The library's own two lines of header give way to git's.
    let patch = diffy::create_patch(old, new).to_string();
    patch.splitn(3, '\n').nth(2).unwrap_or_default().to_owned()
}

fn ref_line(name: &str, old: Option<&Ref>, new: Option<&Ref>) -> String {
    let show = |value: Option<&Ref>| match value.map(|value| String::from_utf8_lossy(&value.target))
    {
        None => "(none)".to_owned(),
        Some(target) => match target.strip_prefix("ref: ") {
            Some(branch) => text::line(branch).into_owned(),
            None => text::line(&target).chars().take(12).collect(),
        },
    };
    match (show(old), show(new)) {
        (old, new) if old == new => format!("{name}: its entries changed\n"),
        (old, new) => format!("{name}: {old} -> {new}\n"),
    }
}

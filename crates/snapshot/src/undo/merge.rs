//! Takes edits out of a text file that has been edited since, as `git revert` does.

use std::collections::BTreeMap;
use std::path::Path;

use assize_record::Hash;
use diffy::MergeOptions;

use super::{Planner, Step};
use crate::Error;
use crate::tree::{Body, Node};
use crate::view::changes::{Edit, State, Subject};
use crate::view::diff::as_text;

/// A larger file is not merged.
const LARGEST: u64 = 8 << 20;

impl Planner<'_> {
    /// Plans to revert `edits` within the file that is at `path` `now`. False if they touch the lines
    /// that have been edited since, or it is no text.
    pub fn merge(&mut self, path: &Path, edits: &[Edit], now: Node) -> Result<bool, Error> {
        let text = |node: &Node| -> Result<_, Error> {
            let is_small_copy = matches!(node.body, Body::Copied(_)) && node.stamp.size <= LARGEST;
            let bytes = if is_small_copy { self.reader.contents(node)? } else { None };
            Ok(bytes.filter(|bytes| as_text(bytes).is_some()))
        };
        let (Some(first), Some(present)) = (edits.first(), text(&now)?) else { return Ok(false) };
        let (mut merged, mut mode, mut has_grown) = (present.clone(), now.mode, true);
        for edit in edits.iter().rev() {
            let (State::Path(before), State::Path(after)) = (&edit.before, &edit.after) else {
                return Ok(false);
            };
            let Some((old, new)) = text(before)?.zip(text(after)?) else { return Ok(false) };
            has_grown &= new.starts_with(&old) && present.starts_with(&new);
            let Some(bytes) = revert(&old, &new, &merged) else { return Ok(false) };
            (merged, mode) = (bytes, if mode == after.mode { before.mode } else { mode });
        }
        if merged != present || mode != now.mode {
            let target = Node { mode, ..now.with(Body::Copied(Hash::default())) };
            self.set(path, target, &first.source)?.bytes = Some(merged);
            let net = Edit { after: State::Path(now), ..first.clone() };
            self.grown.extend(has_grown.then(|| net.name.clone()));
            self.merged.push(net.name.clone());
            self.reverts.insert(Subject::Path(path.to_owned()), net);
        }
        Ok(true)
    }

    /// Gives a file that was renamed, and has been edited since, its old name with those edits.
    pub fn move_back(&mut self, all: &BTreeMap<Subject, Vec<Edit>>) -> Result<(), Error> {
        for (subject, edits) in all {
            let (Subject::Path(path), [edit]) = (subject, edits.as_slice()) else { continue };
            let State::Path(moved) = &edit.after else { continue };
            if !edit.before.is_absent() || !self.conflicts.contains(&edit.name) {
                continue;
            }
            let now = self.node(path)?;
            let is_source = |step: &&mut Step| {
                step.now.is_absent() && step.target.stamp.is_untouched(&moved.stamp)
            };
            let source = self.steps.values_mut().find(is_source);
            let Some(step) = source.filter(|_| matches!(now.body, Body::Copied(_))) else {
                continue;
            };
            step.target = now;
            self.set(path, Node::ABSENT, &edit.source)?;
            self.conflicts.remove(&edit.name);
            self.merged.push(edit.name.clone());
            self.reverts.insert(subject.clone(), Edit { after: State::Path(now), ..edit.clone() });
        }
        Ok(())
    }
}

/// `now` without the change from `old` to `new`.
fn revert(old: &[u8], new: &[u8], now: &[u8]) -> Option<Vec<u8>> {
    // Lines that were each added at the end touch, and are still no conflict.
    let is_line_end = |text: &[u8]| text.last().is_none_or(|byte| *byte == b'\n');
    let added = now.strip_prefix(new).filter(|_| new.starts_with(old) && is_line_end(old));
    match added.filter(|_| is_line_end(new)) {
        Some(added) => Some([old, added].concat()),
        None => MergeOptions::new().merge_bytes(new, now, old).ok(),
    }
}

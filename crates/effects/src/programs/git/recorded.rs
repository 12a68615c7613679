//! Edits that are discarded by putting git's own output back over them.

use std::rc::Rc;

use assize_record::Kind;

use crate::programs::Invocation;
use crate::value::{Recorded, Value};
use crate::walk::Walk;

/// Marks what `show`, `cat-file`, `diff` or `archive` prints.
pub fn prints(walk: &mut Walk, call: &Invocation) {
    let args = &call.args;
    let (before, after) = call.rest().split_at(args.dashes.unwrap_or(call.rest().len()));
    let recorded = match call.name {
        "git archive" => Some(Recorded::Tree(args.from(1).to_vec())),
        "git diff" => {
            let files: Vec<_> =
                before.iter().filter(|it| it.text != "HEAD").chain(after).cloned().collect();
            // A diff between revisions holds no edits.
            let is_edits = files.iter().all(|file| walk.kind(&file.text, true) != Kind::Absent);
            is_edits.then_some(Recorded::Edits(files))
        }
        _ => before
            .last()
            .and_then(|it| it.text.split_once(':'))
            .map(|(_, path)| Recorded::File(path.into())),
    };
    walk.flow.recorded = recorded.map(Rc::new);
}

impl Walk<'_> {
    /// Notes that `content` replaces the file at `path`.
    pub fn overwrites(&mut self, path: &str, content: &Value) {
        if let Some(Recorded::File(name)) = content.origin.recorded.as_deref()
            && path.ends_with(&format!("/{}", name.trim_start_matches("./")))
            && self.top().is_some_and(|top| path.starts_with(&format!("{top}/")))
        {
            self.discard_edits(&[path.into()], false, None);
        }
    }

    /// Notes that the patch on standard input is applied in reverse.
    pub fn reverses_input(&mut self) {
        if let Some(Recorded::Edits(files)) = self.stdin().origin.recorded.as_deref() {
            self.discard_edits(files, false, None);
        }
    }

    /// Notes that the archive on standard input is unpacked in `folder`.
    pub fn unpacks_input(&mut self, folder: &Value) {
        if let Some(Recorded::Tree(files)) = self.stdin().origin.recorded.as_deref()
            && self.path(&folder.text, true) == self.path(".", true)
        {
            self.discard_edits(files, false, None);
        }
    }
}

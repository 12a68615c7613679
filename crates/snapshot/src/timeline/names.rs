//! From the names that people and receipts use to the paths and refs that they stand for.

use std::path::{Path, PathBuf};

use assize_record::Hash;

use super::Timeline;
use crate::view::View;
use crate::view::changes::name;
use crate::{Error, Subject, Window, is_database_name};

/// Where git looks for a short name, in this order.
const SHORT: [&str; 5] = ["", "refs/", "refs/heads/", "refs/tags/", "refs/remotes/"];

impl Timeline<'_> {
    fn head_view(&self, workspace: &Path) -> Result<Option<View>, Error> {
        let head = self.reader.head_of(workspace, None)?;
        head.map(|(head, _)| self.reader.view(head)).transpose()
    }

    /// The ref that `git:REF` or `git:FOLDER:REF` names in a workspace, if it has any version.
    pub fn ref_named(&self, workspace: &Path, name: &str) -> Result<Option<Subject>, Error> {
        let Some(view) = self.head_view(workspace)? else { return Ok(None) };
        let name = name.strip_prefix("git:").unwrap_or(name);
        let (folders, name) = match name.rsplit_once(':') {
            Some((git, name)) => (vec![workspace.join(git)], name),
            None => {
                (Vec::from_iter(self.reader.own_git(&view)?.into_iter().chain(view.common)), name)
            }
        };
        for (git, start) in folders.iter().flat_map(|git| SHORT.map(|start| (git, start))) {
            let subject = Subject::Ref(git.clone(), format!("{start}{name}").into());
            if !self.versions(&subject, |_| false)?.is_empty() {
                return Ok(Some(subject));
            }
        }
        Ok(None)
    }

    /// What a receipt in `workspace` calls a ref.
    pub fn name_of(&self, workspace: &Path, subject: &Subject) -> Result<String, Error> {
        let Some(view) = self.head_view(workspace)? else { return Ok(String::new()) };
        Ok(name(subject, &view, &[self.reader.own_git(&view)?, view.common.clone()]))
    }

    /// What a receipt of `window`, in the workspace at `top`, means by `spelled`.
    pub fn subject_named(
        &self,
        window: Window,
        top: &Path,
        spelled: &str,
    ) -> Result<Option<Subject>, Error> {
        if is_database_name(spelled) {
            return Ok(Some(Subject::Table(spelled.into())));
        }
        if !spelled.starts_with("git:") && !spelled.contains("\\x") {
            return Ok(Some(Subject::Path(top.join(spelled).components().collect::<PathBuf>())));
        }
        let view = self.reader.view(window.before)?;
        let own = [self.reader.own_git(&view)?, view.common.clone()];
        let changed = self.changed_below(window, Path::new("/"))?;
        Ok(changed.into_iter().find(|subject| name(subject, &view, &own) == spelled))
    }

    /// Whether two snapshots have a path, with all that is in it, or a ref alike.
    pub fn is_same(&self, subject: &Subject, one: Hash, other: Hash) -> Result<bool, Error> {
        if let Subject::Table(name) = subject {
            return Ok(self.changed_tables(Window { before: one, after: other }, name)?.is_empty());
        }
        if let Subject::Path(path) = subject {
            let window = Window { before: one, after: other };
            let changes = self.reader.changed(window, [path.as_path()].into_iter())?;
            return Ok(changes.iter().all(|(subject, _)| !matches!(subject, Subject::Path(_))));
        }
        let value = |id| Ok::<_, Error>(self.reader.state(&self.reader.view(id)?, subject)?.1);
        Ok(value(one)? == value(other)?)
    }

    /// Whether an action only added commits to a branch, and more have been made on top of them. The
    /// snapshots are those before it, after it, and now.
    pub fn is_built_on(&self, subject: &Subject, snapshots: [Hash; 3]) -> Result<bool, Error> {
        let tip = |id| {
            let value = self.reader.state(&self.reader.view(id)?, subject)?.1;
            Ok::<_, Error>(value.and_then(|it| gix::ObjectId::from_hex(&it.target).ok()))
        };
        let [before, after, now] = snapshots;
        let (before, Some(after), Some(now)) = (tip(before)?, tip(after)?, tip(now)?) else {
            return Ok(false);
        };
        let copies = assize_workspace::look::Copies::default();
        let precedes = |old, new| copies.is_ancestor(subject.place(), old, new);
        Ok(after != now
            && precedes(after, now)
            && before.is_none_or(|before| precedes(before, after)))
    }
}

//! The raw differences across a window. An undo or a diff asks for those of each window twice: to
//! find their authors, and to act on them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use assize_record::lock;

use super::{Delta, Reader, View};
use crate::{Error, Store, Window};

#[derive(Clone)]
pub(crate) struct Compared {
    pub before: View,
    pub after: View,
    /// The workspace's own git folders.
    pub own: [Option<PathBuf>; 3],
    pub files: Vec<Delta>,
    pub tables: Vec<Delta>,
}

/// The windows that have been compared.
#[derive(Default)]
pub(crate) struct Remembered(Mutex<HashMap<Window, Compared>>);

impl std::fmt::Debug for Remembered {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Remembered")
    }
}

impl Store {
    /// The same store, which compares each window only once. It does not notice that a snapshot has
    /// expired since, or that its workspace has been renamed.
    pub fn remembering(&self) -> Self {
        Self { remembered: Some(Arc::default()), ..self.clone() }
    }
}

impl Reader<'_> {
    pub(crate) fn compared(&self, window: Window) -> Result<Compared, Error> {
        let remembered = self.store.remembered.as_ref().map(|it| &it.0);
        if let Some(known) = remembered.and_then(|all| lock(all).get(&window).cloned()) {
            return Ok(known);
        }
        let compared = self.objects.reading(|| self.compare_anew(window))?;
        remembered.map(|all| lock(all).insert(window, compared.clone()));
        Ok(compared)
    }

    fn compare_anew(&self, window: Window) -> Result<Compared, Error> {
        let (before, after) = (self.view(window.before)?, self.view(window.after)?);
        let own = [self.own_git(&before)?, self.own_git(&after)?, before.common.clone()];
        let (files, tables) = (self.deltas(&before, &after)?, self.table_deltas(&before, &after)?);
        Ok(Compared { before, after, own, files, tables })
    }
}

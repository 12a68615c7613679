//! Applies a unified diff, to all of its files or to none.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use assize_effects::patch::{self, FilePatch, Operation};

use crate::files::{self, Done, cannot};

const UNNAMED: &str = "the patch names no file; begin each with `--- a/PATH` and `+++ b/PATH`";

/// A file's contents, and its mode unless it is to have the default.
#[derive(Clone, Default)]
struct Version {
    bytes: Vec<u8>,
    mode: Option<u32>,
}

/// A file as it is and as it will be. None is no file.
struct Edit {
    before: Option<Version>,
    after: Option<Version>,
}

/// The patched files, worked out in memory before any is written.
#[derive(Default)]
struct Draft(BTreeMap<String, Edit>);

pub(crate) fn apply(diff: &str) -> Done {
    // A diff that was pasted has often lost its last line end.
    let diff = if diff.ends_with('\n') { diff.to_owned() } else { format!("{diff}\n") };
    let mut draft = Draft::default();
    for file in patch::parse(&diff, None) {
        draft.add(&file)?;
    }
    if draft.0.is_empty() {
        return Err(UNNAMED.into());
    }
    draft.save()
}

impl Draft {
    fn add(&mut self, file: &FilePatch<'_>) -> Done {
        let (from, to) = match &file.operation {
            None if file.hunks.is_empty() => return Ok(()),
            None => return Err(UNNAMED.into()),
            Some(Operation::Create(path)) => (None, Some(path)),
            Some(Operation::Delete(path)) => (Some(path), None),
            Some(Operation::Modify(path)) => (Some(path), Some(path)),
            Some(Operation::Rename(from, to) | Operation::Copy(from, to)) => (Some(from), Some(to)),
        };
        let name = from.or(to).map_or("", String::as_str);
        let refuse = |cause: &str| format!("cannot patch {name}: {cause}; nothing was changed");
        if file.binary || file.new_mode.is_some_and(|mode| !mode.starts_with("100")) {
            return Err(refuse("for a link or a binary file, run `git apply`"));
        }
        let hunks = diffy::Patch::from_str(&file.hunks)
            .map_err(|error| format!("the patch is no unified diff: {error}"))?;

        let mut version = match from {
            Some(from) => self.file(from)?.clone().ok_or_else(|| refuse("it does not exist"))?,
            None => Version::default(),
        };
        version.bytes = patched(&version.bytes, &hunks).map_err(|cause| refuse(&cause))?;
        let mode = version.mode.unwrap_or(0o644);
        match file.new_mode {
            Some("100755") => version.mode = Some(mode | (mode & 0o444) >> 2),
            Some(_) if from.is_some() => version.mode = Some(mode & !0o111),
            _ => {}
        }
        if let Some(from) = from.filter(|_| !matches!(file.operation, Some(Operation::Copy(..)))) {
            *self.file(from)? = None;
        }
        match to {
            Some(to) if self.file(to)?.is_some() => Err(refuse(&format!("{to} exists already"))),
            Some(to) => self.file(to).map(|slot| *slot = Some(version)),
            None if version.bytes.is_empty() => Ok(()),
            None => Err(refuse("it holds more than the patch deletes")),
        }
    }

    /// The file at `path` as the patch has left it so far.
    fn file(&mut self, path: &str) -> Done<&mut Option<Version>> {
        use std::collections::btree_map::Entry;
        let edit = match self.0.entry(path.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let mode = fs::metadata(path).ok().map(|found| found.permissions().mode());
                let bytes = mode.map(|_| files::load(path)).transpose()?;
                let before = bytes.map(|bytes| Version { bytes, mode });
                new.insert(Edit { after: before.clone(), before })
            }
        };
        Ok(&mut edit.after)
    }

    fn save(&self) -> Done {
        let folders = self.0.keys().flat_map(|path| Path::new(path).ancestors().skip(1));
        let mut new_folders: Vec<PathBuf> =
            folders.filter(|folder| !folder.exists()).map(Path::to_path_buf).collect();
        for (index, (path, edit)) in self.0.iter().enumerate() {
            let Err(cause) = put(path, edit.after.as_ref()) else { continue };
            let touched = self.0.iter().take(index + 1);
            let stuck = touched.filter(|(path, edit)| put(path, edit.before.as_ref()).is_err());
            let stuck: Vec<&str> = stuck.map(|(path, _)| path.as_str()).collect();
            new_folders.sort_unstable();
            for folder in new_folders.iter().rev() {
                let _ = fs::remove_dir(folder);
            }
            return Err(match stuck.join(", ").as_str() {
                "" => format!("{cause}; nothing was changed"),
                stuck => format!("{cause}; could not put back {stuck}"),
            });
        }
        Ok(())
    }
}

/// Makes `path` be `version`, and leaves alone what is so already.
fn put(path: &str, version: Option<&Version>) -> Done {
    let Some(version) = version else {
        let removed = if Path::new(path).exists() { fs::remove_file(path) } else { Ok(()) };
        return removed.map_err(cannot("delete", path));
    };
    if fs::read(path).ok().as_ref() != Some(&version.bytes) {
        files::write(path, &version.bytes)?;
    }
    let now = fs::metadata(path).map_err(cannot("read", path))?.permissions().mode();
    let Some(mode) = version.mode.filter(|mode| (mode ^ now) & 0o7777 != 0) else { return Ok(()) };
    // The sandbox does not cover a change of mode, but it does cover opening to write.
    let file = fs::File::options().append(true).open(path);
    file.and_then(|file| file.set_permissions(Permissions::from_mode(mode)))
        .map_err(cannot("write", path))
}

fn patched(file: &[u8], hunks: &diffy::Patch<'_, str>) -> Done<Vec<u8>> {
    let text = str::from_utf8(file).map_err(|_| "it is not UTF-8, so run `git apply`")?;
    // A diff that was typed has neither the byte order mark nor the CRs of the file that it is for.
    let as_typed = || {
        let (mark, body) = text.strip_prefix('\u{feff}').map_or(("", text), |b| ("\u{feff}", b));
        let plain = body.replace("\r\n", "\n");
        let crlf = plain != body && files::with_crlf(&plain) == body;
        let new = diffy::apply(if crlf { &plain } else { body }, hunks)?;
        Ok(mark.to_owned() + &if crlf { files::with_crlf(&new) } else { new })
    };
    let new = diffy::apply(text, hunks).or_else(|_| as_typed());
    new.map(String::into_bytes)
        .map_err(|error: diffy::ApplyError| format!("{error}, whose lines are not in the file"))
}

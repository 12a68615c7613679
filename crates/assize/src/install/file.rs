//! A settings file: read as people save it, and replaced in one step.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;

use super::layout::Dialect;
use crate::cli::Result;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// As many links as Linux follows.
const LINKS: usize = 40;

pub struct SettingsFile {
    pub path: PathBuf,
    /// What it is to hold, with no byte order mark. A file that is not there is empty.
    pub text: String,
    saved: String,
    dialect: Dialect,
}

impl SettingsFile {
    pub fn read(path: &Path, dialect: Dialect) -> Result<Self> {
        let saved = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            read => read.map_err(|error| format!("{}: {error}", path.display()))?,
        };
        let text = saved.trim_start_matches(BYTE_ORDER_MARK).into();
        Ok(Self { path: path.into(), text, saved, dialect })
    }

    pub fn is_toml(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "toml")
    }

    /// Whether it starts with a byte order mark that would make its host ignore it.
    pub fn has_bad_mark(&self) -> bool {
        self.saved.starts_with(BYTE_ORDER_MARK) && !self.dialect.byte_order_mark && !self.is_toml()
    }

    pub fn json(&self) -> Result<CstRootNode> {
        let options = ParseOptions {
            allow_comments: self.dialect.comments,
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        CstRootNode::parse(&self.text, &options).map_err(|error| self.fault(error))
    }

    pub fn toml(&self) -> Result<toml_edit::DocumentMut> {
        self.text.parse().map_err(|error| self.fault(error))
    }

    /// An error that names this file.
    pub fn fault(&self, cause: impl ToString) -> Box<dyn std::error::Error> {
        format!("{}: {}", self.path.display(), cause.to_string().trim_end()).into()
    }

    pub fn is_edited(&self) -> bool {
        self.text != self.saved.trim_start_matches(BYTE_ORDER_MARK)
    }

    /// Writes it if need be, and says whether it did.
    pub fn save(&self) -> Result<bool> {
        if !self.is_edited() && !self.has_bad_mark() {
            return Ok(false);
        }
        let marked = self.saved.starts_with(BYTE_ORDER_MARK) && !self.has_bad_mark();
        let mark = if marked { BYTE_ORDER_MARK } else { "" };
        self.replace(&[mark, &self.text].concat()).map_err(|error| self.fault(error))?;
        Ok(true)
    }

    /// Deletes it, and says whether anything changed. A link leads to someone's own file, such as
    /// one among their dotfiles, so that is only saved.
    pub fn delete(&self) -> Result<bool> {
        if self.path.is_symlink() {
            return self.save();
        }
        fs::remove_file(&self.path).map_err(|error| self.fault(error))?;
        Ok(true)
    }

    fn replace(&self, text: &str) -> io::Result<()> {
        // The link's target may not exist yet, so this is not `canonicalize`.
        let follow = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
        let target = std::iter::successors(Some(self.path.clone()), follow).take(LINKS).last();
        let target = target.as_deref().unwrap_or(&self.path);
        let folder = target.parent().unwrap_or(target);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(target) {
            // Only root can give a file away, and for anyone else it is theirs already.
            fchown(&file, Some(old.uid()), Some(old.gid())).ok();
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(target)?;
        Ok(())
    }
}

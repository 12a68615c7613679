//! A settings file: read as people save it, and replaced in one step.

use std::fs;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::Value;
use toml_edit::Item;

use super::layout::Dialect;
use crate::cli::Result;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// As many links as Linux follows.
pub const LINKS: usize = 40;

pub struct SettingsFile {
    pub path: PathBuf,
    /// What it is to hold, with no byte order mark. A file that is not there is empty.
    pub text: String,
    /// Whether it is to start with a byte order mark.
    marked: bool,
    saved: String,
    dialect: Dialect,
}

impl SettingsFile {
    pub fn read(path: &Path, dialect: Dialect) -> Result<Self> {
        let saved = match fs::read_to_string(path) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => String::new(),
            read => read.map_err(|error| format!("{}: {error}", path.display()))?,
        };
        let text = saved.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&saved).into();
        let marked = saved.starts_with(BYTE_ORDER_MARK);
        Ok(Self { path: path.into(), text, marked, saved, dialect })
    }

    pub fn is_toml(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "toml")
    }

    /// Whether it starts with a byte order mark that would make its host ignore it.
    pub fn has_bad_mark(&self) -> bool {
        self.marked && !self.dialect.byte_order_mark && !self.is_toml()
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

    /// What it holds, whether as JSON or as TOML.
    pub fn value(&self) -> Result<Value> {
        Ok(match self.is_toml() {
            true => from_toml(self.toml()?.as_item()),
            false => self.json()?.to_serde_value().unwrap_or_default(),
        })
    }

    /// An error that names this file.
    pub fn fault(&self, cause: impl ToString) -> Box<dyn std::error::Error> {
        format!("{}: {}", self.path.display(), cause.to_string().trim_end()).into()
    }

    /// Has the file saved without a mark that its host cannot read.
    pub fn drop_bad_mark(&mut self) {
        self.marked &= !self.has_bad_mark();
    }

    pub fn is_edited(&self) -> bool {
        self.contents() != self.saved
    }

    pub fn save(&self) -> Result {
        self.replace(&self.contents()).map_err(|error| self.fault(error))
    }

    /// A link leads to someone's own file, such as one among their dotfiles, so that is only saved.
    pub fn delete(&self) -> Result {
        match self.path.is_symlink() {
            true => self.save(),
            false => fs::remove_file(&self.path).map_err(|error| self.fault(error)),
        }
    }

    fn contents(&self) -> String {
        [if self.marked { BYTE_ORDER_MARK } else { "" }, &self.text].concat()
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

/// Tables, flags and text. No other kind of value is asked about.
fn from_toml(item: &Item) -> Value {
    match item.as_table_like() {
        Some(table) => table.iter().map(|(name, item)| (name, from_toml(item))).collect(),
        None => item.as_bool().map_or_else(|| item.as_str().into(), Value::from),
    }
}

//! A settings file: read as people save it, edited so that the rest of it stays as it was, and
//! replaced in one step.

use std::fs;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::system::{Result, through_links};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// What a host takes beyond plain JSON. With anything else it ignores the whole file, or stops.
#[derive(Clone, Copy, Default)]
pub struct Dialect {
    pub comments: bool,
    pub byte_order_mark: bool,
}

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
        let target = through_links(&self.path).last();
        let target = target.as_deref().unwrap_or(&self.path);
        let folder = target.parent().unwrap_or(target);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(target) {
            // Only root can give a file away, and for anyone else it is theirs already.
            fchown(&file, Some(old.uid()), Some(old.gid())).ok();
            file.as_file().set_permissions(old.permissions())?;
        } else if text.starts_with("#!") {
            file.as_file().set_permissions(fs::Permissions::from_mode(0o755))?;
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

pub fn edit_json(file: &mut SettingsFile, edit: impl FnOnce(&CstObject) -> Result) -> Result {
    let root: CstRootNode = file.json()?;
    let settings = root.object_value_or_create().ok_or_else(|| file.fault("it is no object"))?;
    let untouched = root.to_string();
    edit(&settings).map_err(|error| file.fault(error))?;
    if root.to_string() != untouched {
        file.text = root.to_string();
    }
    Ok(())
}

/// Edits the object under `name`. It is made if it is `needed`, and goes if the edit empties it.
pub fn section(
    parent: &CstObject,
    name: &str,
    needed: bool,
    edit: impl FnOnce(&CstObject) -> Result,
) -> Result {
    if !has(parent, name)? && !needed {
        return Ok(());
    }
    let object =
        parent.object_value_or_create(name).ok_or_else(|| format!("`{name}` is no object"))?;
    let had_any = !object.properties().is_empty();
    edit(&object)?;
    if had_any && is_hollow(&object) {
        parent.get(name).into_iter().for_each(|emptied| emptied.remove());
    }
    Ok(())
}

/// A host would read the last of two equal keys, and an edit would go to the first.
pub fn has(object: &CstObject, name: &str) -> Result<bool> {
    let names = object.properties().into_iter().filter_map(|property| property.decoded_name());
    match names.filter(|found| found == name).count() {
        count @ 0..=1 => Ok(count == 1),
        _ => Err(format!("`{name}` is there twice").into()),
    }
}

/// Whether it holds nothing, and no comment either.
pub fn is_hollow(json: &impl ToString) -> bool {
    json.to_string().chars().all(|c| c.is_whitespace() || "{}[]".contains(c))
}

pub fn set(object: &CstObject, name: &str, value: Value) {
    match object.get(name) {
        Some(old) if old.to_serde_value().as_ref() == Some(&value) => {}
        Some(old) => old.set_value(to_cst(value)),
        None => drop(object.append(name, to_cst(value))),
    }
}

pub fn to_cst(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(to_cst).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(k, v)| (k, to_cst(v))).collect())
        }
    }
}

pub fn edit_toml(file: &mut SettingsFile, edit: impl FnOnce(&mut DocumentMut) -> Result) -> Result {
    let mut config = file.toml()?;
    let untouched = config.to_string();
    edit(&mut config).map_err(|error| file.fault(error))?;
    if config.to_string() != untouched {
        // The library writes line feeds only.
        let line_end = if file.text.contains("\r\n") { "\r\n" } else { "\n" };
        file.text = config.to_string().replace("\r\n", "\n").replace('\n', line_end);
    }
    Ok(())
}

/// The table under `name`, which is `new` if there was none.
pub fn child<'a>(
    parent: &'a mut dyn TableLike,
    name: &str,
    new: impl Into<Item>,
) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(name) {
        parent.insert(name, new.into());
    }
    let table = parent.get_mut(name).and_then(Item::as_table_like_mut);
    Ok(table.ok_or_else(|| format!("`{name}` is no table"))?)
}

/// A table that is not written while it is empty.
pub fn implicit() -> Table {
    let mut table = Table::new();
    table.set_implicit(true);
    table
}

//! Keeps secrets out of the ledger, while what runs stays byte for byte what was judged.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use assize_forge::Site;
use assize_forge::look::role;
use assize_record::secrets::{self, MASK};
use assize_record::{Action, Hash, Role, Step};
use serde_json::Value;

use crate::{Error, Machine, Result};

/// A shorter value of a secret variable, such as `1`, would mask ordinary text.
pub(crate) const SHORTEST_SECRET: usize = 8;
const LARGEST_CREDENTIAL: u64 = 64 * 1024;
const MOST_VALUES: usize = 2_000;

/// An action as it is sealed.
pub(crate) struct Concealed {
    /// The hash of the exact action.
    pub hash: Hash,
    pub summary: String,
    /// The action as JSON, masked.
    pub text: String,
    /// The exact JSON, where that differs.
    exact: Option<String>,
}

impl Machine {
    /// `text` without the secrets that have a known shape or stand in our environment.
    pub(crate) fn mask(&self, text: &str) -> String {
        self.mask_with(text, &[])
    }

    /// The same, and without these further values.
    pub(crate) fn mask_with(&self, text: &str, known: &[String]) -> String {
        let named = self.env.iter().filter(|(name, _)| secrets::is_secret_name(name));
        let values = named
            .map(|(_, value)| value)
            .chain(known)
            .filter(|value| value.len() >= SHORTEST_SECRET);
        values.fold(secrets::mask(text), |text, value| text.replace(value, MASK))
    }

    /// Masks the strings in `value`, and all that stands under a secret's name.
    pub(crate) fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    if secrets::is_secret_name(name) {
                        *field = MASK.into();
                    }
                    self.mask_json(field);
                }
            }
            _ => {}
        }
    }

    pub(crate) fn conceal(&self, action: &Action, writes_credential: bool) -> Result<Concealed> {
        let mut masked = action.clone();
        masked.steps.iter_mut().for_each(|step| self.mask_step(step, writes_credential));
        let (text, exact) = (spell(&masked)?, spell(action)?);
        let exact = (exact != text).then_some(exact);
        // A plain hash beside the masked text would let a reader guess a weak password.
        let hash = exact.as_ref().map_or(Ok(Hash::of(&text)), |exact| self.keyed_hash(exact))?;
        let note = if writes_credential { " (it writes credentials)" } else { "" };
        Ok(Concealed { hash, summary: masked.summary() + note, text, exact })
    }

    /// The same action for a session that opted out. Its hash is keyed, so that no command can be
    /// guessed from it, and a line feed keeps it apart from the same action in any other session.
    pub(crate) fn conceal_wholly(&self, action: Concealed) -> Result<Concealed> {
        let text = action.text + "\n";
        let exact = action.exact.map_or_else(|| text.clone(), |exact| exact + "\n");
        Ok(Concealed {
            hash: self.keyed_hash(&exact)?,
            summary: action.summary,
            text,
            exact: Some(exact),
        })
    }

    fn mask_step(&self, step: &mut Step, writes_credential: bool) {
        let contents = match step {
            Step::Run(text) | Step::Start(text) | Step::Commit { message: text } => vec![text],
            Step::Write { content: text, .. } | Step::Patch(text) => vec![text],
            Step::Replace { old, new, .. } => vec![old, new],
            Step::Call { arguments, .. } if !writes_credential => return self.mask_json(arguments),
            Step::Call { arguments, .. } => return *arguments = MASK.into(),
            Step::Read { .. } | Step::Undo(_) => return,
        };
        for text in contents {
            *text = if writes_credential { MASK.into() } else { self.mask(text) };
        }
    }

    /// A hash that only this home can compute.
    pub(crate) fn keyed_hash(&self, text: &str) -> Result<Hash> {
        let path = self.folder("keys")?.join("pepper");
        if !path.exists() {
            let mut pepper = [0; 32];
            getrandom::fill(&mut pepper)?;
            self.write_once("keys", "pepper", &pepper)?;
        }
        let pepper = fs::read(&path).map_err(Error::io(&path))?;
        Ok(Hash::of_parts(&[&pepper, &Hash::of(text).0]))
    }

    /// Keeps the exact bytes of a masked action outside the ledger, for as long as it may run.
    pub(crate) fn keep_exact(&self, action: &Concealed, seconds: u32) -> Result<()> {
        let Some(exact) = &action.exact else { return Ok(()) };
        let folder = self.folder("pending")?;
        for file in fs::read_dir(&folder).map_err(Error::io(&folder))?.flatten() {
            let age = file.metadata().and_then(|status| status.modified()).map(|t| t.elapsed());
            if matches!(age, Ok(Ok(age)) if age > Duration::from_secs(seconds.into())) {
                // Another process may have been quicker.
                fs::remove_file(file.path()).ok();
            }
        }
        self.write_once("pending", &action.hash.to_string(), exact.as_bytes())
    }

    /// Removes the exact bytes of an action, if they were kept.
    pub(crate) fn drop_exact(&self, hash: Hash) -> Result<()> {
        let path = self.store.join("pending").join(hash.to_string());
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            done => done.map_err(Error::io(&path)),
        }
    }

    /// The exact action with this hash, given the text that was sealed.
    pub(crate) fn exact(&self, hash: Hash, sealed: Option<String>) -> Result<Action> {
        let keyed = |text: &String| self.keyed_hash(text).is_ok_and(|keyed| keyed == hash);
        let kept = || {
            fs::read_to_string(self.store.join("pending").join(hash.to_string())).ok().filter(keyed)
        };
        let text = sealed
            .filter(|text| Hash::of(text) == hash || keyed(text))
            .or_else(kept)
            .ok_or_else(|| {
                Error::Refused(
                    "the exact text of that action is no longer kept; propose it again".into(),
                )
            })?;
        Ok(serde_json::from_str(&text)?)
    }

    /// Writes a private file, whole and durably, unless it is there already.
    pub(crate) fn write_once(&self, folder: &str, name: &str, bytes: &[u8]) -> Result<()> {
        let folder = self.folder(folder)?;
        let path = folder.join(name);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.persist_noclobber(&path)?;
            fs::File::open(&folder)?.sync_all()
        };
        match write() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            done => done.map_err(Error::io(&path)),
        }
    }
}

/// The values in the credential files at the top of the workspace, such as `.env`, and in `earlier`
/// contents of any. A search or a test run can show them, with nothing about them to say so.
pub(crate) fn credential_values(site: &Site, earlier: &[Vec<u8>]) -> Vec<String> {
    let files =
        site.workspace.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let small = |path: &PathBuf| {
        path.metadata().is_ok_and(|s| s.is_file() && s.len() <= LARGEST_CREDENTIAL)
    };
    let present =
        files.filter(|path| role(site, path) == Role::Credential && small(path)).flat_map(fs::read);
    let value = |line: &str| {
        let value = line.split_once(['=', ':']).map_or(line, |(_, value)| value);
        value.trim_matches(|c: char| c.is_whitespace() || "\"',".contains(c)).to_owned()
    };
    let values =
        |bytes: Vec<u8>| Vec::from_iter(String::from_utf8_lossy(&bytes).lines().map(value));
    present.chain(earlier.iter().cloned()).flat_map(values).take(MOST_VALUES).collect()
}

/// One spelling for one action. RFC 8785 would refuse the large integers that tools pass as ids.
fn spell(action: &Action) -> Result<String> {
    let mut value = serde_json::to_value(action)?;
    value.sort_all_objects();
    Ok(value.to_string())
}

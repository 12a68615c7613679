//! Which constitution applies, and changing it.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use assize_gate::{BUILT_IN, Constitution};
use assize_ledger::Query;
use assize_record::body::{Adoption, Charter, Signed};
use assize_record::error::{Error, Result, within};
use assize_record::{Hash, limits, lock};
use serde::{Deserialize, Serialize};

use crate::handle::Kernel;
use crate::identity::Signer;
use crate::journal::{Chain, Journal, Tag, Tx};
use crate::machine::read_text;

/// Where a project keeps its own policy.
const PROJECT_POLICY: &str = ".assize/policy.toml";
/// How many constitutions one process keeps parsed.
const KEPT_PARSED: usize = 32;

/// The constitution under which a request is applied. A client sends
/// only its project's policy, which the server folds into its own constitution.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Policy {
    project: Option<String>,
    #[serde(skip)]
    loaded: Option<Constitution>,
}

impl Policy {
    /// That of a constitution which is loaded.
    pub fn of(constitution: &Constitution) -> Self {
        Self { project: constitution.charter().project.clone(), loaded: Some(constitution.clone()) }
    }

    /// Takes the constitution out, and loads it only if the request came from a client.
    pub(crate) fn take(&mut self, kernel: &Kernel) -> Result<Constitution> {
        self.loaded.take().map_or_else(|| kernel.constitution_with(self.project.take()), Ok)
    }
}

impl Kernel {
    /// The constitution that applies in a workspace, with the project's own policy.
    pub fn constitution_in(&self, workspace: Option<&Path>) -> Result<Constitution> {
        let path = workspace.map(|workspace| workspace.join(PROJECT_POLICY));
        let present = path.filter(|path| path.symlink_metadata().is_ok());
        self.constitution_with(present.map(|path| read(&path)).transpose()?)
    }

    /// The constitution alone. A broken project policy must not stand in the way of undo.
    pub fn base_constitution(&self) -> Result<Constitution> {
        self.constitution_with(None)
    }

    /// The constitution in force, with this policy of a project.
    pub fn constitution_with(&self, project: Option<String>) -> Result<Constitution> {
        within(
            "the project's policy",
            project.as_deref().unwrap_or_default(),
            limits::RECORD_BYTES,
        )?;
        parsed(Charter { base: self.adopted()?, project })
    }

    /// The text that an operator last adopted, or else the built-in one.
    fn adopted(&self) -> Result<String> {
        let (journal, known) = (self.journal(), self.verified().adopted.clone());
        let after = known.as_ref().map(|(seq, _)| *seq);
        let newer = Query { after, limit: Some(1), ..Query::default() };
        let Some(entry) = journal.find::<Signed<Adoption>>(newer)?.pop() else {
            return Ok(known.map_or_else(|| BUILT_IN.into(), |(_, text)| text));
        };
        let text = journal.roster()?.check(entry.body)?.says.text;
        let text = text.unwrap_or_else(|| BUILT_IN.into());
        self.verified().adopted = Some((entry.seq, text.clone()));
        Ok(text)
    }

    /// Reads a draft, and checks its examples. A whole constitution has a `[snapshots]` table. Any
    /// other file is a project's policy, and is folded into the constitution in force.
    pub fn draft(&self, file: &Path) -> Result<Constitution> {
        self.draft_of(&read(file)?)
    }

    /// The same, for a draft that is in no file.
    pub fn draft_of(&self, text: &str) -> Result<Constitution> {
        within("the draft", text, limits::RECORD_BYTES)?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let draft = match text.lines().any(|line| line.trim_start().starts_with("[snapshots]")) {
            true => Constitution::new(Charter { base: text, project: None })?,
            false => self.constitution_with(Some(text))?,
        };
        draft.test()?;
        Ok(draft)
    }

    /// What adopting a draft, or with none the built-in constitution, would change, as a diff.
    pub fn amendment(&self, draft: Option<&Constitution>) -> Result<String> {
        let (old, new) = (self.base_constitution()?, whole(draft)?);
        Ok(diffy::create_patch(&old.charter().base, new.unwrap_or(BUILT_IN)).to_string())
    }

    /// Adopts a draft, or with none the built-in constitution. Returns the entry's id.
    pub fn adopt(&mut self, signer: &Signer, draft: Option<&Constitution>) -> Result<Hash> {
        Ok(self.seal_signed(signer, &[], Adoption { text: whole(draft)?.map(Into::into) })?.id)
    }
}

/// The constitutions that were last parsed. A server meets the same few again and again.
fn recent() -> MutexGuard<'static, VecDeque<Constitution>> {
    static RECENT: Mutex<VecDeque<Constitution>> = Mutex::new(VecDeque::new());
    lock(&RECENT)
}

fn parsed(charter: Charter) -> Result<Constitution> {
    if let Some(known) = recent().iter().find(|known| *known.charter() == charter) {
        return Ok(known.clone());
    }
    let (new, mut recent) = (Constitution::new(charter)?, recent());
    recent.push_front(new.clone());
    recent.truncate(KEPT_PARSED);
    Ok(new)
}

fn read(path: &Path) -> Result<String> {
    // A pipe in its place would never end.
    if !path.metadata().map_err(Error::io(path))?.is_file() {
        return Err(Error::Input(format!("{} is not a regular file", path.display())));
    }
    read_text(path)
}

fn whole(draft: Option<&Constitution>) -> Result<Option<&str>> {
    match draft.map(Constitution::charter) {
        Some(Charter { project: Some(_), .. }) => Err(Error::Input(format!(
            "that is a project's policy, with no [snapshots] table; save it as {PROJECT_POLICY}, \
             or add its rules to what `assize policy show` prints"
        ))),
        charter => Ok(charter.map(|charter| charter.base.as_str())),
    }
}

impl Journal<'_> {
    /// The sealed constitution with this hash.
    pub fn constitution(self, hash: Hash) -> Result<Constitution> {
        if let Some(known) = recent().iter().find(|known| known.hash() == hash) {
            return Ok(known.clone());
        }
        let missing =
            || Error::Refused(format!("constitution {hash} is missing; run `assize verify`"));
        let charter = self.last::<Charter>(Tag::Constitution(hash))?.ok_or_else(missing)?;
        parsed(charter.body)
    }
}

impl Tx<'_, '_> {
    /// Seals a constitution before the first verdict that names it.
    pub fn seal_constitution(&mut self, constitution: &Constitution) -> Result<()> {
        let tag = Tag::Constitution(constitution.hash());
        if !self.journal().has(tag)? {
            self.append(Chain::Kernel, &[tag], constitution.charter().clone(), &[])?;
        }
        Ok(())
    }
}

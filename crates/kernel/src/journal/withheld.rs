//! Opting out. Every entry passes [`Journal::withhold`] on its way in, which puts the body and the
//! attachments of such a session in private files and leaves their salted hashes to be sealed.
//! Reading an entry brings them back, so no other module need know.

use std::borrow::Cow;
use std::path::PathBuf;
use std::{fs, io};

use assize_ledger::{Draft, Sealed, TEXTS};
use assize_record::body::{Body, Signed};
use assize_record::error::{Error, Result};
use assize_record::identity::{EpochSeal, Narrowing, OptOut, Veil};
use assize_record::memory::{Erase, Promotion};
use assize_record::{Entry, Hash};
use serde::Deserialize;
use serde_json::Value;

use super::{Chain, Journal, Tag, Tx};
use crate::machine::{Machine, random, remove_if_present};

/// The tag of an entry that is withheld. Its sealed body is then a [`Veil`]: a hash, and the session.
const WITHHELD: &str = "withheld";
/// The tag of every opt-out, so that a ledger with none is known by one query.
const ANY: Tag<'static> = Tag::Keyed("opt-out", Hash([0; 32]));
/// The kinds that hold no content, and that a stranger needs to check other entries.
const CLEAR: [&str; 7] = [
    "rotation",
    "erasure",
    OptOut::KIND,
    Narrowing::KIND,
    EpochSeal::KIND,
    Signed::<Erase>::KIND,
    Signed::<Promotion>::KIND,
];

impl Tx<'_, '_> {
    /// From now on the session's content is sealed only as hashes. That cannot be taken back.
    pub fn opt_out(&mut self, agent: &str, session: &str) -> Result<()> {
        if !self.journal().has_opted_out(session)? {
            let summary = "the session's content is sealed only as hashes from here on".into();
            let entry = OptOut { summary, session: session.into() };
            self.append(Chain::Agent(agent), &[ANY, Tag::Session(session)], entry, &[])?;
        }
        Ok(())
    }
}

/// Whether an entry's content is outside the ledger.
pub fn is_withheld(entry: &Entry) -> bool {
    veil_of(entry).is_some()
}

/// The veil of a withheld entry. It must have both the tag and such a body, since otherwise the tag
/// alone would exempt any entry from an audit's checks.
fn veil_of(entry: &Entry) -> Option<Veil> {
    let tagged = entry.tags.iter().any(|tag| tag == WITHHELD);
    (tagged && !CLEAR.contains(&entry.kind.as_str()))
        .then(|| Veil::deserialize(&entry.body).ok())?
}

impl Journal<'_> {
    /// Whether a session has opted out.
    pub fn has_opted_out(self, session: &str) -> Result<bool> {
        Ok(self.last::<OptOut>(Tag::Session(session))?.is_some())
    }

    /// The session in whose name the entry `id` is withheld, if it is.
    fn withheld_for(self, id: Hash) -> Result<Option<String>> {
        let sealed = self.reader.by_id(&id.to_string())?;
        Ok(sealed.and_then(|sealed| veil_of(&sealed.entry)).map(|veil| veil.session))
    }

    /// Whether `session` may copy from the entry `id` into one of its own. What another session has
    /// withheld would then be sealed in clear.
    pub fn may_quote(self, session: &str, id: Hash) -> Result<bool> {
        Ok(self.withheld_for(id)?.is_none_or(|owner| owner == session))
    }

    /// Veils an entry that belongs to a session that opted out, or follows on one that is veiled.
    pub(super) fn withhold(self, tags: &[Tag<'_>], draft: &mut Draft) -> Result<()> {
        if CLEAR.contains(&draft.kind.as_str()) || !self.has(ANY)? {
            return Ok(());
        }
        let named = draft.body.get("session").and_then(Value::as_str).map(Tag::Session);
        let owner = |tag: Tag<'_>| match tag {
            Tag::Session(id) => Ok(self.has_opted_out(id)?.then(|| id.to_owned())),
            Tag::About(id) | Tag::Action(id) | Tag::Undoes(id) => self.withheld_for(id),
            _ => Ok(None),
        };
        let owner = tags.iter().copied().chain(named).find_map(|tag| owner(tag).transpose());
        let Some(session) = owner.transpose()? else { return Ok(()) };

        for (_, text) in &mut draft.attachments {
            *text = serde_json::to_string(&self.machine.veil(&session, text)?)?;
        }
        let verdict = draft.body.get("verdict").and_then(|it| Deserialize::deserialize(it).ok());
        let veil = Veil { verdict, ..self.machine.veil(&session, &draft.body.to_string())? };
        draft.body = serde_json::to_value(veil)?;
        draft.tags.push(WITHHELD.into());
        Ok(())
    }

    /// The text of an attachment. None if there is none, or it was erased, or it is withheld and
    /// this home does not have it.
    pub fn attachment(self, seq: u64, name: &str) -> Result<Option<String>> {
        let Some(text) = self.reader.attachment(seq, name)? else { return Ok(None) };
        match self.veil_in(seq, &text)? {
            Some(veil) => self.machine.unveil(&veil),
            None => Ok(Some(text)),
        }
    }

    /// Deletes the private files behind the attachments of the entry `seq` that are `wanted`. Its body
    /// goes by the name of an entry's texts.
    pub fn erase_withheld(self, seq: u64, wanted: impl Fn(&str) -> bool) -> Result<()> {
        let Some(Sealed { entry, .. }) = self.reader.at(seq)? else { return Ok(()) };
        if let Some(veil) = veil_of(&entry).filter(|_| wanted(TEXTS)) {
            remove_if_present(&self.machine.veiled_file(&veil))?;
        }
        for sealed in entry.attachments.iter().filter(|it| wanted(&it.name)) {
            let text = self.reader.attachment(seq, &sealed.name)?.unwrap_or_default();
            let Some(veil) = self.veil_in(seq, &text)? else { continue };
            remove_if_present(&self.machine.veiled_file(&veil))?;
        }
        Ok(())
    }

    /// A command can print what looks like a veil, so the entry must say that it is one.
    fn veil_in(self, seq: u64, text: &str) -> Result<Option<Veil>> {
        let Ok(veil) = serde_json::from_str(text) else { return Ok(None) };
        Ok(self.reader.at(seq)?.filter(|sealed| is_withheld(&sealed.entry)).map(|_| veil))
    }
}

fn folder(session: &str) -> String {
    format!("{WITHHELD}/{session}")
}

impl Machine {
    /// The entry with its real body, unless that is withheld and this home does not have it.
    pub fn reveal<'a>(&self, sealed: &'a Sealed) -> Result<Cow<'a, Sealed>> {
        let body = veil_of(&sealed.entry).map(|veil| self.unveil(&veil)).transpose()?.flatten();
        let Some(body) = body else { return Ok(Cow::Borrowed(sealed)) };
        let mut plain = sealed.clone();
        plain.entry.body = serde_json::from_str(&body)?;
        plain.entry.tags.retain(|tag| tag != WITHHELD);
        Ok(Cow::Owned(plain))
    }

    fn veiled_file(&self, Veil { withheld, session, .. }: &Veil) -> PathBuf {
        self.store.join(folder(session)).join(withheld.to_string())
    }

    /// Writes a salt, a line feed and `text` to a file that is named for its hash.
    fn veil(&self, session: &str, text: &str) -> Result<Veil> {
        let salted = format!("{}\n{text}", random()?);
        let withheld = Hash::of(&salted);
        self.write_once(&folder(session), &withheld.to_string(), salted.as_bytes())?;
        Ok(Veil { withheld, session: session.into(), verdict: None })
    }

    fn unveil(&self, veil: &Veil) -> Result<Option<String>> {
        let path = self.veiled_file(veil);
        let salted = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(Error::io(&path))?,
        };
        let changed =
            || Error::Refused(format!("{} was changed; restore or delete it", path.display()));
        let intact = salted.split_once('\n').filter(|_| Hash::of(&salted) == veil.withheld);
        Ok(Some(intact.ok_or_else(changed)?.1.into()))
    }
}

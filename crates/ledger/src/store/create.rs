//! How a home gets its ledger: it starts one, or joins one that other nodes have.

use std::path::Path;

use assize_record::Hash;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::anchor::Anchor;
use super::database::{Location, Rows};
use super::home::Home;
use super::tx::Tip;
use super::{Draft, Ledger, Reader, Tx, head};
use crate::checkpoint::Checkpoint;
use crate::key::Signer;
use crate::{Error, kinds};

/// All that a home needs to write to a ledger in PostgreSQL. It holds the private key.
#[derive(Serialize, Deserialize)]
pub struct Invitation {
    url: String,
    key: String,
    secret: Hash,
    checkpoint: String,
}

impl Ledger {
    /// What another home needs to become a node of this ledger.
    pub fn invite(&self) -> Result<Invitation, Error> {
        let url = self.store()?.pool.location.url().ok_or_else(|| {
            Error::Setup(
                "nodes share a ledger in PostgreSQL; run `assize ledger move` first".into(),
            )
        })?;
        let secret = self.store()?.home.make_node_secret(&Anchor::lock(&self.store()?.home)?)?;
        self.store()?.at_head(|_, head, signer| {
            let (key, checkpoint) = (signer.secret(), head.sign(signer));
            Ok(Invitation { url: url.to_owned(), key, secret, checkpoint })
        })
    }

    /// Makes `home` a node, or gives a node the newest key. It keeps the invitation's URL, unless
    /// `url` is given, which is then not written down.
    pub fn join(home: &Path, invitation: &Invitation, url: Option<&str>) -> Result<Self, Error> {
        let signer = Signer::parse(&invitation.key)
            .filter(|signer| Checkpoint::open(&invitation.checkpoint, &signer.verifier).is_ok())
            .ok_or_else(|| Error::Invalid("the invitation is damaged; make another".into()))?;
        let location = Location::at(url.unwrap_or(&invitation.url))?;
        check_owner(&*location.open()?, &location, &signer)?;
        let home = Home::new(home)?;
        home.make()?;
        let anchor = Anchor::lock(&home)?;
        let own = home.signer()?;
        let ours = |own: &Signer| own.verifier.origin == signer.verifier.origin;
        if !own.as_ref().map_or(!home.database().exists(), ours) {
            let help = "move it aside, or set ASSIZE_HOME to a new folder";
            let home = home.path().display();
            return Err(Error::Setup(format!("{home} has a ledger of its own; {help}")));
        }
        home.set_node_secret(invitation.secret)?;
        if url.is_none() {
            home.set_url(&invitation.url)?;
        }
        match own {
            Some(own) if own.verifier == signer.verifier => {}
            // A node keeps its own checkpoint, and reaches the key by the rotations since.
            Some(_) => home.stage(&signer)?,
            None => {
                anchor.write(&invitation.checkpoint)?;
                home.begin(&signer)?;
                home.complete()?;
            }
        }
        drop(anchor);
        let ledger = Self::open_at(home.path(), url)?;
        ledger.checkpoint()?;
        Ok(ledger)
    }
}

/// Creates a ledger, or finishes what a dead process began. Returns its key.
pub(super) fn ledger(home: &Home, location: &Location) -> Result<Signer, Error> {
    home.make()?;
    let anchor = Anchor::lock(home)?;
    if let Some(signer) = home.signer()? {
        return Ok(signer);
    }
    let signer = match home.begun() {
        Some(signer) => signer,
        None if home.database().exists() || !anchor.is_empty()? => {
            return Err(Error::fault("keys/ledger.key is missing"));
        }
        None => Signer::generate().and_then(|signer| home.begin(&signer).map(|()| signer))?,
    };
    let (db, new) = location.create()?;
    if new {
        let genesis = Draft::own(kinds::GENESIS, json!({"key": signer.verifier.to_string()}));
        let mut tip = Tip::default();
        Tx::new(&*db, &signer, &mut tip, false).seal(genesis)?;
        head::vouch(&*db, Checkpoint::of(&tip.tree), &signer)?;
    }
    db.commit()?;
    if db.is_shared() {
        check_owner(&*db, location, &signer).or_else(|error| home.abandon().and(Err(error)))?;
        home.make_node_secret(&anchor)?;
    }
    // An interrupted join has written its checkpoint already.
    if anchor.read(&signer).is_err() {
        anchor.write(&Checkpoint::of(&Reader::new(&*db).tree(0..1)?).sign(&signer))?;
    }
    home.complete()?;
    Ok(signer)
}

/// Refuses a database that holds another ledger than `signer` is for.
pub(super) fn check_owner(db: &dyn Rows, at: &Location, signer: &Signer) -> Result<(), Error> {
    match Reader::new(db).genesis_key() {
        Ok(key) if key.origin != signer.verifier.origin => Err(Error::Setup(format!(
            "{} holds the ledger {}, and this home has no key to it; check the URL. To add this \
             node, run `assize ledger invite FILE` on one that has, and `assize ledger join FILE` here",
            at.name(),
            key.origin
        ))),
        // A damaged genesis is for `verify` to report.
        Ok(_) | Err(Error::Fault { .. }) => Ok(()),
        Err(error) => Err(error),
    }
}

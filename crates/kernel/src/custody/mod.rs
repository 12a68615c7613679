//! The ledger's keys and backups, its move to PostgreSQL, and the further nodes that share it.

mod backup;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use assize_ledger::{Invitation, Ledger, Verified};
use assize_record::Hash;
use assize_record::custody::Rekey;
use assize_record::error::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::handle::Kernel;
use crate::identity::{OPERATOR_KEYS, Signer};
use crate::journal::Tx;
use crate::machine::{KEYS, Machine, PEPPER, read_text};

/// The body of the ledger's own `rotation`, and its entry.
#[derive(Serialize, Deserialize)]
pub struct Rotated {
    /// The entry.
    #[serde(skip_deserializing)]
    pub id: Hash,
    /// The verifier key that signs from then on.
    pub key: String,
    /// The operator's order.
    pub order: Hash,
    /// Whether the old key may be in other hands.
    pub revoked: bool,
}

impl Kernel {
    /// Retires the ledger's key for a new one. If it is `revoked`, other nodes cannot derive the new.
    pub fn rotate_key(&mut self, signer: &Signer, revoked: bool, note: &str) -> Result<Rotated> {
        let order = Rekey { key: self.ledger.current_key()?, revoked, note: self.note(note)? };
        let signed = self.sign(signer, order)?;
        let rotation = self.ledger.rotate(revoked, |ledger, old| {
            if signed.statement.says.key != old {
                return Err(Error::Refused("the key was changed a moment ago; try again".into()));
            }
            Ok(Tx { ledger, machine: &self.machine, urgent: &mut Vec::new() }
                .append_signed(&[], signed)?
                .id)
        })?;
        Ok(Rotated { id: rotation.id, ..Rotated::deserialize(&rotation.entry.body)? })
    }

    /// Makes the ledger's own index and the graph's anew from the entries.
    pub fn reindex(&mut self) -> Result<Verified> {
        let verified = self.ledger.reindex()?;
        self.journal().rebuild_graph().map(|()| verified)
    }

    /// Checks that the ledger would take an entry now. Returns how many it has.
    pub fn check_ready(&mut self) -> Result<u64> {
        self.base_constitution()?;
        self.write(|tx| tx.journal().size())
    }

    /// Leaves no byte of an erased text in the ledger's files.
    pub fn scrub(&mut self) -> Result<()> {
        Ok(self.ledger.scrub()?)
    }

    /// Moves the ledger to PostgreSQL. Returns what the copy holds, and its place.
    pub fn move_ledger(self, url: &str) -> Result<(Verified, String)> {
        let verified = self.ledger.move_to(url)?;
        Ok((verified, Ledger::open(&self.machine.store)?.location()))
    }

    /// Writes a new private file from which another home can join this ledger.
    pub fn invite(&self, file: &Path) -> Result<()> {
        let ledger = self.ledger.invite()?;
        let pepper = hex::encode(self.machine.pepper()?);
        let (folder, mut operators) = (self.machine.folder(OPERATOR_KEYS)?, BTreeMap::new());
        for key in fs::read_dir(&folder).map_err(Error::io(&folder))? {
            let key = key.map_err(Error::io(&folder))?;
            operators.insert(key.file_name().to_string_lossy().into(), read_text(&key.path())?);
        }
        let text = serde_json::to_string(&Welcome { ledger, pepper, operators })?;
        let out = File::options().write(true).create_new(true).mode(0o600).open(file);
        out.and_then(|mut out| writeln!(out, "{text}")).map_err(Error::io(file))
    }

    /// Makes the home of `machine` a node of the ledger that `file` invites to. For a home that is one
    /// already, it brings the newest key and the operators' key files.
    pub fn join(machine: &Machine, file: &Path) -> Result<()> {
        let bad = || {
            let file = file.display();
            Error::Input(format!("{file} is not an invitation; `assize ledger invite` writes one"))
        };
        let Welcome { ledger, pepper, operators } =
            serde_json::from_str(&read_text(file)?).map_err(|_| bad())?;
        let pepper = hex::decode(pepper).map_err(|_| bad())?;
        if operators.keys().any(|name| Path::new(name).file_name() != Some(name.as_ref())) {
            return Err(bad());
        }
        let _open = Ledger::join(&machine.store, &ledger, machine.database.as_deref())?;
        let own = machine.store.join(KEYS).join(PEPPER);
        if fs::read(&own).is_ok_and(|own| own != pepper) {
            fs::remove_file(&own).map_err(Error::io(&own))?;
        }
        machine.write_once(KEYS, PEPPER, &pepper)?;
        for (name, key) in operators {
            machine.write_once(OPERATOR_KEYS, &name, key.as_bytes())?;
        }
        Ok(())
    }
}

/// An invitation's file.
#[derive(Serialize, Deserialize)]
struct Welcome {
    ledger: Invitation,
    /// The secret of `keyed_hash`, in hex, so that an action has one hash on every node.
    pepper: String,
    /// The operators' key files, each still locked by its passphrase.
    operators: BTreeMap<String, String>,
}

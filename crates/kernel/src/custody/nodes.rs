//! Putting a ledger in PostgreSQL, and giving further nodes what they must share.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use assize_ledger::{Invitation, Ledger, Verified};
use assize_record::error::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::handle::Kernel;
use crate::identity::OPERATOR_KEYS;
use crate::machine::{KEYS, Machine, PEPPER, read_text};

/// An invitation's file.
#[derive(Serialize, Deserialize)]
struct Welcome {
    ledger: Invitation,
    /// The secret of `keyed_hash`, in hex, so that an action has one hash on every node.
    pepper: String,
    /// The operators' key files, each still locked by its passphrase.
    operators: BTreeMap<String, String>,
}

impl Kernel {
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

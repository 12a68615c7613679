//! The secrets of a workspace and its user. `known` finds their values. `output` keeps them from the
//! agent, `facts` tells the gate where one would be written or sent, and the masks here keep them out
//! of the ledger.

pub(crate) mod facts;
mod known;
mod output;

use std::path::Path;

use assize_kernel::{Machine, Mask};
use assize_secrets::{every_value, in_credential_file};
use assize_workspace::Site;

use self::known::{Known, read_small};
pub(crate) use self::output::OutputMask;
use crate::site::find_site;

/// The mask for what a command prints or a file holds, as it is sealed. It hides every value of the
/// workspace's credential files, and of the `earlier` contents of any.
pub fn mask_for_output(machine: &Machine, site: &Site, earlier: &[Vec<u8>]) -> Mask {
    let known = Known::at(machine, site);
    let own = known.0.keys().filter(|path| path.parent() == site.workspace.as_deref());
    let earlier = earlier.iter().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    let files = Vec::from_iter(own.filter_map(|path| read_small(path)).chain(earlier));
    let values = files.iter().flat_map(|text| every_value(text).chain(in_credential_file(text)));
    machine.mask_and(known.secrets().chain(values))
}

/// The mask for what an agent writes in `cwd`. It spares the ordinary settings in credential
/// files, such as `production`, without which a report or a memory would lose its sense.
pub fn mask_for_prose(machine: &Machine, cwd: &Path) -> Mask {
    // An agent whose folder is gone must still be able to say so.
    let known = find_site(machine, cwd).map(|site| Known::at(machine, &site)).unwrap_or_default();
    machine.mask_and(known.secrets())
}

/// The same for an action. Every hook call pays for this, so only `.env` is read.
pub fn mask_for_action(machine: &Machine, workspace: &Path) -> Mask {
    machine.mask_and(in_credential_file(&read_small(&workspace.join(".env")).unwrap_or_default()))
}

//! The secrets of a workspace and its user. `known` finds their values. `output` keeps them from the
//! agent, `facts` tells the gate where one would be written or sent, and the masks here keep them out
//! of the ledger.

pub(crate) mod facts;
mod known;
mod output;

use std::path::Path;

use assize_kernel::{Machine, Mask};
use assize_secrets::in_credential_file;
use assize_workspace::Site;

use self::known::{Known, read_small};
pub(crate) use self::output::OutputMask;
use crate::site::find_site;

/// The mask for what a command prints or a file holds, as it is sealed. It knows the `earlier`
/// contents of credential files too.
pub fn mask_for_output(machine: &Machine, site: &Site, earlier: &[Vec<u8>]) -> Mask {
    let earlier = earlier.iter().flat_map(|it| in_credential_file(&String::from_utf8_lossy(it)));
    machine.mask_and(Known::at(machine, site).secrets().chain(earlier))
}

/// The mask for what an agent writes in `cwd`.
pub fn mask_for_prose(machine: &Machine, cwd: &Path) -> Mask {
    // An agent whose folder is gone must still be able to say so.
    let site = find_site(machine, cwd);
    site.map_or_else(|_| machine.mask_and([]), |site| mask_for_output(machine, &site, &[]))
}

/// The same for an action. Every hook call pays for this, so only `.env` is read.
pub fn mask_for_action(machine: &Machine, workspace: &Path) -> Mask {
    machine.mask_and(in_credential_file(&read_small(&workspace.join(".env")).unwrap_or_default()))
}

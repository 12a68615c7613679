//! Where an action takes place.

use std::path::{Path, PathBuf};

use assize_kernel::{Machine, is_distant, spell};
use assize_record::Case;
use assize_record::body::Start;
use assize_record::error::{Error, Result};
use assize_workspace::Site;

/// The workspace and the other folders that matter to an action in `cwd`.
pub fn find_site(machine: &Machine, cwd: &Path) -> Result<Site> {
    // A client's workspace is only a name here, under which its memories and receipts are found.
    if is_distant(cwd) {
        let workspace = Some(cwd.into());
        return Ok(Site { cwd: cwd.into(), workspace, ..find_site(machine, Path::new("/"))? });
    }
    Site::discover(cwd, &machine.home, &machine.store, &machine.env).map_err(Error::io(cwd))
}

/// The site of a workspace that is known by its path, and may be gone.
pub(crate) fn site_of_workspace(machine: &Machine, top: &Path) -> Result<Site> {
    match find_site(machine, top) {
        Ok(site) if site.workspace.as_deref().is_none_or(|found| found == top) => Ok(site),
        _ => Ok(Site {
            cwd: top.into(),
            workspace: Some(top.into()),
            ..find_site(machine, Path::new("/"))?
        }),
    }
}

/// The site at which `case` was judged.
pub(crate) fn site_of_case(machine: &Machine, case: &Case) -> Result<Site> {
    let site = find_site(machine, case.cwd.as_ref())?;
    Ok(site.within(case.workspace.as_ref()).unwrap_or(site))
}

/// The workspace, or the folder where there is none.
pub fn root(site: &Site) -> Result<String> {
    spell(site.workspace.as_ref().unwrap_or(&site.cwd))
}

/// The same for the folder `cwd`.
pub fn workspace_at(machine: &Machine, cwd: &Path) -> Result<String> {
    root(&find_site(machine, cwd)?)
}

/// The workspace and git's folder at `cwd`. It opens no store, so that hooks can be removed when
/// that is broken.
pub fn site_without_store(cwd: &Path, home: &Path) -> Result<Site> {
    let no_store = Path::new("/dev/null");
    Site::discover(cwd, home, no_store, &Default::default()).map_err(Error::io(cwd))
}

/// Refuses to look at or change a folder that is on another machine.
pub fn check_near(folder: &Path) -> Result<()> {
    if !is_distant(folder) {
        return Ok(());
    }
    Err(Error::Refused(
        "the server cannot reach this session's workspace; use arif_judge and arif_forge, one \
         action at a time, through `assize mcp` on the machine that has it, or ask an operator \
         to start the server with --workspace DIR"
            .into(),
    ))
}

/// Only the machine on which an action ran has its snapshots.
pub(crate) fn check_ran_here(machine: &Machine, start: &Start) -> Result<()> {
    if start.reported_by != machine.name {
        let (summary, machine) = (&start.summary, start.reported_by.as_deref());
        let fault = format!("`{summary}` ran on {}", machine.unwrap_or("the server"));
        return Err(Error::Refused(format!("{fault}, which has its snapshots; ask there")));
    }
    Ok(())
}

/// The site as it was at the start, even if the action deleted its folder or its repository.
pub(crate) fn site_at_start(machine: &Machine, start: &Start) -> Result<Site> {
    check_ran_here(machine, start)?;
    Ok(Site {
        cwd: start.cwd.clone().into(),
        workspace: start.workspace.clone().map(PathBuf::from),
        git_common: start.git_common.clone().map(PathBuf::from),
        ..find_site(machine, Path::new("/"))?
    })
}

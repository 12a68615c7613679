//! Which workspace a session's action belongs to.

use std::path::Path;

use assize_kernel::{Caller, Tag};
use assize_record::body::Judgment;
use assize_record::error::Result;
use assize_record::unplaced;
use assize_record::upkeep::Prompt;
use assize_workspace::Site;

use crate::handle::Runner;
use crate::site::{find_site, root};

impl Runner {
    /// Where `caller` works. Without git nothing marks the top of a project, so it is the workspace in
    /// which the session has worked or, with `any_session`, in which one has.
    pub(crate) fn site_in(&self, caller: &Caller, any_session: bool) -> Result<Site> {
        let (site, journal) = (find_site(self.machine(), &caller.cwd)?, self.journal());
        if site.cwd.parent().and_then(|up| site.within(up)).is_none() {
            return Ok(site);
        }
        let session = Tag::Session(&caller.session);
        let prompt = journal.last::<Prompt>(session)?.map(|it| it.body.workspace);
        let verdict = journal.last::<Judgment>(session)?.map(|it| it.body.case.workspace);
        let known =
            Vec::from_iter(prompt.iter().chain(&verdict).map(|it| Path::new(unplaced(it).1)));
        if !known.is_empty() || !any_session {
            return Ok(known.into_iter().find_map(|top| site.within(top)).unwrap_or(site));
        }
        for wider in site.cwd.ancestors().map_while(|up| site.within(up)) {
            let top = root(&wider)?;
            let entries = || std::fs::read_dir(&top).into_iter().flatten().flatten();
            // A folder of repositories is no project.
            if journal.has(Tag::Changes(&top))?
                && !entries().any(|it| it.path().join(".git").exists())
            {
                return Ok(wider);
            }
        }
        Ok(site)
    }
}

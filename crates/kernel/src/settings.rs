//! The operator's `config.toml`. It lies in the store, where no agent may write.

use assize_evidence::{FetchSettings, SearchSettings, Web, WebSettings};
use assize_remote::ModelSettings;
use serde::Deserialize;

use crate::{Error, Machine, Result};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub model: ModelSettings,
    pub search: Vec<SearchSettings>,
    pub fetch: FetchSettings,
    pub organ: crate::organ::OrganSettings,
    pub reports: crate::report::ReportSettings,
    pub witness: crate::witness::WitnessSettings,
}

impl Machine {
    pub(crate) fn settings(&self) -> Result<Settings> {
        let path = self.store.join("config.toml");
        if !path.exists() {
            return Ok(Settings::default());
        }
        let invalid = |error| {
            Error::Input(format!("{} is not valid, so correct it: {error}", path.display()))
        };
        toml::from_str(&crate::read_text(&path)?).map_err(invalid)
    }

    /// The search engines, if any is configured.
    pub(crate) fn web(&self) -> Result<Option<Web>> {
        let Settings { search, fetch, .. } = self.settings()?;
        let configured = !search.is_empty();
        Ok(configured.then(|| Web::new(&WebSettings { search, fetch }, &self.env)).transpose()?)
    }
}

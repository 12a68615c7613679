//! `call` steps: what is known of their tools, and making them.

use std::collections::btree_map::{BTreeMap, Entry};

use assize_effects::Unclear;
use assize_kernel::{Machine, Mask};
use assize_record::error::Result;
use assize_record::organ::Callee;
use assize_record::{Action, Step, text};
use assize_remote::organ::Endpoint;
use assize_sandbox::Organs;
use assize_workspace::Site;
use serde_json::Value;

use super::folders;
use super::settings::{Organ, configured_organs};
use crate::handle::Runner;

/// The organ, tool and arguments of each `call` step.
pub(crate) fn calls_of(action: &Action) -> impl Iterator<Item = (&str, &str, &Value)> {
    action.steps.iter().filter_map(|step| match step {
        Step::Call { organ, tool, arguments } => Some((organ.as_str(), tool.as_str(), arguments)),
        _ => None,
    })
}

impl Runner {
    /// Asks the organs about the tool of each `call` step.
    pub(crate) fn callees(
        &mut self,
        site: &Site,
        action: &Action,
    ) -> Result<Result<Vec<Callee>, Unclear>> {
        let (mut callees, mut asked) = (Vec::new(), BTreeMap::new());
        let unclear = |fault: String| Ok(Err(Unclear::Call(fault)));
        for (name, tool, arguments) in calls_of(action) {
            if !arguments.is_object() {
                return unclear("the `arguments` of a call must be a JSON object".into());
            }
            let (organ, listing, pinned) = match asked.entry(name) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let found = find(configured_organs(self.machine(), site)?, name);
                    match found.and_then(|organ| Ok((organ.listing(self.machine())?, organ))) {
                        Ok((listing, organ)) => {
                            let pinned = self.pins_for(name, &listing)?;
                            new.insert((organ, listing, pinned))
                        }
                        Err(fault) => return unclear(fault),
                    }
                }
            };
            let folders = match &organ.endpoint {
                Ok(Endpoint::Stdio { command, cwd, .. }) => {
                    folders::bases(folders::served(command, cwd, &[]), cwd, &site.home)
                }
                _ => Vec::new(),
            };
            match listing.callee(name, tool, pinned) {
                Ok(callee) => callees.push(Callee { trusted: organ.trusted, folders, ..callee }),
                Err(fault) => return unclear(fault),
            }
        }
        Ok(Ok(callees))
    }
}

/// The organ with exactly this name, which is the one that rules see.
pub(crate) fn find(mut organs: Vec<Organ>, name: &str) -> Result<Organ, String> {
    let found = organs.iter().position(|organ| organ.name == name);
    found.map(|at| organs.swap_remove(at)).ok_or_else(|| {
        let known = Vec::from_iter(organs.iter().map(|organ| organ.name.as_str())).join(", ");
        let name = text::clip(name, 80);
        match known.as_str() {
            _ if name.contains('@') => {
                format!("{name} is behind the proxy, so only its agent can call it")
            }
            "" => format!("there is no organ `{name}`; an operator adds one in config.toml"),
            known => format!("there is no organ `{name}`; there are {known}"),
        }
    })
}

/// The forge's way to the organs of one site. Only an action with a permit takes it.
pub(crate) struct OrganCalls<'a>(pub &'a Machine, pub &'a Site);

impl Organs for OrganCalls<'_> {
    fn call(
        &self,
        organ: &str,
        tool: &str,
        arguments: &Value,
        over: &dyn Fn() -> bool,
    ) -> Result<String, String> {
        let Self(machine, site) = self;
        let organ =
            find(configured_organs(machine, site).map_err(|error| error.to_string())?, organ)?;
        let reply = organ.reach(machine, |it| it.call(tool, arguments, organ.limit, over))?;
        let text = Mask::of(organ.secrets).known_values(&reply.text);
        if reply.failed { Err(text) } else { Ok(text) }
    }
}

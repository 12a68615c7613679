//! `call` steps: what is known of their tools, making them, and their results as evidence.

use std::collections::btree_map::{BTreeMap, Entry};

use assize_effects::Unclear;
use assize_evidence::Passage;
use assize_sandbox::{Cancel, Organs, Streams};
use assize_workspace::Site;

use assize_record::body::{Judgment, Receipt};
use assize_record::organ::{Callee, Nature};
use assize_record::{Action, Ending, Step, text};
use assize_remote::organ::Endpoint;
use serde_json::Value;

use super::folders;
use super::settings::Organ;

use crate::journal::Tag;
use crate::mask::Mask;
use crate::{Caller, Decision, Done, Error, Filed, Kernel, Machine, Result, root};

/// How many of a workspace's last receipts are searched for results, and how many are evidence.
const SEARCHED: usize = 200;
const RESULTS: usize = 20;

/// What came of a call that only reads.
pub struct Consulted {
    /// The gate's verdict.
    pub decision: Decision,
    /// The result and its receipt, if the verdict is SEAL.
    pub done: Option<Done>,
}

/// The organ, tool and arguments of each `call` step.
pub(crate) fn calls_of(action: &Action) -> impl Iterator<Item = (&str, &str, &Value)> {
    action.steps.iter().filter_map(|step| match step {
        Step::Call { organ, tool, arguments } => Some((organ.as_str(), tool.as_str(), arguments)),
        _ => None,
    })
}

impl Kernel {
    /// Asks the organs about the tool of each `call` step.
    pub(crate) fn callees(
        &self,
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
                    let found = find(self.machine.organs(site)?, name);
                    match found.and_then(|organ| Ok((organ.listing(&self.machine)?, organ))) {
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

    /// Judges and makes a call that only reads. Any other is refused, and nothing is sealed.
    pub fn consult(
        &mut self,
        caller: &Caller,
        (organ, tool): (&str, &str),
        arguments: Value,
        cancel: Cancel,
    ) -> Result<Consulted> {
        let action = Action::of(Step::Call { organ: organ.into(), tool: tool.into(), arguments });
        let case = self.gather(caller, action.clone())?.case;
        if let assize_record::Form::Unparsed(fault) = case.form {
            return Err(Error::Input(fault));
        }
        if case.calls.iter().any(|callee| callee.nature != Nature::Reads) {
            return Err(Error::Refused(format!(
                "the gate does not find this call read-only, so it was not made. Send it to \
                 arif_judge as {{\"steps\": [{{\"call\": {{\"organ\": {organ:?}, \"tool\": {tool:?}, \
                 \"arguments\": {{…}}}}}}]}}, then to arif_forge"
            )));
        }
        let (decision, done) =
            self.run_until(caller, action.into(), Streams::default(), &cancel)?;
        Ok(Consulted { decision, done })
    }

    /// What organs have lately answered to the agent's calls that only read.
    pub(crate) fn consultations(&self, caller: &Caller) -> Result<Vec<Passage>> {
        let (journal, workspace) = (self.journal(), root(&self.machine.site(&caller.cwd)?)?);
        let mut receipts = journal.newest::<Receipt>(Tag::Workspace(&workspace), SEARCHED)?;
        receipts.retain(|it| {
            it.body.summary.starts_with("call ") && it.body.ending == Ending::Exited(0)
        });
        let mut passages = Vec::new();
        for Filed { id, seq, time, body } in receipts.into_iter().take(RESULTS) {
            let Some(verdict) = journal.get::<Judgment>(body.action)? else { continue };
            let (case, action) = (verdict.body.case, journal.attachment(verdict.seq, "action")?);
            let action = action.and_then(|text| serde_json::from_str::<Action>(&text).ok());
            let steps = action.map(|action| action.steps).unwrap_or_default();
            if let ([Step::Call { arguments, .. }], [callee]) = (&*steps, &*case.calls)
                && callee.nature == Nature::Reads
                && case.agent == caller.agent
                && journal.may_quote(&caller.session, id)?
            {
                // The arguments are the agent's own word, so a reader must see them too.
                let asked = text::clip(&arguments.to_string(), 300).into_owned();
                let source = format!("{}, asked {asked}", callee.name());
                let result = journal.attachment(seq, "stdout")?.unwrap_or_default();
                let found = assize_evidence::passages(&result, &source, time);
                passages
                    .extend(found.into_iter().map(|passage| Passage { document: id, ..passage }));
            }
        }
        Ok(passages)
    }
}

/// The organ with exactly this name, which is the one that rules see.
pub(super) fn find(mut organs: Vec<Organ>, name: &str) -> Result<Organ, String> {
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
pub(crate) struct Line<'a>(pub &'a Machine, pub &'a Site);

impl Organs for Line<'_> {
    fn call(
        &self,
        organ: &str,
        tool: &str,
        arguments: &Value,
        over: &dyn Fn() -> bool,
    ) -> Result<String, String> {
        let Self(machine, site) = self;
        let organ = find(machine.organs(site).map_err(|error| error.to_string())?, organ)?;
        let reply = organ.reach(machine, |it| it.call(tool, arguments, organ.limit, over))?;
        let text = Mask::of(organ.secrets).known_values(reply.text);
        if reply.failed { Err(text) } else { Ok(text) }
    }
}

//! The definitions of an organ's tools: pinned on first sight, and moved only by a person.

use std::collections::BTreeMap;
use std::path::Path;

use assize_kernel::{Chain, Filed, Journal, Machine, Signer, Tag, Tx};
use assize_record::error::{Error, Result};
use assize_record::organ::{Acceptance, Callee, Catalogue, Fingerprints, Pin};
use assize_record::{Hash, limits, text};
use assize_remote::organ::Endpoint;
use assize_remote::side_by_side;
use assize_workspace::Site;
use serde::Serialize;
use serde_json::Value;

use super::settings::{Organ, configured_organs};
use crate::handle::Runner;
use crate::site::find_site;

/// The parts of a tool that tell a model or the gate what it does.
const PINNED_FIELDS: [&str; 6] =
    ["name", "title", "description", "inputSchema", "outputSchema", "annotations"];
const MOST_TOOLS: usize = 2_000;
const DEFINITIONS: &str = "definitions";

/// An organ, as it is now.
#[derive(Clone, Debug, Serialize)]
pub struct OrganState {
    /// Its name.
    pub organ: String,
    /// `stdio`, `http`, `proxy` for one that only the proxy has met, or `built-in`.
    pub transport: &'static str,
    /// Whether it answers.
    pub connected: bool,
    /// Whether the operator trusts its annotations.
    pub trusted: bool,
    /// What it is for, in the operator's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Why it does not answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// Its tools.
    pub tools: Vec<ToolState>,
}

/// One tool of an organ.
#[derive(Clone, Debug, Serialize)]
pub struct ToolState {
    /// Its name.
    pub name: String,
    /// How its definition compares with the pinned one.
    pub pin: Pin,
    /// Its description. A changed one is left out until a person has read it.
    #[serde(skip)]
    pub description: String,
    /// Its input schema, likewise.
    #[serde(skip)]
    pub schema: Option<Value>,
}

/// A tool that is not as it was pinned.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Redefinition {
    /// Its organ.
    pub organ: String,
    /// Its name.
    pub tool: String,
    /// The hash of its new definition.
    pub definition: Hash,
    /// The change, as a unified diff.
    pub diff: String,
}

/// Definitions by their tools' names, each in one spelling.
pub(crate) struct Listing(pub BTreeMap<String, Value>);

impl Listing {
    /// The error says what the server did wrong.
    pub fn of(tools: &[Value]) -> Result<Self, String> {
        if tools.len() > MOST_TOOLS {
            return Err(format!("lists more than {MOST_TOOLS} tools"));
        }
        let mut listing = BTreeMap::new();
        for tool in tools {
            let name = tool.get("name").and_then(Value::as_str);
            let name = name.filter(|name| name.len() <= limits::NAME_BYTES);
            let name = name.ok_or("lists a tool whose name is missing or too long")?;
            let given = |field| Some((field, tool.get(field).filter(|it| !it.is_null())?.clone()));
            let mut definition = Value::from_iter(PINNED_FIELDS.into_iter().filter_map(given));
            definition.sort_all_objects();
            if listing.insert(name.to_owned(), definition).is_some() {
                return Err(format!("lists the tool `{name}` twice"));
            }
        }
        Ok(Self(listing))
    }

    pub fn fingerprints(&self) -> Fingerprints {
        self.0.iter().map(|(name, tool)| (name.clone(), Hash::of(tool.to_string()))).collect()
    }

    /// What the listing says of `tool`. The error tells an agent what it can call.
    pub fn callee(&self, organ: &str, tool: &str, pinned: &Fingerprints) -> Result<Callee, String> {
        let Some(found) = self.0.get(tool) else {
            let known = Vec::from_iter(self.0.keys().map(String::as_str)).join(", ");
            let (tool, known) = (text::clip(tool, 80), text::clip(&known, 600));
            return Err(format!("{organ} has no tool `{tool}`; it has {known}"));
        };
        let hint = |name: &str| found.get("annotations")?.get(name)?.as_bool();
        let properties = found.pointer("/inputSchema/properties").and_then(Value::as_object);
        let definition = Hash::of(found.to_string());
        Ok(Callee {
            organ: organ.into(),
            tool: tool.into(),
            definition,
            pin: Pin::of(pinned, tool, definition),
            read_only: hint("readOnlyHint"),
            destructive: hint("destructiveHint"),
            parameters: properties.into_iter().flat_map(|it| it.keys().cloned()).collect(),
            ..Callee::default()
        })
    }

    fn states(&self, pinned: &Fingerprints) -> Vec<ToolState> {
        let state = |(name, tool): (&String, &Value)| {
            let pin = Pin::of(pinned, name, Hash::of(tool.to_string()));
            let field = |name: &str| tool.get(name).filter(|_| pin == Pin::Pinned);
            let description = field("description").and_then(Value::as_str).unwrap_or("").into();
            ToolState {
                name: name.clone(),
                pin,
                description,
                schema: field("inputSchema").cloned(),
            }
        };
        self.0.iter().map(state).collect()
    }
}

fn tag(organ: &str) -> Tag<'static> {
    Tag::Keyed("organ", Hash::of(organ))
}

fn catalogue_of(journal: Journal<'_>, organ: &str) -> Result<Option<Catalogue>> {
    Ok(journal.last(tag(organ))?.map(|entry| entry.body))
}

/// Whether `tool` was ever pinned with this definition.
pub(crate) fn was_pinned(
    journal: Journal<'_>,
    organ: &str,
    tool: &str,
    definition: Hash,
) -> Result<bool> {
    let pins = |it: &Filed<Catalogue>| Ok(it.body.pinned.get(tool) == Some(&definition));
    Ok(journal.first_back(tag(organ), pins)?.is_some())
}

/// The changed tools among `calls`, which an approval would let through, and so pin.
pub fn redefinitions_of(journal: Journal<'_>, calls: &[Callee]) -> Result<Vec<Redefinition>> {
    let changed = calls.iter().filter(|callee| callee.pin != Pin::Pinned);
    changed.map(|it| redefinition(journal, &it.organ, &it.tool, it.definition)).collect()
}

fn redefinition(
    journal: Journal<'_>,
    organ: &str,
    tool: &str,
    definition: Hash,
) -> Result<Redefinition> {
    let text = |hash: Hash| {
        let lists = |it: &Filed<Catalogue>| {
            Ok(it.body.sanction.is_none() && it.body.listed.get(tool) == Some(&hash))
        };
        let entry = journal.first_back(tag(organ), lists)?;
        let texts = entry.map(|it| journal.attachment(it.seq, DEFINITIONS)).transpose()?;
        let texts = texts.flatten().map(|it| serde_json::from_str::<BTreeMap<String, String>>(&it));
        let text = texts.transpose()?.and_then(|mut texts| texts.remove(tool));
        Ok::<_, Error>(text.unwrap_or_else(|| "(erased)\n".into()))
    };
    let old = catalogue_of(journal, organ)?.and_then(|it| it.pinned.get(tool).copied());
    let (old, new) = (old.map(text).transpose()?.unwrap_or_default(), text(definition)?);
    let diff = diffy::create_patch(&old, &new).to_string();
    Ok(Redefinition { organ: organ.into(), tool: tool.into(), definition, diff })
}

impl Runner {
    /// Seals an organ's listing if it is news, and returns what is pinned.
    pub(crate) fn pins_for(&mut self, organ: &str, listing: &Listing) -> Result<Fingerprints> {
        let listed = listing.fingerprints();
        match catalogue_of(self.journal(), organ)? {
            Some(known) if known.listed == listed => return Ok(known.pinned),
            None if listed.is_empty() => return Ok(listed),
            _ => {}
        }
        let shown = |(name, tool)| (name, self.machine().mask(&format!("{tool:#}\n")));
        let texts = serde_json::to_string(&BTreeMap::from_iter(listing.0.iter().map(shown)))?;
        self.kernel_mut().write(|tx| {
            let (summary, pinned) = match catalogue_of(tx.journal(), organ)? {
                Some(known) if known.listed == listed => return Ok(known.pinned),
                Some(known) => (format!("{organ} lists other tools than before"), known.pinned),
                None => (format!("pins the {} tools of {organ}", listed.len()), listed.clone()),
            };
            let entry = Catalogue { summary, organ: organ.into(), listed, pinned, sanction: None };
            let entry = tx.append(Chain::Kernel, &[tag(organ)], entry, &[(DEFINITIONS, &texts)])?;
            Ok(entry.body.pinned)
        })
    }

    /// Pins the changed tools among `calls`, which the sealed `verdict` lets through.
    pub(crate) fn pin_approved(&mut self, verdict: Hash, calls: &[Callee]) -> Result<()> {
        for Callee { organ, tool, definition, .. } in
            calls.iter().filter(|it| it.pin != Pin::Pinned)
        {
            let tools = Fingerprints::from([(tool.clone(), *definition)]);
            self.kernel_mut().write(|tx| move_pins(tx, organ, tools, verdict))?;
        }
        Ok(())
    }

    /// The configured organs as they answer now, and the servers that the proxy has met.
    pub fn organs(&mut self, cwd: &Path) -> Result<Vec<OrganState>> {
        let mut states = self.configured(&find_site(self.machine(), cwd)?, None)?;
        for Filed { body, .. } in self.journal().all::<Catalogue>(None)? {
            if body.organ.contains('@') && states.iter().all(|known| known.organ != body.organ) {
                let tool = |(name, hash): (&String, &Hash)| ToolState {
                    name: name.clone(),
                    pin: Pin::of(&body.pinned, name, *hash),
                    description: String::new(),
                    schema: None,
                };
                let tools = body.listed.iter().map(tool).collect();
                states.push(OrganState { tools, ..OrganState::absent(&body.organ, "proxy") });
            }
        }
        Ok(states)
    }

    /// Asks the configured organs, or `only` one of them, for their tools, all at once.
    pub fn configured(&mut self, site: &Site, only: Option<&str>) -> Result<Vec<OrganState>> {
        let (mut organs, machine) = (configured_organs(self.machine(), site)?, self.machine());
        organs.retain(|organ| only.is_none_or(|name| organ.name.eq_ignore_ascii_case(name)));
        let listings = side_by_side(organs.iter().collect(), |organ| organ.listing(machine))?;
        let state = |(organ, listing): (Organ, Result<Listing, String>)| {
            let over_http = matches!(organ.endpoint, Ok(Endpoint::Http { .. }));
            let mut state =
                OrganState::absent(&organ.name, if over_http { "http" } else { "stdio" });
            (state.trusted, state.description) = (organ.trusted, organ.description);
            match listing {
                Ok(listing) => {
                    state.tools = listing.states(&self.pins_for(&organ.name, &listing)?);
                    state.connected = true;
                }
                Err(fault) => state.fault = Some(fault),
            }
            Ok(state)
        };
        organs.into_iter().zip(listings).map(state).collect()
    }

    /// How the tools that `organ` lists differ from the pinned ones.
    pub fn changed_tools(&mut self, cwd: &Path, organ: &str) -> Result<Vec<Redefinition>> {
        let asked = self.configured(&find_site(self.machine(), cwd)?, Some(organ))?.pop();
        let journal = self.journal();
        let Some(Catalogue { listed, pinned, .. }) = catalogue_of(journal, organ)? else {
            let unknown = || format!("no tools of `{organ}` are known; see `assize organ list`");
            return Err(Error::Input(asked.and_then(|it| it.fault).unwrap_or_else(unknown)));
        };
        let changed = listed.iter().filter(|(tool, hash)| pinned.get(*tool) != Some(hash));
        changed.map(|(tool, hash)| redefinition(journal, organ, tool, *hash)).collect()
    }

    /// Signs for the `changes` to one organ, as they were read, and pins them.
    pub fn accept(
        &mut self,
        signer: &Signer,
        organ: &str,
        changes: &[Redefinition],
    ) -> Result<Hash> {
        let tools =
            Fingerprints::from_iter(changes.iter().map(|it| (it.tool.clone(), it.definition)));
        let says = Acceptance { organ: organ.into(), tools: tools.clone() };
        let acceptance = self.kernel_mut().seal_signed(signer, &[], says)?.id;
        self.kernel_mut().write(|tx| move_pins(tx, organ, tools, acceptance))?;
        Ok(acceptance)
    }
}

fn move_pins(tx: &mut Tx<'_, '_>, organ: &str, tools: Fingerprints, sanction: Hash) -> Result<()> {
    let Some(mut entry) = catalogue_of(tx.journal(), organ)? else { return Ok(()) };
    let names = Vec::from_iter(tools.keys().map(String::as_str)).join(", ");
    entry.summary = format!("pins {} of {organ} anew", text::clip(&names, 300));
    entry.sanction = Some(sanction);
    entry.pinned.extend(tools);
    tx.append(Chain::Kernel, &[tag(organ)], entry, &[]).map(drop)
}

impl Organ {
    pub fn listing(&self, machine: &Machine) -> Result<Listing, String> {
        let tools = self.reach(machine, |endpoint| endpoint.tools(self.limit))?;
        Listing::of(&tools).map_err(|fault| format!("{} {fault}", self.name))
    }
}

impl OrganState {
    /// An organ that does not answer.
    pub fn absent(organ: &str, transport: &'static str) -> Self {
        let (description, fault, tools) = (None, None, Vec::new());
        Self {
            organ: organ.into(),
            transport,
            connected: false,
            trusted: false,
            description,
            fault,
            tools,
        }
    }
}

//! The command line's grammar.

use std::path::PathBuf;

use assize_hosts::{HOSTS, Host, TIMEOUT, host_named};
use assize_mcp::{duration, moment};
use assize_record::Timestamp;
use assize_record::memory::Tier;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use jiff::SignedDuration;

use super::operators::{Agent, Operator};
use super::verify::Record;

/// The agent proposes, a gate decides, ordinary work can be undone, and a ledger holds it all.
#[derive(Parser)]
#[command(name = "assize", version)]
pub struct Cli {
    /// Print one JSON object, and nothing else
    #[arg(long, global = true)]
    pub json: bool,
    /// Act as if started in this folder
    #[arg(short = 'C', global = true, value_name = "FOLDER")]
    pub folder: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

// Deferred, so that one command does not build the arguments of every other.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Judge a command without running it; exit 0 for SEAL, else 1
    Check(Proposed),
    /// Judge a command, run it confined and seal the receipt; exit 126 if refused
    Run {
        #[command(flatten)]
        proposed: Proposed,
        /// Change nothing: show its effects, and rehearse it where the OS allows
        #[arg(long)]
        dry_run: bool,
    },
    /// Revert an action: by default the last that changed this workspace
    Undo {
        #[command(flatten)]
        selected: Selected,
        /// Only show what it would revert
        #[arg(long)]
        dry_run: bool,
        /// Go ahead even where nobody saw an action end, so that some changes may be yours
        #[arg(long)]
        force: bool,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Show what an action changed
    Diff(Selected),
    /// List the kept versions of a file, a folder or a ref, each with its time and author
    History {
        /// A file, a folder, git:REF or db:NAME
        name: PathBuf,
        /// How many
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: usize,
    },
    /// Bring a version back, whoever changed it: by default the last before the present one
    Restore(super::restore::Restore),
    /// Drop holds with no answer, or losses that you have seen, whose copies may then expire
    Dismiss {
        /// The holds and losses
        #[arg(required_unless_present = "lost", value_name = "ID")]
        ids: Vec<String>,
        /// All losses in this workspace
        #[arg(long)]
        lost: bool,
    },
    /// List, add and remove the databases on servers that undo covers
    #[command(subcommand)]
    Db(super::databases::Command),
    /// Sum up what is lost, waits, failed and changed: in this workspace, or outside one in all
    Status {
        /// From when: 2h, 3d, or a date and time
        #[arg(long, value_name = "TIME", default_value = "24h", value_parser = moment)]
        since: Timestamp,
        /// In every workspace
        #[arg(long)]
        all: bool,
    },
    /// List what waits for a person, and the grants in force
    Holds {
        /// Answer them one by one, with one passphrase
        #[arg(long)]
        review: bool,
        #[command(flatten)]
        signer: Who,
    },
    /// Stop holding a program, a rule or a target, with a signature; alone, list the grants
    Allow(super::grants::Allow),
    /// Sign for what is held: an action, which can then run once, an act or a memory
    Approve {
        /// The holds
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Then judge it again and run it
        #[arg(long)]
        run: bool,
        /// Sign a grant for its rule, target and workspace that lasts this long: 12h, 30d
        #[arg(long = "for", value_name = "TIME", value_parser = duration)]
        lifetime: Option<SignedDuration>,
        #[command(flatten)]
        signer: Who,
    },
    /// Refuse a held action
    Deny {
        /// The hold
        id: String,
        /// What the agent is told
        #[arg(long, short, default_value = "")]
        note: String,
    },
    /// End a grant early
    Revoke {
        /// The grant
        id: String,
    },
    /// Refuse every action of every agent until an operator resumes
    Stop {
        /// Why
        #[arg(long, short, default_value = "")]
        note: String,
    },
    /// Lift a stop, or the hold on changes after something vanished
    Resume(Who),
    /// Enrol, list and remove the people who can approve
    #[command(subcommand)]
    Operator(Operator),
    /// Give agents a name and a token of their own
    #[command(subcommand)]
    Agent(Agent),
    /// Show, test or change the rules
    #[command(subcommand)]
    Policy(Policy),
    /// Read files and folders as evidence; exit 1 if one cannot be read
    Ingest {
        /// Text, Markdown, HTML, PDF, CSV, JSON Lines or source code
        #[arg(required_unless_present = "list")]
        paths: Vec<PathBuf>,
        /// List the documents instead
        #[arg(long, conflicts_with_all = ["paths", "remove"])]
        list: bool,
        /// Take these out instead
        #[arg(long)]
        remove: bool,
        /// For every project, not only this one
        #[arg(long)]
        all: bool,
    },
    /// Check each standing claim against its source, and run its probe again; exit 1 if one is stale
    /// or cannot be checked
    Recheck {
        /// The claims of every project
        #[arg(long)]
        all: bool,
        /// Run no probe and fetch no page
        #[arg(long)]
        files_only: bool,
    },
    /// Have a model answer from the evidence, in steps that anyone can check
    Ask {
        /// The question
        #[arg(required = true)]
        question: Vec<String>,
        /// anthropic:NAME, openai:NAME or ollama:NAME; by default ASSIZE_MODEL
        #[arg(long)]
        model: Option<String>,
        /// A server of your own that speaks that provider's API; by default ASSIZE_MODEL_URL
        #[arg(long)]
        url: Option<String>,
    },
    /// Reason in the steps of `ask`, with no model but yourself
    #[command(subcommand)]
    Act(Act),
    /// Find the memories and acts that bear on a question
    Recall {
        /// What to look for, in plain words
        #[arg(required = true)]
        query: Vec<String>,
        /// Only this tier: L3, L4, L5 (acts) or L6
        #[arg(long, value_parser = tier)]
        tier: Option<Tier>,
        /// How many; by default 10
        #[arg(long, short = 'n')]
        limit: Option<usize>,
    },
    /// Erase an entry's texts, a memory, or one text everywhere, with an operator's signature
    Erase {
        /// The entry or memory
        #[arg(required_unless_present = "text", conflicts_with = "text")]
        id: Option<String>,
        /// Erase this from every entry and snapshot. With no value it is asked for, and not shown
        #[arg(long, value_name = "TEXT")]
        text: Option<Option<String>>,
        #[command(flatten)]
        signer: Who,
    },
    /// List the newest entries
    Log {
        /// How many
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: usize,
        /// Only this session's
        #[arg(long, group = "filter")]
        session: Option<String>,
        /// Only actions and acts that did not get SEAL
        #[arg(long, group = "filter")]
        refused: bool,
        /// Only actions that failed
        #[arg(long, group = "filter")]
        failed: bool,
        /// Only acts that a person attested
        #[arg(long, group = "filter")]
        attested: bool,
    },
    /// Show an entry, with the rest of its action
    Show {
        /// The entry's id, or its first six digits or more
        id: String,
    },
    /// Go from a file or an action to its approval, the acts behind it and their quotes
    Why {
        /// A file, or the id of an action, an act, a claim or a memory
        #[arg(value_name = "PATH|ID")]
        subject: String,
    },
    /// List the acts, memories and actions that rest on an act or a claim
    Impact {
        /// An act, or one claim of it: ID#q1
        id: String,
    },
    /// Print the argument graph: each act a node, each examination an edge
    Graph {
        /// In which language
        #[arg(long, default_value = "json")]
        format: Format,
        /// First make its index anew from the ledger
        #[arg(long)]
        rebuild: bool,
    },
    /// Print the key that verifies this ledger
    Key,
    /// Print the whole ledger as JSON Lines
    Export,
    /// Print a signed checkpoint, which an auditor keeps to catch a later rollback or fork
    Checkpoint,
    /// Have the witnesses in config.toml cosign the ledger; exit 1 unless all do
    Cosign,
    /// Check the ledger, an export, a proof or a report; exit 1 on a fault
    Verify(super::verify::Verify),
    /// Print a proof that one entry is in the ledger
    Prove(super::ledger::Prove),
    /// Judge every sealed case again; exit 1 on a fault
    Replay {
        #[command(flatten)]
        record: Record,
        /// List the past verdicts that this draft constitution or project policy would change
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
    /// Write a report for an auditor, which can be checked offline
    Audit(super::audit::Options),
    /// Back up, restore or move the ledger, or change its key
    #[command(subcommand)]
    Ledger(super::ledger::Command),
    /// Cosign the checkpoints of other ledgers, so that a rollback or a fork shows
    Witness(crate::witness::Options),
    /// Read what agents have reported
    Reports(super::history::Reports),
    /// Serve the MCP tools on standard input and output
    Mcp,
    /// Serve the portal, its API and the MCP tools over HTTP
    Serve(crate::serve::Options),
    /// Put the gate in front of an MCP server
    Proxy(crate::proxy::Options),
    /// List the MCP servers behind the gate, and review changes to their tools
    #[command(subcommand)]
    Organ(super::organs::Command),
    /// Guard an agent's host: register the hooks and the MCP server
    Install(super::install::Options),
    /// Say what is and is not protecting you; exit 1 if something needs mending
    Doctor,
    /// Answer one event of an agent's host, from standard input
    Hook {
        /// The program that runs the agent
        #[arg(value_parser = host())]
        host: &'static Host,
        /// How long the host waits for an answer
        #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT)]
        timeout: u16,
        /// This entry is the user's, for every project
        #[arg(long)]
        user: bool,
        /// This entry is the user's, for the projects that FILE lists
        #[arg(long, value_name = "FILE", conflicts_with = "user")]
        projects: Option<String>,
        /// The event is known to need an answer
        #[arg(long, hide = true)]
        routed: bool,
    },
    /// Run one command of an agent's host, confined; the script that `install` writes starts this
    #[command(hide = true)]
    Shell {
        /// The program that runs the agent
        #[arg(value_parser = host())]
        host: &'static Host,
        /// For every project
        #[arg(long)]
        user: bool,
        /// For the projects that FILE lists
        #[arg(long, value_name = "FILE", conflicts_with = "user")]
        projects: Option<String>,
        /// In place of ASSIZE_HOME
        #[arg(long, value_name = "FOLDER")]
        store: Option<PathBuf>,
        /// In place of ASSIZE_SERVER
        #[arg(long, value_name = "URL")]
        server: Option<String>,
        /// The real shell, and its options
        #[arg(last = true, required = true)]
        words: Vec<std::ffi::OsString>,
    },
    /// Free what snapshots no longer need
    Gc {
        /// Also every copy of this file or folder, with an operator's signature
        name: Option<PathBuf>,
        #[command(flatten)]
        signer: Who,
    },
    /// Mend a damaged snapshot store or a lost ledger.checkpoint, with an operator's signature
    Repair(Who),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page, or write one for each command
    Man {
        /// Where to write them, such as ~/.local/share/man/man1
        #[arg(value_name = "FOLDER")]
        into: Option<PathBuf>,
    },
}

#[derive(Subcommand)]
pub enum Act {
    /// Commit to a framing, and get the turn's evidence
    Frame {
        /// The framing as JSON, or `-` for standard input
        file: PathBuf,
    },
    /// Complete a turn; the act commits on SEAL
    Submit {
        /// The turn
        turn: String,
        /// The completion as JSON, or `-` for standard input
        file: PathBuf,
    },
    /// Print a JSON Schema, with the definition of each field
    Schema {
        /// Which part of an act
        pass: Pass,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Pass {
    Framing,
    Completion,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Dot,
    Mermaid,
}

#[derive(Subcommand)]
pub enum Policy {
    /// Print the constitution in force, as a draft to edit
    Show,
    /// Try each rule on its examples: those in force here, or a draft's
    Test {
        /// A draft constitution or project policy
        file: Option<PathBuf>,
    },
    /// Adopt a constitution, with an operator's signature
    Set {
        /// The draft
        #[arg(required_unless_present = "built_in", conflicts_with = "built_in")]
        file: Option<PathBuf>,
        /// Go back to the built-in one
        #[arg(long)]
        built_in: bool,
        #[command(flatten)]
        signer: Who,
    },
}

#[derive(Args)]
pub struct Proposed {
    /// A shell command or a JSON manifest, in quotes; `-` reads it from standard input
    #[arg(required = true, value_name = "COMMAND")]
    pub words: Vec<String>,
    /// The act, or the claim ACT#q1, on which it rests
    #[arg(long, value_name = "ACT")]
    pub because: Vec<String>,
    /// Ask for the network beyond loopback
    #[arg(long)]
    pub net: bool,
    /// Ask to write this path outside the workspace
    #[arg(long, value_name = "PATH")]
    pub write: Vec<String>,
    /// Ask to read this credential
    #[arg(long, value_name = "PATH")]
    pub read: Vec<String>,
    /// Ask for this much time
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<u32>,
    /// Ask to run with no sandbox
    #[arg(long)]
    pub unconfined: bool,
}

#[derive(Args)]
pub struct Selected {
    /// The action
    #[arg(conflicts_with_all = ["session", "since", "turn"], value_parser = action_id)]
    pub id: Option<String>,
    /// All of a session: by default the last that changed this workspace
    #[arg(long, value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    pub session: Option<String>,
    /// All since then: 2h, 3d, or a date and time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub since: Option<Timestamp>,
    /// What one prompt led to: the session's last that changed something, or N back
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "1", conflicts_with = "since")]
    pub turn: Option<std::num::NonZeroUsize>,
    /// Not this file, folder or git:REF
    #[arg(long, value_name = "PATH")]
    pub except: Vec<PathBuf>,
    /// Only this file or folder
    #[arg(long)]
    pub path: Vec<PathBuf>,
    /// The rollback of that failed manifest: undoing it brings the manifest's changes back
    #[arg(long, requires = "id")]
    pub rollback: bool,
    /// Also what changed meanwhile, and is not known to be any action's
    #[arg(long)]
    pub all: bool,
}

#[derive(Args, Default)]
pub struct Who {
    /// The operator who signs, where there are several
    #[arg(long = "as", value_name = "NAME", id = "as")]
    pub name: Option<String>,
}

/// People give `undo` and `diff` a file or a session where the action goes.
fn action_id(text: &str) -> Result<String, String> {
    match text.trim().bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(text.into()),
        false => {
            Err("that is no action's id; give a file with --path, a session with --session".into())
        }
    }
}

fn tier(text: &str) -> Result<Tier, String> {
    serde_json::from_value(text.to_uppercase().into()).map_err(|_| "give L1 to L6".into())
}

pub fn host() -> impl TypedValueParser<Value = &'static Host> {
    let names = HOSTS.map(|host| PossibleValue::new(host.name).help(host.title));
    PossibleValuesParser::new(names)
        .try_map(|name| host_named(&name).ok_or("there is no such host"))
}

//! The runner touches the workspace, and decides nothing. An action has one life, whether it comes
//! from `run`, a hook, the proxy or undo:
//!
//! ```text
//! prepare (effects, facts) -> the kernel's verdict -> begin (snapshot, start) -> finish (receipt)
//! ```
//!
//! While it runs, `confine` has the same gate judge what its code does.
//!
//! It reaches the kernel through [`KernelApi`], in this process or over HTTP.

mod alerts;
mod authorship;
mod background;
mod changes;
mod conceal;
mod confine;
mod connection;
mod databases;
mod decision;
mod event;
mod handle;
mod health;
mod history;
mod host;
mod life;
mod organ;
mod pool;
mod prepare;
mod proxy;
mod read_ahead;
mod recheck;
mod resident;
mod restore;
mod review;
mod run;
mod secrets;
mod shell;
mod site;
#[cfg(test)]
mod tests;
mod undo;

pub use alerts::{ReportSettings, alert_fault, deliver_alerts, has_alert_channel, start_courier};
pub use assize_sandbox::ABOUT_MASKS;
pub use assize_sandbox::{Cancel, Started, Streams, TRACES, catch_interrupts};
pub use background::Background;
pub use conceal::{
    Concealed, conceal, conceal_wholly, drop_exact, drop_exact_with, judged_action, keep_exact,
};
pub use confine::enter_if_supervisor;
pub use connection::{
    Applies, Client, KernelApi, PLACE, SERVER_VARIABLE, open_kernel, open_kernel_on,
};
pub use databases::{Database, databases_last_seen};
pub use decision::{Decision, Proposal, Thread};
pub use event::{EventKind, HostEvent, HostReply};
pub use handle::Runner;
pub use health::Health;
pub use history::{LostCopy, Named, lost_copy};
pub use host::{Answer, Handover, HostCall, HostResult};
pub use organ::{OrganState, Redefinition, ToolState, organ_names, redefinitions_of};
pub use pool::Pool;
pub use prepare::{PreparedAction, Reach, own_executor};
pub use proxy::{Crossing, Passed, Proxied, ProxiedCall};
pub use recheck::{
    Source, Sources, commits_made, open_library, project_of, recheck_files, seal_recheck,
};
pub use resident::enter_if_resident;
pub use restore::{History, KeptVersion, Restoration};
pub use review::Review;
pub use run::{Done, Order, Preview, Scope, Ties};
pub use secrets::{mask_for_action, mask_for_output, mask_for_prose};
pub use shell::{MARKER, ShellCall, ShellOutcome, run_shell};
pub use site::{check_near, find_site, root, site_without_store, workspace_at};
pub use undo::{Foreign, Selection, UndoPlan, Undoable, resolve_paths};

//! The programs that run agents: answering their hooks, and installing those hooks.
//!
//! All that is known of one host is in its file under `hosts`, as a [`Host`]. The rest knows no host.
//! A hook call starts in `hook`, which has `event` read it.

mod confine;
mod doctor;
mod entry;
mod event;
mod hook;
mod host;
mod hosts;
mod marks;
mod path_bash;
mod plan;
mod plugin;
mod profile;
mod program;
mod projects;
mod self_test;
mod settings;
mod shell;
mod stand_in;
mod system;

pub use doctor::{Finding, State, confinement, examine, obstacle};
pub use entry::{BLOCK, Launcher, Scope, TIMEOUT};
pub use hook::{answer, blocked, enter_if_hook_or_shell, route};
pub use host::{Host, Layout};
pub use hosts::{HOSTS, host_named};
pub use marks::drop_answers;
pub use plan::{Plan, Removal, hooks_in_project};
pub use profile::ProfileEdit;
pub use projects::{Here, Project};
pub use self_test::self_test;
pub use stand_in::{ShellOptions, serve_shell};
pub use system::named;

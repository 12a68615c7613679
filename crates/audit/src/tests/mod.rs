//! The rules of a replay and of agents' reports.

#[path = "../../../kernel/src/tests/home.rs"]
mod home;
mod replay;
mod reports;

use assize_kernel::{Kernel, Machine, Signer};

use self::home::{Home, refused};

//! The modes that only arifOS has. Each is built on the runner and the reasoning machine.

pub mod epoch;
pub mod observe;
pub mod query;
pub mod router;
pub mod work_order;

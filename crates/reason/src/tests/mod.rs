//! The rules of memory, the graph, plans and framings. With no encoder, recall goes by words alone.

mod framing;
mod graph;
#[path = "../../../kernel/src/tests/home.rs"]
mod home;
#[path = "../../../assize/tests/cli/made_up.rs"]
mod made_up;
mod memory;
mod plan;

use std::rc::Rc;

use assize_kernel::{Caller, Kernel, Machine, Opening, Signer};
use assize_record::error::Result;
use assize_record::memory::Tier;
use assize_runner::Runner;

use self::home::{Home, refused};
use crate::encoder::LazyEncoder;
use crate::memory::{RecallQuery, Wording, recollect, remember};

/// An agent with a session, on a handle of its own.
struct Agent {
    runner: Runner,
    caller: Caller,
}

fn wording(content: &str) -> Wording {
    Wording { content: content.into(), ..Wording::default() }
}

impl Agent {
    fn new(home: &Home) -> Self {
        Self::in_folder(home, "project")
    }

    fn in_folder(home: &Home, name: &str) -> Self {
        let mut runner = Runner::on(home.machine()).unwrap();
        let opening = Opening { purpose: "a test".into(), ..Opening::default() };
        let ticket = runner.open_session(&home.folder(name), opening).unwrap();
        let (caller, _) =
            runner.kernel().authenticate(&ticket.session_id, &ticket.session_token).unwrap();
        Self { runner, caller }
    }

    fn kernel(&self) -> &Kernel {
        self.runner.kernel()
    }

    fn encoder(&self) -> LazyEncoder {
        LazyEncoder::of(self.runner.machine(), Rc::new(|_| {}))
    }

    /// Returns the memory's id.
    fn keep(&mut self, tier: Tier, wording: Wording) -> Result<String> {
        Ok(remember(self.runner.kernel_mut(), &self.caller, tier, None, wording)?.id.to_string())
    }

    #[track_caller]
    fn remember(&mut self, content: &str) -> String {
        self.keep(Tier::L3, wording(content)).unwrap()
    }

    fn revise(&mut self, id: &str, wording: Wording) -> Result<()> {
        let kernel = self.runner.kernel_mut();
        crate::memory::revise(kernel, &self.caller, id, None, None, wording).map(drop)
    }

    #[track_caller]
    fn recall(&self, query: &str) -> Vec<String> {
        let wanted = RecallQuery { query, ..RecallQuery::default() };
        let found = recollect(self.kernel(), &self.caller, wanted, &self.encoder()).unwrap();
        found.memories.into_iter().map(|one| one.content).collect()
    }
}

//! Ends an action early, on Ctrl-C or at a caller's wish, so that its receipt can still be sealed.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// From now on SIGINT and SIGTERM end every action that runs in this process, or is yet
/// to, with the status 128 plus the signal's number. A second Ctrl-C ends the process itself.
/// Call it once.
pub fn catch_interrupts() -> io::Result<()> {
    let again = Arc::new(AtomicBool::new(false));
    flag::register_conditional_default(SIGINT, Arc::clone(&again))?;
    flag::register(SIGINT, again)?;
    for signal in [SIGINT, SIGTERM] {
        flag::register_usize(signal, Arc::clone(&CAUGHT), signal.unsigned_abs() as usize)?;
    }
    Ok(())
}

/// The signal that was caught since [`catch_interrupts`], if any.
fn interrupted() -> Option<i32> {
    i32::try_from(CAUGHT.load(Ordering::SeqCst)).ok().filter(|signal| *signal != 0)
}

/// Ends the actions that were given it or a clone of it, as Ctrl-C ends all.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    asked: Arc<AtomicBool>,
    parent: Option<Arc<Self>>,
}

impl Cancel {
    /// Ends them, or keeps them from starting.
    pub fn cancel(&self) {
        self.asked.store(true, Ordering::SeqCst);
    }

    /// Whether they are to end.
    pub fn is_cancelled(&self) -> bool {
        self.signal().is_some()
    }

    /// One that can be cancelled alone, and is also cancelled with this one.
    pub fn child(&self) -> Self {
        Self { asked: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    /// The signal that the action is to end as if by, if any.
    pub(crate) fn signal(&self) -> Option<i32> {
        let inherited = || self.parent.as_ref().map_or_else(interrupted, |parent| parent.signal());
        self.asked.load(Ordering::SeqCst).then_some(SIGINT).or_else(inherited)
    }
}

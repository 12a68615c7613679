//! A home in a temporary folder, whose clock stands still until the test moves it. The tests of
//! `runner`, `reason` and `audit` include this file too.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use assize_record::Timestamp;
use assize_record::error::Result;
use jiff::SignedDuration;

use super::{Kernel, Machine, Signer};

pub const PASSPHRASE: &str = "correct horse";

pub struct Home {
    folder: tempfile::TempDir,
    now: Arc<Mutex<Timestamp>>,
}

impl Home {
    pub fn new() -> Self {
        // Far from today, so that code which reads the system's clock fails its test.
        let now = Arc::new(Mutex::new("2100-01-01T00:00:00Z".parse().unwrap()));
        Self { folder: tempfile::tempdir().unwrap(), now }
    }

    /// A folder beside the store, which is made if need be.
    pub fn folder(&self, name: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::create_dir_all(&path).unwrap();
        path.canonicalize().unwrap()
    }

    pub fn machine(&self) -> Machine {
        let (home, now) = (self.folder("home"), self.now.clone());
        let mut machine = Machine::new(home.with_file_name("store"), home.clone());
        machine.clock = Arc::new(move || *now.lock().unwrap());
        // No encoder is in `none`, and so no test fetches one.
        let paths = [
            ("HOME", &home),
            ("ASSIZE_HOME", &machine.store),
            ("ASSIZE_ENCODER", &home.join("none")),
        ];
        machine.env.extend(paths.map(|(name, path)| (name.into(), path.display().to_string())));
        machine
    }

    /// One more handle on the home.
    pub fn kernel(&self) -> Kernel {
        Kernel::on(self.machine()).unwrap()
    }

    /// Enrols the first operator, `ada`.
    pub fn enrol(&self) -> Signer {
        self.kernel().enrol("ada", PASSPHRASE, None).unwrap()
    }

    /// Moves the clock of every handle.
    pub fn advance(&self, seconds: u32) {
        *self.now.lock().unwrap() += SignedDuration::from_secs(seconds.into());
    }
}

/// It failed, and said this.
#[track_caller]
pub fn refused<T>(result: Result<T>, words: &str) {
    let Err(error) = result else { panic!("it was not refused with {words:?}") };
    assert!(error.to_string().contains(words), "{words:?} is not in: {error}");
}

//! The state of the machine and of the kernel, measured now.

use std::fs;

use super::{Item, Observer, Sighting};
use crate::{Error, HoldState, Result};

/// Each figure that the system may publish: its name, its file, the word before it, and its unit.
const PUBLISHED: [(&str, &str, &str, f64); 5] = [
    ("load_1m", "/proc/loadavg", "", 1.0),
    ("uptime_seconds", "/proc/uptime", "", 1.0),
    ("memory_bytes", "/proc/meminfo", "MemTotal:", 1024.0),
    ("memory_available_bytes", "/proc/meminfo", "MemAvailable:", 1024.0),
    ("kernel_resident_bytes", "/proc/self/status", "VmRSS:", 1024.0),
];

impl Observer<'_> {
    pub(super) fn vitals(&self) -> Result<Sighting> {
        let (kernel, mut sighting) = (self.kernel, Sighting::default());
        for (name, file, word, unit) in PUBLISHED {
            let text = fs::read_to_string(file).unwrap_or_default();
            let figure = text.split_once(word).and_then(|(_, rest)| rest.split_whitespace().next());
            match figure.and_then(|figure| figure.parse::<f64>().ok()) {
                Some(figure) => sighting.items.push(Item::measured(name, figure * unit, file)),
                None => sighting.notes.push(format!("this system does not publish {name}")),
            }
        }
        let store = kernel.store();
        let disk = rustix::fs::statvfs(store).map_err(|cause| Error::io(store)(cause.into()))?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let holds = kernel.holds()?.into_iter().filter(|hold| hold.state == HoldState::Waiting);
        let (pulse, flag) = (kernel.pulse()?, |it: bool| f64::from(u8::from(it)));
        let figures = [
            ("cores", cores as f64, "the system"),
            ("disk_free_bytes", disk.f_bavail as f64 * disk.f_frsize as f64, "the store's disk"),
            ("sandbox", flag(assize_forge::run::available()), "the forge"),
            ("ledger_entries", pulse.entries as f64, "the ledger"),
            ("holds_waiting", holds.count() as f64, "the ledger"),
            ("stopped", flag(pulse.stopped), "the ledger"),
        ];
        sighting
            .items
            .extend(figures.map(|(name, value, source)| Item::measured(name, value, source)));
        Ok(sighting)
    }
}

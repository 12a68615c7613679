//! The state of the machine and of the kernel, measured now.

use assize_kernel::HoldState;
use assize_record::error::{Error, Result};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Item, Observer, Sighting};

/// The figures that the system may publish, by name.
fn published() -> [(&'static str, Option<f64>); 5] {
    let (mut system, own) = (System::new().ok(), sysinfo::get_current_pid().ok());
    if let Some(system) = &mut system {
        let memory = ProcessRefreshKind::nothing().with_memory();
        system.refresh_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(own.as_slice()), false, memory);
    }
    let resident = || Some(system.as_ref()?.process(own?)?.memory());
    let bytes = |bytes: Option<u64>| bytes.filter(|&it| it > 0).map(|it| it as f64);
    [
        ("load_1m", System::load_average().ok().map(|load| load.one)),
        ("uptime_seconds", System::uptime().ok().map(|seconds| seconds as f64)),
        ("memory_bytes", bytes(system.as_ref().map(System::total_memory))),
        ("memory_available_bytes", bytes(system.as_ref().map(System::available_memory))),
        ("kernel_resident_bytes", bytes(resident())),
    ]
}

impl Observer<'_> {
    pub(super) fn vitals(&self) -> Result<Sighting> {
        let (kernel, mut sighting) = (self.kernel, Sighting::default());
        for (name, figure) in published() {
            match figure {
                Some(figure) => sighting.items.push(Item::measured(name, figure, "the system")),
                None => sighting.notes.push(format!("this system does not publish {name}")),
            }
        }
        let store = &kernel.machine().store;
        let disk = rustix::fs::statvfs(store).map_err(|cause| Error::io(store)(cause.into()))?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let holds = kernel.holds()?.into_iter().filter(|hold| hold.state == HoldState::Waiting);
        let flag = |it: bool| f64::from(u8::from(it));
        let figures = [
            ("cores", cores as f64, "the system"),
            ("disk_free_bytes", disk.f_bavail as f64 * disk.f_frsize as f64, "the store's disk"),
            ("sandbox", flag(assize_sandbox::available()), "the forge"),
            ("ledger_entries", kernel.ledger().reader().size()? as f64, "the ledger"),
            ("holds_waiting", holds.count() as f64, "the ledger"),
            ("stopped", flag(kernel.journal().stop()?.is_some()), "the ledger"),
        ];
        let measured = |(name, value, source)| Item::measured(name, value, source);
        sighting.items.extend(figures.map(measured));
        Ok(sighting)
    }
}

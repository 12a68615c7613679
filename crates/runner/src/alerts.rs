//! Tells the person of each new hold, loss and alarm, on the desktop and through the webhook.
//!
//! Whoever seals one leaves an empty file for each channel, named for the entry, and starts a courier.
//! That sends one message for all that wait, and removes their files once it has arrived.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use assize_kernel::{Journal, Kernel, Line, Machine, Tag, offset};
use assize_record::Hash;
use assize_record::body::{Body, Judgment, Notice};
use assize_record::error::{Error, Result};
use assize_record::upkeep::CopyLost;
use assize_remote::webhook::{self, escaped, inert};
use assize_sandbox::Process;
use assize_snapshot::output_of;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The folder of the store with what waits.
const WAITING: &str = "alerts";
/// The file there that says why the last message did not arrive.
const FAULT: &str = "alerts.fault";
/// The least time between two messages, and the longest between two tries.
const PAUSE: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);
/// What has not arrived after this long is given up.
const LIFE_SECONDS: i64 = 24 * 60 * 60;
/// What a command is refused often comes in a burst. If it ends sooner, it hands over.
const BURST: Duration = Duration::from_secs(3);
/// How many are spelled out in one message, and how much of each.
const LISTED: usize = 8;
const SUMMARY_BYTES: usize = 160;

/// The `[reports]` table.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReportSettings {
    /// The least time between two messages of agents' reports.
    pub window_seconds: u32,
    /// Where messages are posted.
    pub webhook: Option<String>,
    /// Whether alerts are shown on the desktop.
    pub desktop: bool,
}

impl Default for ReportSettings {
    fn default() -> Self {
        Self { window_seconds: 20 * 60, webhook: None, desktop: true }
    }
}

/// One thing that the person is told, in the order of the morning's digest.
#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Alert {
    kind: AlertKind,
    #[serde(skip)]
    seq: u64,
    id: Hash,
    workspace: String,
    summary: String,
}

#[derive(Clone, Copy, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
enum AlertKind {
    Alarm,
    Loss,
    Hold,
}

enum Channel {
    Desktop,
    Webhook(String),
}

impl Channel {
    fn all(machine: &Machine) -> Vec<Self> {
        let note = |fault: &Error| drop(fs::write(machine.store.join(FAULT), fault.to_string()));
        let ReportSettings { webhook, desktop, .. } =
            machine.settings("reports").inspect_err(note).unwrap_or_default();
        let has_bus = machine.env.contains_key("DBUS_SESSION_BUS_ADDRESS")
            || machine
                .env
                .get("XDG_RUNTIME_DIR")
                .is_some_and(|it| Path::new(it).join("bus").exists());
        let desktop = (desktop && (has_bus || cfg!(target_os = "macos"))).then_some(Self::Desktop);
        desktop.into_iter().chain(webhook.map(Self::Webhook)).collect()
    }

    fn file(&self, folder: &Path, id: &Hash) -> PathBuf {
        folder.join(format!(
            "{id}.{}",
            if matches!(self, Self::Desktop) { "desktop" } else { "webhook" }
        ))
    }

    fn send(&self, alerts: &[&Alert]) -> Result<(), String> {
        let count = |(kind, one, many)| match alerts.iter().filter(|it| it.kind == kind).count() {
            0 => None,
            1 => Some(format!("1 {one}")),
            count => Some(format!("{count} {many}")),
        };
        let kinds = [
            (AlertKind::Alarm, "alarm", "alarms"),
            (AlertKind::Loss, "loss", "losses"),
            (AlertKind::Hold, "hold", "holds"),
        ];
        let title =
            format!("Assize: {}", Vec::from_iter(kinds.into_iter().filter_map(count)).join(", "));
        let line = |Alert { kind, id, workspace, summary, .. }: &&Alert| {
            let word = ["Alarm", "Lost", "Held"].get(*kind as usize).copied().unwrap_or_default();
            let name = workspace.rsplit('/').next().filter(|it| !it.is_empty());
            let place =
                name.map(|it| format!(" in {}", inert(it, SUMMARY_BYTES))).unwrap_or_default();
            format!("{word}{place}: {} ({})", inert(summary, SUMMARY_BYTES), id.short())
        };
        let mut lines = Vec::from_iter(alerts.iter().take(LISTED).map(line));
        lines.push("See them all with `assize status --all`.".into());
        let Self::Webhook(address) = self else { return show(&title, &lines.join("\n")) };
        lines.insert(0, title);
        let key = Hash::of_parts(&Vec::from_iter(alerts.iter().map(|it| &it.id.0[..])));
        let data = json!({ "alerts": alerts.get(..LISTED).unwrap_or(alerts), "more": alerts.len() > LISTED });
        webhook::post(address, &key.to_string(), &lines, data)
    }
}

/// Whether an alert has anywhere to go.
pub fn has_alert_channel(machine: &Machine) -> bool {
    let folders = std::env::split_paths(machine.env.get("PATH").map_or("", String::as_str));
    let can_show =
        cfg!(target_os = "macos") || { folders }.any(|it| it.join("notify-send").is_file());
    Channel::all(machine).iter().any(|it| can_show || matches!(it, Channel::Webhook(_)))
}

fn show(title: &str, text: &str) -> Result<(), String> {
    let run = |program: &str, words: &[&str]| output_of(Command::new(program).args(words), BURST);
    let shown = if cfg!(target_os = "macos") {
        let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        run("/usr/bin/osascript", &["-e", script, title, text])
    } else {
        // `notify-send` reads a backslash as an escape.
        run(
            "notify-send",
            &["--app-name=Assize", "--", title, &escaped(text).replace('\\', "\\\\")],
        )
    };
    shown.map(drop).ok_or_else(|| "the desktop did not show it; install notify-send, or set `desktop = false` under [reports] in config.toml".into())
}

/// Notes that the person must hear of these entries. They are sealed already, so no fault here is one
/// of the write, and `status` lists them in any case.
pub(crate) fn queue(machine: &Machine, ids: &[Hash]) {
    for channel in Channel::all(machine) {
        let Ok(folder) = machine.folder(WAITING) else { return };
        ids.iter().for_each(|id| drop(File::create(channel.file(&folder, id))));
    }
    wake(machine);
}

/// The entries that wait for some channel.
fn waiting(machine: &Machine) -> Vec<(Hash, PathBuf)> {
    let files = fs::read_dir(machine.store.join(WAITING))
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.path());
    files.filter_map(|file| Some((file.file_stem()?.to_str()?.parse().ok()?, file))).collect()
}

/// Sees to it that a courier is at work, if anything waits.
pub(crate) fn wake(machine: &Machine) {
    if waiting(machine).is_empty() {
        return;
    }
    // A supervisor would take a child for one of its command's.
    if Process(std::process::id()).supervised_as().is_none() {
        return hand_over(machine);
    }
    let machine = machine.clone();
    drop(std::thread::Builder::new().spawn(move || {
        std::thread::sleep(BURST);
        Kernel::on(machine).and_then(|kernel| deliver_alerts(&kernel))
    }));
}

/// The same by a process of its own, for a caller that is about to end.
pub(crate) fn hand_over(machine: &Machine) {
    if !waiting(machine).is_empty()
        && lock_file(machine, "next").is_ok_and(|it| it.try_lock().is_ok())
    {
        start_courier(machine);
    }
}

/// Starts `assize reports --deliver`, which outlasts this process. If it cannot start, all still waits
/// for the next one.
pub fn start_courier(machine: &Machine) {
    let spawn = || {
        let mut process = Command::new(std::env::current_exe().ok()?);
        process.args(["reports", "--deliver"]).current_dir("/");
        process.envs(&machine.env).env("ASSIZE_HOME", &machine.store);
        process.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        process.process_group(0).spawn().ok()
    };
    if let Some(mut process) = spawn() {
        std::thread::spawn(move || process.wait());
    }
}

fn lock_file(machine: &Machine, name: &str) -> Result<File> {
    let path = machine.store.join(format!("{WAITING}.{name}"));
    File::create(&path).map_err(Error::io(&path))
}

/// Why the last alert did not reach the person, unless a later one has.
pub fn alert_fault(machine: &Machine) -> Option<String> {
    fs::read_to_string(machine.store.join(FAULT)).ok()
}

/// None if it needs nobody any more.
fn alert_of(journal: Journal<'_>, id: Hash) -> Result<Option<Alert>> {
    let Some(sealed) = journal.reader.by_id(&id.to_string())? else { return Ok(None) };
    if journal.has(Tag::Settles(id))? || offset(sealed.entry.time, LIFE_SECONDS)? < journal.now() {
        return Ok(None);
    }
    let kind = match sealed.entry.kind.as_str() {
        Notice::KIND => AlertKind::Alarm,
        CopyLost::KIND => AlertKind::Loss,
        _ => AlertKind::Hold,
    };
    // As it is sealed, so that nothing of a session that opted out leaves the machine.
    let place = if sealed.entry.kind == Judgment::KIND { "/case/workspace" } else { "/workspace" };
    let workspace =
        sealed.entry.body.pointer(place).and_then(|it| it.as_str()).unwrap_or_default().into();
    Ok(Some(Alert {
        kind,
        seq: sealed.entry.seq,
        id,
        workspace,
        summary: Line::of(&sealed)?.summary,
    }))
}

/// Sends alerts until none waits. One courier is at work, and at most one waits to take over.
pub fn deliver_alerts(kernel: &Kernel) -> Result<()> {
    let (machine, folder) = (kernel.machine(), kernel.machine().store.join(WAITING));
    if waiting(machine).is_empty() {
        return Ok(());
    }
    let (next, at_work) = (lock_file(machine, "next")?, lock_file(machine, "lock")?);
    if next.try_lock().is_err() {
        return Ok(());
    }
    at_work.lock().map_err(Error::io(&folder))?;
    drop(next);
    let (mut retry, mut pause) = (Instant::now(), PAUSE);
    while let files @ [_, ..] = waiting(machine).as_slice() {
        let alerts = files.iter().map(|(id, _)| alert_of(kernel.journal(), *id));
        let mut alerts = Vec::from_iter(alerts.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        alerts.sort();
        alerts.dedup();
        let (mut kept, mut faults, mut has_tried) = (Vec::new(), Vec::new(), false);
        for channel in Channel::all(machine) {
            let its =
                Vec::from_iter(alerts.iter().filter(|it| channel.file(&folder, &it.id).exists()));
            // A notice on the desktop is of use only at once, so it is not tried again.
            let is_retried = matches!(channel, Channel::Webhook(_));
            let is_due = !its.is_empty() && (!is_retried || retry <= Instant::now());
            let fault = is_due.then(|| channel.send(&its).err()).flatten();
            if is_retried && (!is_due || fault.is_some()) {
                kept.extend(its.iter().map(|it| channel.file(&folder, &it.id)));
            }
            if is_retried && is_due {
                retry = Instant::now() + if fault.is_some() { pause } else { Duration::ZERO };
                pause = if fault.is_some() { LONGEST_PAUSE.min(pause * 2) } else { PAUSE };
            }
            has_tried |= is_due;
            faults.extend(fault);
        }
        let fault = machine.store.join(FAULT);
        if !faults.is_empty() {
            fs::write(&fault, faults.join("; ")).map_err(Error::io(&fault))?;
        } else if has_tried && kept.is_empty() {
            assize_kernel::remove_if_present(&fault)?;
        }
        files
            .iter()
            .filter(|(_, file)| !kept.contains(file))
            .try_for_each(|(_, file)| assize_kernel::remove_if_present(file))?;
        std::thread::sleep(PAUSE);
    }
    Ok(())
}

//! Shows long work on standard error, and only to a person who watches a terminal.
//!
//! The libraries say how far they are in `tracing` events with the target `progress`. One with
//! `stage` and `total` begins a stage, and each with `step` adds to it, until the total is reached.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::rc::Rc;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use assize_kernel::Machine;
use assize_reason::encoder::{LazyEncoder, Progress, Watcher};
use assize_record::lock;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use rustix::fs::{FileType, fstat};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::console::Console;

const BAR: &str = "{msg} {wide_bar} {percent}%, {eta} left";
const SPINNER: &str = "{spinner} {msg}, {elapsed}";
const TICK: Duration = Duration::from_millis(100);

/// Where bars are drawn. It stays unset where nobody watches.
static SCREEN: OnceLock<MultiProgress> = OnceLock::new();
/// The stage that is under way.
static STAGE: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Lets progress show, unless a program reads the output.
pub fn allow(console: &Console) {
    let is_piped = || {
        let kind = fstat(io::stdout()).map(|status| FileType::from_raw_mode(status.st_mode));
        matches!(kind, Ok(FileType::Fifo | FileType::Socket))
    };
    let screen = MultiProgress::new();
    if !console.json && !screen.is_hidden() && !is_piped() {
        SCREEN.get_or_init(|| screen);
    }
}

/// Shows a spinner while `work` goes on, and below it a bar for each stage whose size is known.
pub fn during<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let Some(screen) = SCREEN.get() else { return work() };
    follow(Duration::ZERO);
    let spinner = screen.add(hidden(SPINNER, name, 0));
    spinner.tick();
    spinner.enable_steady_tick(TICK);
    let done = work();
    end();
    spinner.finish_and_clear();
    done
}

/// From now on, shows a bar for each stage that has lasted `delay`.
pub fn follow(delay: Duration) {
    if SCREEN.get().is_some() {
        let listener =
            Listener { delay }.with_filter(Targets::new().with_target("progress", Level::TRACE));
        // It fails only if an earlier call has set one.
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(listener)).ok();
    }
}

/// Begins a stage of `total` steps.
pub fn begin(name: &str, total: u64) {
    *lock(&STAGE) = Some(hidden(BAR, name, total));
}

/// Clears the bar of a stage that was cut short.
pub fn end() {
    *lock(&STAGE) = None;
}

/// `file`, with a bar for how much of it has been read. The bar goes when this is dropped.
pub fn reading(file: File) -> impl Read {
    let size = file.metadata().map_or(0, |status| status.len());
    let bar = hidden(BAR, "reading the file", size);
    // A pipe has no size.
    if size > 0 {
        show(&bar);
    }
    bar.wrap_read(file)
}

/// The encoder of a machine, with a [`watcher`].
pub fn encoder(machine: &Machine) -> LazyEncoder {
    LazyEncoder::of(machine, watcher())
}

/// A bar for the encoder's download and for documents, and a line for each pass of a turn.
pub fn watcher() -> Watcher {
    let current = RefCell::new(None::<ProgressBar>);
    Rc::new(move |progress| {
        let Some(screen) = SCREEN.get() else { return };
        let mut current = current.borrow_mut();
        let (name, bytes) = match progress {
            Progress::Download(bytes) => ("downloading a model", bytes),
            Progress::Ingest(bytes) => ("reading documents", bytes),
            Progress::Pass(pass) => {
                *current = None;
                return screen.suspend(|| Console { json: false }.tell(&[format!("{pass}...")]));
            }
        };
        current.take_if(|bar| bar.message() != name);
        let bar = current.get_or_insert_with(|| screen.add(hidden(BAR, name, bytes.total)));
        bar.set_position(bytes.done);
        current.take_if(|_| bytes.done >= bytes.total);
    })
}

/// A bar that is not on the screen yet, and that clears itself when it is dropped.
fn hidden(template: &str, name: &str, total: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden())
        .with_style(style)
        .with_message(name.to_owned())
        .with_finish(ProgressFinish::AndClear)
}

fn show(bar: &ProgressBar) {
    if let Some(screen) = SCREEN.get() {
        screen.add(bar.clone()).tick();
    }
}

/// Turns the libraries' events into the stage's bar.
struct Listener {
    delay: Duration,
}

impl<S: Subscriber> Layer<S> for Listener {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut said = Said::default();
        event.record(&mut said);
        if let Some(name) = said.stage {
            return begin(&name, said.amount);
        }
        let mut stage = lock(&STAGE);
        let Some(bar) = stage.as_ref() else { return };
        bar.inc(said.amount);
        if Some(bar.position()) >= bar.length() {
            *stage = None;
        } else if bar.is_hidden() && bar.elapsed() >= self.delay {
            show(bar);
        }
    }
}

/// The fields of one event.
#[derive(Default)]
struct Said {
    stage: Option<String>,
    /// The `total` of a new stage, or else the `step`.
    amount: u64,
}

impl Visit for Said {
    fn record_str(&mut self, _: &Field, stage: &str) {
        self.stage = Some(stage.into());
    }

    fn record_u64(&mut self, _: &Field, amount: u64) {
        self.amount = amount;
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}

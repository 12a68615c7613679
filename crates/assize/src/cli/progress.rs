//! Shows long work on standard error.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use assize_kernel::{Progress, Watcher};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Console;

const BAR: &str = "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left";
const SPINNER: &str = "{spinner} {msg}, {elapsed}";

/// Shows on a terminal that `work`, whose size is not known ahead, goes on.
pub fn during<T>(stage: &'static str, work: impl FnOnce() -> T) -> T {
    let style =
        ProgressStyle::with_template(SPINNER).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let spinner = ProgressBar::new_spinner().with_style(style).with_message(stage);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    let done = work();
    spinner.finish_and_clear();
    done
}

/// A bar on a terminal. Elsewhere, one line as each stage begins.
pub fn watcher(console: &Console) -> Watcher {
    let console = Console { json: console.json };
    let current = RefCell::new(None::<(&str, ProgressBar)>);
    Rc::new(move |progress| {
        let (stage, bytes) = match progress {
            Progress::Download(bytes) => ("downloading the encoder", Some(bytes)),
            Progress::Ingest(bytes) => ("reading documents", Some(bytes)),
            Progress::Pass(pass) => (pass, None),
        };
        let mut current = current.borrow_mut();
        if current.as_ref().is_none_or(|(shown, _)| *shown != stage) {
            *current = None;
            let style =
                ProgressStyle::with_template(BAR).unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar = ProgressBar::no_length().with_style(style).with_message(stage);
            if !console.json && (bar.is_hidden() || bytes.is_none()) {
                console.tell(&[format!("{stage}...")]);
            }
            *current = Some((stage, bar.with_finish(ProgressFinish::AndClear)));
        }
        if let (Some((_, bar)), Some(bytes)) = (&*current, bytes) {
            bar.set_length(bytes.total);
            bar.set_position(bytes.done);
            if bytes.done >= bytes.total {
                bar.finish_and_clear();
            }
        }
    })
}

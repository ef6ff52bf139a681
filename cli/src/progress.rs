//! Everything that goes to standard error: a bar on a terminal, and plain lines otherwise.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::printable::without_passwords;

const LINE_INTERVAL: Duration = Duration::from_secs(5);

static QUIET: AtomicBool = AtomicBool::new(false);
static TIMESTAMPS: AtomicBool = AtomicBool::new(false);

pub fn set_quiet(quiet: bool) {
    QUIET.store(quiet, Relaxed);
}

/// For commands whose output is a log.
pub fn show_timestamps() {
    TIMESTAMPS.store(true, Relaxed);
}

pub fn say(message: impl Display) {
    if !QUIET.load(Relaxed) {
        warn(message);
    }
}

/// Prints even with `--quiet`.
pub fn warn(message: impl Display) {
    let mut line = without_passwords(&format!("{message}\n"));
    if TIMESTAMPS.load(Relaxed) {
        line = format!("{} {line}", humantime::format_rfc3339_seconds(SystemTime::now()));
    }
    // A closed log is no reason to abandon the work.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// One stage of the work.
pub struct Progress {
    bar: ProgressBar,
    unit: Option<&'static str>,
    last_line: Instant,
}

impl Progress {
    pub fn new(stage: impl Display, unit: &'static str, total: Option<u64>) -> Self {
        let template = match total {
            Some(_) => format!("{{msg}} [{{wide_bar}}] {{human_pos}} {unit}, {{eta}} left"),
            None => format!("{{msg}} {{spinner}} {{human_pos}} {unit}, {{elapsed}}"),
        };
        Self::with_template(stage, &template, Some(unit), total)
    }

    /// For a stage that has nothing to count.
    pub fn waiting(stage: &str) -> Self {
        Self::with_template(stage, "{msg} {spinner} {elapsed}", None, None)
    }

    fn with_template(
        stage: impl Display,
        template: &str,
        unit: Option<&'static str>,
        total: Option<u64>,
    ) -> Self {
        let target = match QUIET.load(Relaxed) {
            true => ProgressDrawTarget::hidden(),
            false => ProgressDrawTarget::stderr(),
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::with_draw_target(total, target)
            .with_style(style.progress_chars("=> "))
            .with_message(stage.to_string())
            .with_finish(ProgressFinish::AndClear);
        Self { bar, unit, last_line: Instant::now() }
    }

    /// With 0, shows that the work is still alive.
    pub fn advance(&mut self, amount: u64) {
        self.bar.inc(amount);
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_INTERVAL {
            self.last_line = Instant::now();
            let (stage, done) = (self.bar.message(), self.bar.position());
            match (self.unit, self.bar.length()) {
                (Some(unit), Some(total)) => say(format_args!("{stage}: {done} of {total} {unit}")),
                (Some(unit), None) => say(format_args!("{stage}: {done} {unit}")),
                (None, _) => say(format_args!("{stage}: {} s", self.bar.elapsed().as_secs())),
            }
        }
    }

    /// Takes the bar off the terminal while `print` runs.
    pub fn make_way<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}

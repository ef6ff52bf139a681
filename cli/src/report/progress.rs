//! Shows long work as a bar on a terminal, and as plain lines otherwise.

use std::fmt::Display;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::Log;

const LINE_INTERVAL: Duration = Duration::from_secs(5);

/// One stage of the work.
pub struct Progress {
    log: Log,
    bar: ProgressBar,
    unit: Option<&'static str>,
    last_line: Instant,
}

impl Progress {
    pub fn new(log: &Log, stage: impl Display, unit: &'static str, total: Option<u64>) -> Self {
        let template = match total {
            Some(_) => format!("{{msg}} [{{wide_bar}}] {{human_pos}} {unit}, {{eta}} left"),
            None => format!("{{msg}} {{spinner}} {{human_pos}} {unit}, {{elapsed}}"),
        };
        let bar = bar(log, &template, total).with_message(stage.to_string());
        Self { log: log.clone(), bar, unit: Some(unit), last_line: Instant::now() }
    }

    /// For a stage that has nothing to count.
    pub fn waiting(log: &Log) -> Self {
        let bar = bar(log, "{msg} {spinner} {elapsed}", None);
        Self { log: log.clone(), bar, unit: None, last_line: Instant::now() }
    }

    /// Says what a stage that counts nothing is doing now.
    pub fn describe(&mut self, stage: String) {
        self.bar.set_message(stage);
        self.advance(0);
    }

    pub fn advance(&mut self, amount: u64) {
        self.bar.inc(amount);
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_INTERVAL {
            self.last_line = Instant::now();
            let (stage, done) = (self.bar.message(), self.bar.position());
            self.log.say(match (self.unit, self.bar.length()) {
                (Some(unit), Some(total)) => format!("{stage}: {done} of {total} {unit}"),
                (Some(unit), None) => format!("{stage}: {done} {unit}"),
                (None, _) => format!("{stage}: {} s", self.bar.elapsed().as_secs()),
            });
        }
    }

    /// Takes the bar off the terminal while `print` runs.
    pub fn make_way<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}

fn bar(log: &Log, template: &str, total: Option<u64>) -> ProgressBar {
    let target = match log.is_quiet || log.is_service {
        true => ProgressDrawTarget::hidden(),
        false => ProgressDrawTarget::stderr(),
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::with_draw_target(total, target)
        .with_style(style.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear)
}

//! Messages on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::SystemTime;

use super::printable::without_passwords;

#[derive(Clone)]
pub struct Log {
    pub(super) is_quiet: bool,
    /// A service's lines have a time, and it draws no progress bars.
    pub(super) is_service: bool,
    prefix: String,
}

impl Log {
    pub fn new(is_quiet: bool) -> Self {
        Self { is_quiet, is_service: false, prefix: String::new() }
    }

    pub fn for_service(&self) -> Self {
        Self { is_service: true, ..self.clone() }
    }

    /// A log whose lines start with `subject`.
    pub fn about(&self, subject: impl Display) -> Self {
        Self { prefix: format!("{subject}: "), ..self.clone() }
    }

    pub fn say(&self, message: impl Display) {
        if !self.is_quiet {
            self.warn(message);
        }
    }

    /// Prints even with `--quiet`.
    pub fn warn(&self, message: impl Display) {
        let mut line = without_passwords(&format!("{}{message}\n", self.prefix));
        if self.is_service {
            line = format!("{} {line}", humantime::format_rfc3339_seconds(SystemTime::now()));
        }
        // A closed log is no reason to abandon the work.
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

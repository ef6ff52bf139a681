//! Stops work from another thread, as an error, so that what is unfinished gets cleaned up.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::lock;

/// The longest that a wait on anything else goes without looking for cancellation.
pub const TICK: Duration = Duration::from_millis(50);

/// Cancellations are rare, so each simply wakes every sleeper.
static SLEEPERS: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Cancelled;

/// Clones share their fate.
#[derive(Clone, Default)]
pub struct Cancel {
    is_cancelled: Arc<AtomicBool>,
    parent: Option<Arc<Cancel>>,
}

impl Cancel {
    /// Cancelled by SIGINT, SIGTERM or SIGHUP. A second signal exits at once with `status`, in case
    /// the clean-up hangs.
    pub fn on_signal(status: u8) -> Result<Self, ctrlc::Error> {
        let cancel = Self::default();
        let handle = cancel.clone();
        ctrlc::set_handler(move || match handle.check() {
            Ok(()) => handle.cancel(),
            Err(Cancelled) => std::process::exit(status.into()),
        })?;
        Ok(cancel)
    }

    /// Cancelled along with this one, or by itself.
    pub fn child(&self) -> Self {
        Self { is_cancelled: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    pub fn cancel(&self) {
        let _no_sleeper_is_between_check_and_wait = lock(&SLEEPERS.0);
        self.is_cancelled.store(true, Relaxed);
        SLEEPERS.1.notify_all();
    }

    pub fn check(&self) -> Result<(), Cancelled> {
        if self.is_cancelled.load(Relaxed) {
            return Err(Cancelled);
        }
        self.parent.as_deref().map_or(Ok(()), Self::check)
    }

    pub fn sleep(&self, duration: Duration) -> Result<(), Cancelled> {
        drop(SLEEPERS.1.wait_timeout_while(lock(&SLEEPERS.0), duration, |()| self.check().is_ok()));
        self.check()
    }
}

//! Freeing large things without a pause.
//!
//! This is only for what a command replaces. A deleted key is freed by the server, whose eviction
//! measures what each key gave back.

use std::sync::atomic::{AtomicUsize, Ordering::Acquire, Ordering::Release};
use std::sync::{LazyLock, mpsc};

static WAITING: AtomicUsize = AtomicUsize::new(0);

/// Drops `garbage` on a thread of the module's own.
pub fn throw(garbage: Box<dyn Send>) {
    static BIN: LazyLock<mpsc::Sender<Box<dyn Send>>> = LazyLock::new(|| {
        let (bin, contents) = mpsc::channel();
        // Without the thread, `send` fails and drops the garbage where it is.
        let _ = std::thread::Builder::new().name("bf_free".into()).spawn(move || {
            for garbage in contents {
                drop(garbage);
                WAITING.fetch_sub(1, Release);
            }
        });
        bin
    });
    WAITING.fetch_add(1, Release);
    if BIN.send(garbage).is_err() {
        WAITING.fetch_sub(1, Release);
    }
}

/// Returns once everything thrown so far is freed, and no longer counts as used memory.
pub fn wait_until_empty() {
    while WAITING.load(Acquire) > 0 {
        std::thread::yield_now();
    }
}

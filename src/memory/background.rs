//! Freeing large things without a pause.
//!
//! This is only for what a command replaces. A deleted key is freed by the server, whose eviction
//! measures what each key gave back.

use std::sync::atomic::{AtomicUsize, Ordering::Acquire, Ordering::Release};
use std::sync::{LazyLock, mpsc};

static WAITING: AtomicUsize = AtomicUsize::new(0);

/// Drops `garbage` on a thread of the module's own.
pub fn free(garbage: Box<dyn Send>) {
    static QUEUE: LazyLock<mpsc::Sender<Box<dyn Send>>> = LazyLock::new(|| {
        let (sender, receiver) = mpsc::channel();
        // Without the thread, `send` fails and drops the garbage where it is.
        let _ = std::thread::Builder::new().name("bf_free".into()).spawn(move || {
            for garbage in receiver {
                drop(garbage);
                WAITING.fetch_sub(1, Release);
            }
        });
        sender
    });
    WAITING.fetch_add(1, Release);
    if QUEUE.send(garbage).is_err() {
        WAITING.fetch_sub(1, Release);
    }
}

/// Returns once everything sent so far is freed, and no longer counts as used memory.
pub fn wait_until_freed() {
    while WAITING.load(Acquire) > 0 {
        std::thread::yield_now();
    }
}

//! Servers that tests take in turn, since starting a container takes far longer than most tests.
//!
//! A test has its server to itself and finds it empty. One that changes settings or restarts must
//! start a server of its own.

use std::sync::{Mutex, Once};

use super::Client;
use testkit::{Family, Server, Talk};

static IDLE: Mutex<Vec<Server>> = Mutex::new(Vec::new());

/// Runs `test` on an empty server. A failure drops the server, which prints its log.
pub fn with_client(family: Family, test: impl FnOnce(&mut Client)) {
    stop_idle_servers_at_exit();
    let idle = IDLE.lock().unwrap().pop();
    let server = idle.unwrap_or_else(Server::start);
    test(&mut Client::new(&server, family));
    server.connect().check("FLUSHALL SYNC", "OK");
    assert!(!server.log().contains("panicked at"), "the module panicked");
    IDLE.lock().unwrap().push(server);
}

/// Runs `test` once for each family.
pub fn each_family(test: impl Fn(&mut Client)) {
    Family::ALL.into_iter().for_each(|family| with_client(family, &test));
}

/// Statics are never dropped, and the test runner has no hook for the end of a run.
#[allow(unsafe_code)]
fn stop_idle_servers_at_exit() {
    // SAFETY: this is the C library's signature, and it accepts any function.
    unsafe extern "C" {
        safe fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
    }
    extern "C" fn stop() {
        // The exiting thread has lost its thread-locals, which removing a container needs.
        std::thread::spawn(|| IDLE.lock().unwrap().clear()).join().expect("the servers stop");
    }
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| assert_eq!(atexit(stop), 0));
}

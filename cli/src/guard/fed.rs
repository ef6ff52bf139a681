//! Renews the lease of a guard that the application feeds.
//!
//! The adds are in place before their rows are committed, so the proof is only that a keeper is
//! watching, that its audits work, and that this server is still the primary.

use anyhow::Result;

use super::status::KeptGuard;
use crate::client::{Refusal, Server};

/// Returns when the guard is cancelled.
pub fn renew(guard: &KeptGuard, mut server: Server) {
    while guard.context.cancel.sleep(guard.proof_interval()).is_ok() {
        let trouble = prove(guard, &mut server).err();
        guard.set_lease_trouble(trouble.map(|error| format!("cannot renew the lease: {error:#}")));
    }
}

fn prove(guard: &KeptGuard, server: &mut Server) -> Result<()> {
    let Some(family) = guard.status().renewable() else { return Ok(()) };
    let (keys, label) = (&guard.spec.guard.set.keys, &guard.spec.guard.label);
    server.follow_failover()?;
    let until = server.clocks(keys)?;
    for outcome in server.prove(family, keys, label, &vec![0; keys.len()], &until)? {
        Refusal::NoLease.tolerate(outcome)?;
    }
    Ok(())
}

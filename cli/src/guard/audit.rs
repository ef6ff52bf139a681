//! Counts the rows of a scan that the old filter lacks. Any means that some writer is not adding.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cancel::Cancel;
use crate::client::{Family, Server, Stats};
use crate::feed;
use crate::report::printable::excerpt;
use crate::source::Piece;
use crate::spec::GuardSpec;

const EXAMPLES: usize = 5;
/// The scan stands still meanwhile, which a database bears only for so long.
const LONGEST_WAIT_FOR_STREAM: Duration = Duration::from_secs(10);
const STREAM_POLL: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Findings {
    pub missed: u64,
    pub examples: Vec<String>,
}

pub struct Audit<'a> {
    spec: &'a GuardSpec,
    family: Family,
    /// Rows of the scan may still be on their way through the change log.
    awaits_stream: bool,
    /// Nothing if the old filter is no evidence.
    findings: Option<Findings>,
}

impl<'a> Audit<'a> {
    pub fn new(
        spec: &'a GuardSpec,
        family: Family,
        old: &[Option<Stats>],
        is_followed: bool,
    ) -> Self {
        let findings = (!spec.is_frozen && is_evidence(old, spec)).then(Findings::default);
        Self { spec, family, awaits_stream: is_followed, findings }
    }

    /// For a filter that is known to have gone without its adds for a while.
    pub fn skip(&mut self) {
        self.findings = None;
    }

    pub fn check(&mut self, server: &mut Server, pieces: &[Piece], cancel: &Cancel) -> Result<()> {
        if pieces.is_empty() || self.findings.is_none() {
            return Ok(());
        }
        if std::mem::take(&mut self.awaits_stream) && !self.stream_catches_up(server, cancel)? {
            self.skip();
        }
        let Some(findings) = &mut self.findings else { return Ok(()) };
        for item in feed::look_up(server, self.family, &self.spec.set.keys, pieces)?.absent() {
            findings.missed += 1;
            if findings.examples.len() < EXAMPLES {
                findings.examples.push(excerpt(item));
            }
        }
        Ok(())
    }

    pub fn has_found_any(&self) -> bool {
        self.findings.as_ref().is_some_and(|findings| findings.missed > 0)
    }

    /// Nothing if the filter was no evidence, or has stopped being so.
    pub fn finish(self, server: &mut Server) -> Result<Option<Findings>> {
        let Some(findings) = self.findings else { return Ok(None) };
        Ok(is_evidence(&server.stats(&self.spec.set.keys)?, self.spec).then_some(findings))
    }

    /// The scan's first row has come, so all of its rows were committed before now.
    fn stream_catches_up(&self, server: &mut Server, cancel: &Cancel) -> Result<bool> {
        let keys = &self.spec.set.keys;
        let deadline = Instant::now() + LONGEST_WAIT_FOR_STREAM.min(self.spec.takeover / 2);
        let now = server.clocks(keys)?;
        while Instant::now() < deadline {
            let is_past = |(stats, &now): (Option<Stats>, &u64)| {
                stats.and_then(|stats| stats.guard).is_some_and(|guard| guard.as_of > now)
            };
            if server.stats(keys)?.into_iter().zip(&now).all(is_past) {
                return Ok(true);
            }
            cancel.sleep(STREAM_POLL)?;
        }
        Ok(false)
    }
}

/// Whether each shard was built from this source, and has lost no add since.
fn is_evidence(filters: &[Option<Stats>], spec: &GuardSpec) -> bool {
    filters.iter().all(|stats| {
        let Some(Stats { guard: Some(guard), family, .. }) = stats else { return false };
        // Without a lease, a cuckoo filter rightly drops a row that is deleted during the scan.
        guard.label.as_ref() == Some(&spec.label)
            && (*family == Family::Bloom || guard.max_lag.is_some())
    })
}

//! Looks at one guard, and carries out what [`decide`] says.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::decide::{self, Cause, Look, Obstacle, Policy, Stream, Verdict};
use super::rebuild::{History, Keeping, Rebuild};
use super::scan_slots::ScanSlots;
use super::status::KeptGuard;
use crate::Context;
use crate::cancel::Cancelled;
use crate::client::{Lease, Refusal, Server, Stats};

const POLL: Duration = Duration::from_millis(500);
/// Looking at the server costs it nothing, whereas each rebuild costs the database a scan.
const LONGEST_PAUSE_BETWEEN_REBUILDS: Duration = Duration::from_secs(120);

pub struct Keeper<'a> {
    guard: &'a KeptGuard,
    server: Server,
    slots: &'a ScanSlots,
    policy: Policy,
    history: History,
    started_at: Instant,
    /// Doubles until the guard is seen to need nothing, which paces rebuilds that cure nothing.
    pause_after_rebuild: Duration,
    no_rebuild_before: Instant,
    last_line: String,
}

impl<'a> Keeper<'a> {
    pub fn new(guard: &'a KeptGuard, server: Server, slots: &'a ScanSlots) -> Self {
        let (policy, now) =
            (Policy::new(guard.spec.guard.label.clone(), guard.spec.every), Instant::now());
        Self {
            guard,
            server,
            slots,
            policy,
            history: History::default(),
            started_at: now,
            pause_after_rebuild: POLL,
            no_rebuild_before: now,
            last_line: String::new(),
        }
    }

    /// Returns when the guard is cancelled.
    pub fn run(mut self) {
        loop {
            let pause = self.step().unwrap_or_else(|error| {
                if !error.is::<Cancelled>() {
                    let trouble = format!("{error:#}; trying again");
                    let mut status = self.guard.status();
                    (status.approved, status.is_failing) = (None, true);
                    status.keeper_trouble = Some(trouble.clone());
                    drop(status);
                    if self.is_news(&trouble) {
                        self.guard.context.log.warn(trouble);
                    }
                }
                POLL
            });
            if self.guard.context.cancel.sleep(pause).is_err() {
                return;
            }
        }
    }

    /// Returns how long to pause.
    fn step(&mut self) -> Result<Duration> {
        let (verdict, filters) = self.look()?;
        let Verdict::Rebuild(cause) = &verdict else {
            self.say(&verdict.to_string());
            if !matches!(verdict, Verdict::Wait(Obstacle::AnotherRebuild | Obstacle::StreamDown)) {
                (self.pause_after_rebuild, self.no_rebuild_before) = (POLL, Instant::now());
            }
            return Ok(POLL);
        };
        if *cause == Cause::OtherSettings {
            self.say(&verdict.to_string());
            return self.distrust(&filters).map(|()| Duration::ZERO);
        }
        if Instant::now() < self.no_rebuild_before {
            return Ok(POLL);
        }
        let Some(_slot) = self.slots.take(&self.guard.context.cancel)? else {
            self.say("waiting for its turn to scan");
            return Ok(Duration::ZERO);
        };
        // Another keeper may have begun during the wait.
        let (verdict, filters) = self.look()?;
        if matches!(verdict, Verdict::Rebuild(_)) {
            self.rebuild(&verdict, &filters);
        }
        Ok(Duration::ZERO)
    }

    fn look(&mut self) -> Result<(Verdict, Vec<Option<Stats>>)> {
        // Silent Sentinels stop the proofs and commits that depend on them, but not a look.
        let _ = self.server.follow_failover();
        let filters = self.guard.spec.guard.set.inspect(&mut self.server)?;
        // If the key is lost, the next add creates one with the default settings.
        if let Some(stats) = filters.iter().flatten().find(|stats| stats.guard.is_some()) {
            (self.history.family, self.history.error_rate) = (Some(stats.family), stats.error_rate);
        }
        if let Some(missed) = self.policy.own_guards(&filters).map(|guard| guard.missed).max() {
            self.history.missed = missed;
        }
        self.policy.observe(&filters);

        let now = self.started_at.elapsed();
        let mut status = self.guard.status();
        status.approved = self.history.family.filter(|_| self.policy.may_renew(now));
        status.is_failing = self.policy.is_failing();
        if !status.is_failing {
            status.keeper_trouble = None;
        }
        drop(status);
        Ok((self.policy.judge(&Look { filters: &filters, stream: &self.stream(), now }), filters))
    }

    fn stream(&self) -> Stream {
        match (&self.guard.spec.follow, &self.guard.status().coverage) {
            (None, _) => Stream::NotNeeded,
            (Some(_), None) => Stream::Down,
            (Some(_), Some(coverage)) => Stream::UpSince(coverage.since.clone()),
        }
    }

    fn distrust(&mut self, filters: &[Option<Stats>]) -> Result<()> {
        for (key, stats) in self.guard.spec.guard.set.keys.iter().zip(filters) {
            if let Some(stats) = stats {
                self.server.distrust(stats.family, key)?;
            }
        }
        Ok(())
    }

    fn rebuild(&mut self, verdict: &Verdict, filters: &[Option<Stats>]) {
        let (guard, began) = (self.guard, Instant::now());
        let grace = "waiting, since clients may still be writing to a former primary";
        if self.last_line != grace {
            self.say(&verdict.to_string());
        }
        let outcome = self.run_rebuild(filters);
        if guard.status().is_known_wrong {
            self.settle_findings(outcome.is_ok(), filters);
        }
        let error = match outcome {
            Ok(missed) => {
                self.policy.note_rebuild(began.elapsed());
                self.last_line.clear();
                self.back_off();
                let mut status = guard.status();
                status.rebuilds += 1;
                status.missed_rows += missed;
                return;
            }
            Err(error) => error,
        };
        match Refusal::of(&error) {
            Some(Refusal::RebuildRunning) => self.no_rebuild_before = Instant::now() + POLL,
            Some(Refusal::JustPromoted) => {
                self.say(grace);
                self.no_rebuild_before = Instant::now() + POLL;
            }
            // The keeper is stopping, or its stream has broken.
            _ if error.is::<Cancelled>() => _ = self.back_off(),
            _ => {
                self.policy.note_failure(began - self.started_at);
                self.last_line.clear();
                let pause = self.back_off().as_secs_f64().ceil();
                guard.context.log.warn(format_args!("{error:#}; trying again in {pause} s"));
                let mut status = guard.status();
                status.failures += 1;
                status.keeper_trouble = Some(format!("{error:#}"));
            }
        }
    }

    /// A commit has told the server of the missing rows. Without one, the guard must end some other
    /// way, or another keeper would go on vouching for it.
    fn settle_findings(&mut self, is_committed: bool, filters: &[Option<Stats>]) {
        if !is_committed {
            self.guard.context.log.warn("the guard lacks rows, and its rebuild did not finish");
        }
        if is_committed || self.distrust(filters).is_ok() {
            self.guard.status().is_known_wrong = false;
        }
    }

    fn run_rebuild(&mut self, filters: &[Option<Stats>]) -> Result<u64> {
        let KeptGuard { spec, context, .. } = self.guard;
        let has_gap =
            decide::has_gap(&Look { filters, stream: &self.stream(), now: Duration::ZERO });
        let mut context: Context = context.clone();
        if spec.follow.is_some() {
            let now = self.server.clocks(&spec.guard.set.keys)?;
            let mut status = self.guard.status();
            let coverage = status.coverage.as_mut().ok_or(Cancelled)?;
            // The server may have loaded other data since, and then takes no earlier proof.
            if has_gap {
                coverage.since = coverage
                    .since
                    .iter()
                    .zip(now)
                    .map(|(&since, now)| since.max(now + 1))
                    .collect();
            }
            context.cancel = coverage.cancel.clone();
            drop(status);
            // `since` is rounded up, and BEGIN must not come before it.
            context.cancel.sleep(Duration::from_millis(2))?;
        }
        let keeping = Keeping {
            lease: Lease { max_lag: spec.max_lag, is_followed: spec.follow.is_some() },
            every: spec.every,
            has_gap,
            on_missed_row: &|| self.guard.status().is_known_wrong = true,
            highest_serial: &|| self.guard.status().highest_serial,
        };
        Rebuild {
            spec: &spec.guard,
            keeping: Some(keeping),
            history: &mut self.history,
            context: &context,
        }
        .run(&mut self.server)
    }

    /// The random part keeps several keepers from retrying in step.
    fn back_off(&mut self) -> Duration {
        self.pause_after_rebuild = LONGEST_PAUSE_BETWEEN_REBUILDS.min(2 * self.pause_after_rebuild);
        let pause = self.pause_after_rebuild.mul_f64(rand::random_range(0.5..1.0));
        self.no_rebuild_before = Instant::now() + pause;
        pause
    }

    fn say(&mut self, line: &str) {
        if self.is_news(line) {
            self.guard.context.log.say(line);
        }
    }

    /// A state is logged once, however long it lasts.
    fn is_news(&mut self, line: &str) -> bool {
        std::mem::replace(&mut self.last_line, line.into()) != line
    }
}

//! One rebuild: size, begin, wait for open writes, scan and audit, commit.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};

use super::audit::{Audit, Findings};
use super::census::Census;
use super::generation::Generation;
use super::look_ahead;
use super::sizing::{self, Estimate, NEARLY_FULL, Plan, Sizer};
use crate::Context;
use crate::client::{Family, GuardState, Lease, NewGeneration, Refusal, Server, Stats};
use crate::report::Progress;
use crate::source::{Piece, Source, Summary};
use crate::spec::{GuardSpec, Shape};

/// The second is sized by what the first one counted. Only a source that grows fast needs a third.
const MOST_PASSES: usize = 3;
/// A source with under one part in this many of its former rows is taken for a failed export.
const LEAST_PART: u64 = 4;
/// A table that stays small for this long, or for `--every`, is not just being reloaded.
const LONGEST_RELOAD: Duration = Duration::from_mins(5);
const SHRUNK: &str = "if that is right, pass --force";

/// What a keeper remembers of a guard, since the server forgets it along with the key.
#[derive(Default)]
pub struct History {
    pub family: Option<Family>,
    pub error_rate: Option<f64>,
    /// What the last audit found. It stands until another finds none.
    pub missed: u64,
    estimate: Option<Estimate>,
    /// When scans began to give too few rows.
    shrunken_since: Option<Instant>,
}

/// What a keeper adds to a rebuild.
pub struct Keeping<'a> {
    pub lease: Lease,
    pub every: Duration,
    /// The follower has not seen all changes since the old filter's latest proof.
    pub has_gap: bool,
    /// Stops the lease from being renewed, since a scan may go on for long after its first find.
    pub on_missed_row: &'a dyn Fn(),
    /// The highest id of a followed serial column.
    pub highest_serial: &'a dyn Fn() -> Option<i64>,
}

pub struct Rebuild<'a> {
    pub spec: &'a GuardSpec,
    pub keeping: Option<Keeping<'a>>,
    pub history: &'a mut History,
    pub context: &'a Context,
}

/// What one reading of the source gave.
struct Pass {
    rows: u64,
    summary: Summary,
    found: Estimate,
    /// If not, the generation is incomplete.
    fitted: bool,
}

/// The command `rebuild`. Returns how many rows the old guard was rejecting.
pub fn rebuild_once(spec: &GuardSpec, server: &mut Server, context: &Context) -> Result<u64> {
    Rebuild { spec, keeping: None, history: &mut History::default(), context }.run(server)
}

impl Rebuild<'_> {
    /// Returns how many rows the audit found missing.
    pub fn run(mut self, server: &mut Server) -> Result<u64> {
        self.rebuild(server).with_context(|| format!("cannot rebuild {}", self.spec.set))
    }

    fn rebuild(&mut self, server: &mut Server) -> Result<u64> {
        let (spec, log) = (self.spec, &self.context.log);
        let old = spec.set.inspect(server)?;
        let shape =
            Shape { family: spec.shape.family.or(self.history.family), ..spec.shape.clone() };
        let family = if old.iter().any(Option::is_some) { &spec.shape } else { &shape }
            .family_of(&spec.set, &old)?;
        let sizer = Sizer {
            shape: &shape,
            family,
            old: &old,
            headroom: sizing::headroom(&old, self.keeping.as_ref().map(|keeping| keeping.every)),
            fill_limit: if self.keeping.is_some() { NEARLY_FULL } else { 1.0 },
        };
        let (source, mut estimate) = self.estimate(&old)?;

        for pass_number in 1..=MOST_PASSES {
            let unknown = Estimate { items: vec![0; old.len()], dense: None };
            let plan = sizer.plan(estimate.as_ref().unwrap_or(&unknown));
            let new = NewGeneration {
                family,
                token: rand::random::<u64>() >> 1,
                error_rate: shape.error_rate.or(self.history.error_rate),
                range: plan.range.clone(),
                takeover: spec.takeover,
                lease: self.lease(&old),
                label: &spec.label,
            };
            let mut generation =
                Generation::begin(server, &spec.set.keys, &plan.capacities, &new, log)?;
            self.wait_for_writers(&mut generation).context("cannot wait for open writes")?;
            let mut audit =
                Audit::new(spec, family, &old, new.lease.is_some_and(|lease| lease.is_followed));
            if self.keeping.as_ref().is_some_and(|keeping| keeping.has_gap) {
                audit.skip();
            }
            let pass = self.scan(&source, &plan, sizer.fill_limit, &mut generation, &mut audit)?;
            self.history.estimate = Some(pass.found.clone());
            let is_wasteful = pass_number == 1 && plan.is_far_worse_than(&sizer.plan(&pass.found));
            if pass.fitted && !is_wasteful {
                self.check_size(pass.rows, &old)?;
                let findings = audit.finish(generation.server)?;
                return self.commit(generation, &pass, findings);
            }
            if estimate.replace(pass.found).is_some() {
                log.say(format_args!(
                    "{} items are not what was expected; starting again at their size",
                    pass.rows
                ));
            }
        }
        bail!("the source grows faster than it is read; give a --capacity that holds it")
    }

    /// A keeper may have been renewing the lease that `rebuild` finds. Without that lease, the guard
    /// would no longer depend on the keeper's being alive.
    fn lease(&self, old: &[Option<Stats>]) -> Option<Lease> {
        let mut live = old.iter().flatten().filter(|stats| stats.state == GuardState::On);
        let inherited = live
            .find_map(|stats| stats.guard.as_ref()?.max_lag)
            .map(|max_lag| Lease { max_lag, is_followed: false });
        self.keeping.as_ref().map(|keeping| keeping.lease).or(inherited)
    }

    /// The source to read, and what is known of its size.
    fn estimate(&self, old: &[Option<Stats>]) -> Result<(Source, Option<Estimate>)> {
        let source = &self.spec.source;
        // Nothing is newer than a frozen source, so it may be read before the rebuild begins.
        if self.spec.is_frozen && !source.is_database() {
            let mut census = Census::new(old.len(), None);
            let source = source.survey(self.context, |piece| census.count(piece))?;
            let dense = census.densest(census.rows.iter().sum());
            return Ok((source, Some(Estimate { items: census.rows, dense })));
        }
        let knows_rows =
            old.iter().all(|stats| stats.as_ref().is_some_and(|stats| stats.rows.is_some()));
        let remembered = if knows_rows { None } else { self.history.estimate.clone() };
        let estimate = match (Estimate::from_filters(old), remembered) {
            // After a failover the filter still shows how the table has grown since the last scan.
            (Some(held), Some(remembered)) => {
                let items = held
                    .items
                    .iter()
                    .zip(remembered.items)
                    .map(|(&held, rows)| held.clamp(rows, 2 * rows));
                Some(Estimate { items: items.collect(), dense: held.dense.or(remembered.dense) })
            }
            (held, remembered) => held.or(remembered),
        };
        Ok((source.clone(), estimate))
    }

    fn wait_for_writers(&self, generation: &mut Generation) -> Result<()> {
        if self.spec.is_frozen {
            return Ok(());
        }
        let mut waiting =
            self.spec.source.wait_for_writers(self.spec.fence.clone(), &self.context.cancel);
        let mut progress = Progress::waiting(&self.context.log);
        while waiting.next_batch()?.is_some() {
            progress.describe(format!("waiting for open writes{}", waiting.awaited()));
            generation.add(Vec::new())?;
        }
        waiting.finish()
    }

    /// Once a shard is too full, the rest of the source is only counted.
    fn scan(
        &mut self,
        source: &Source,
        plan: &Plan,
        fill_limit: f64,
        generation: &mut Generation,
        audit: &mut Audit,
    ) -> Result<Pass> {
        let Context { log, cancel } = self.context;
        let mut progress =
            Progress::new(log, format_args!("rebuilding {}", self.spec.set), "items", None);
        let mut census = Census::new(plan.capacities.len(), plan.range.clone());
        let mut fitted = true;
        let mut take = |pieces: Vec<Piece>, generation: &mut Generation, census: &mut Census| {
            pieces.iter().for_each(|piece| census.count(piece));
            match generation.add(if fitted { pieces } else { Vec::new() }) {
                Err(error) if Refusal::of(&error) == Some(Refusal::RebuildFull) => fitted = false,
                // A generation that is given up only keeps others from starting theirs.
                Err(_) if !fitted => {}
                outcome => outcome?,
            }
            fitted &= plan.capacities.iter().enumerate().all(|(shard, &capacity)| {
                let hashed =
                    generation.feed.stored[shard].min(census.rows[shard] - census.in_range[shard]);
                hashed as f64 <= capacity as f64 * fill_limit
            });
            anyhow::Ok(fitted)
        };

        let mut reading = source.read(cancel);
        while let Some(pieces) = reading.next_batch()? {
            progress.advance(pieces.iter().map(Piece::count).sum());
            audit.check(generation.server, &pieces, cancel)?;
            if let (Some(keeping), true) = (&self.keeping, audit.has_found_any()) {
                // It stands even if this pass never gets to its full count.
                self.history.missed = self.history.missed.max(1);
                (keeping.on_missed_row)();
            }
            if !take(pieces, generation, &mut census)? {
                audit.skip();
            }
        }
        let (summary, rows) = (reading.finish()?, census.rows.iter().sum());
        let highest_serial = self.keeping.as_ref().and_then(|keeping| (keeping.highest_serial)());
        let neighbours =
            highest_serial.into_iter().flat_map(look_ahead::around).map(|id| id.to_string());
        let fitted = take(Piece::pack(neighbours, source.shards), generation, &mut census)?;

        let feed = &generation.feed;
        let distinct = |shard: usize| feed.stored[shard] + census.rows[shard] - feed.taken[shard];
        let items = Vec::from_iter((0..census.rows.len()).map(distinct));
        let dense = census.densest(items.iter().sum());
        Ok(Pass { rows, summary, found: Estimate { items, dense }, fitted })
    }

    /// Refuses what looks like a failed export, or a table that is being reloaded.
    fn check_size(&mut self, rows: u64, old: &[Option<Stats>]) -> Result<()> {
        // Rows that come back to a followed table come through its stream.
        if self.spec.force || self.keeping.as_ref().is_some_and(|keeping| keeping.lease.is_followed)
        {
            return Ok(());
        }
        let is_database = self.spec.source.is_database();
        ensure!(is_database || rows > 0, "the source is empty; {SHRUNK}");
        // What a filter holds includes deleted rows, so it is no measure of a table.
        let former_rows =
            |stats: &Stats| stats.rows.unwrap_or(if is_database { 0 } else { stats.items });
        let former: u64 = old.iter().flatten().map(former_rows).sum();
        if rows < former / LEAST_PART {
            let shrunken_for =
                self.history.shrunken_since.get_or_insert_with(Instant::now).elapsed();
            // Nothing would add or audit the rows that came back to a frozen table.
            let is_believed = is_database
                && !self.spec.is_frozen
                && self
                    .keeping
                    .as_ref()
                    .is_some_and(|keeping| shrunken_for >= keeping.every.min(LONGEST_RELOAD));
            ensure!(is_believed, "the source has {rows} items, and had {former}; {SHRUNK}");
        }
        self.history.shrunken_since = None;
        Ok(())
    }

    fn commit(
        &mut self,
        generation: Generation,
        pass: &Pass,
        findings: Option<Findings>,
    ) -> Result<u64> {
        let (set, log) = (&self.spec.set, &self.context.log);
        let Pass { rows, summary, .. } = pass;
        if let Some(Findings { missed, examples }) = &findings {
            self.history.missed = *missed;
            if *missed > 0 {
                log.warn(format_args!(
                    "the guard lacked {missed} rows, such as {}; some writer of the source is not adding its ids",
                    examples.join(", ")
                ));
            }
        }
        generation.commit(self.history.missed)?;
        match self.history.missed {
            0 => log.say(format_args!("rebuilt {set} from {rows} items, and its guard is on{summary}")),
            _ => log.warn(format_args!("rebuilt {set} from {rows} items, but its guard is off until a rebuild finds no row missing{summary}")),
        }
        Ok(findings.map_or(0, |findings| findings.missed))
    }
}

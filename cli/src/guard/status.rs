//! What the threads of one kept guard know of each other, and tell the outside.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::cancel::Cancel;
use crate::client::Family;
use crate::report::page::{Kind, Page};
use crate::spec::KeptSpec;
use crate::{Context, lock};

/// A lease outlasts this many proofs, so that a few can be late.
const PROOFS_PER_LEASE: u32 = 5;
const LONGEST_PROOF_INTERVAL: Duration = Duration::from_secs(1);

pub struct KeptGuard {
    pub spec: KeptSpec,
    pub context: Context,
    status: Mutex<Status>,
}

#[derive(Default)]
pub struct Status {
    /// The filter's family, if the keeper's latest look allows the lease to be renewed.
    pub approved: Option<Family>,
    /// The running audit has found a row missing.
    pub is_known_wrong: bool,
    /// Set while the follower adds every change.
    pub coverage: Option<Coverage>,
    pub highest_serial: Option<i64>,
    /// Why looks or rebuilds fail, and why proofs do.
    pub keeper_trouble: Option<String>,
    pub lease_trouble: Option<String>,
    pub is_failing: bool,
    pub rebuilds: u64,
    pub failures: u64,
    pub missed_rows: u64,
}

impl Status {
    /// The filter's family, while its lease may be renewed.
    pub fn renewable(&self) -> Option<Family> {
        self.approved.filter(|_| !self.is_known_wrong)
    }
}

#[derive(Clone)]
pub struct Coverage {
    /// For each shard, in Unix milliseconds of its server.
    pub since: Vec<u64>,
    /// Cancelled when the coverage ends, along with any rebuild that relies on it.
    pub cancel: Cancel,
}

impl KeptGuard {
    pub fn new(spec: KeptSpec, service: &Context) -> Self {
        let context =
            Context { log: service.log.about(&spec.guard.set), cancel: service.cancel.child() };
        Self { spec, context, status: Mutex::default() }
    }

    pub fn status(&self) -> MutexGuard<'_, Status> {
        lock(&self.status)
    }

    pub fn proof_interval(&self) -> Duration {
        (self.spec.max_lag / PROOFS_PER_LEASE).min(LONGEST_PROOF_INTERVAL)
    }

    /// Logs a trouble once, however long it lasts.
    pub fn set_lease_trouble(&self, trouble: Option<String>) {
        let former = std::mem::replace(&mut self.status().lease_trouble, trouble.clone());
        if let Some(trouble) = trouble.filter(|trouble| former.as_ref() != Some(trouble)) {
            self.context.log.warn(trouble);
        }
    }

    /// A line for the health endpoint, if anything is wrong.
    pub fn trouble(&self) -> Option<String> {
        let status = self.status();
        let trouble = status.keeper_trouble.as_ref().or(status.lease_trouble.as_ref())?;
        Some(crate::report::printable::without_passwords(&format!(
            "{}: {trouble}",
            self.spec.guard.set
        )))
    }

    pub fn add_metrics(&self, page: &mut Page) {
        let (name, status) = (self.spec.guard.set.to_string(), self.status());
        let mut add =
            |metric, kind, help, value: u64| page.add(metric, kind, help, &[("key", &name)], value);
        add(
            "keep_rebuilds_total",
            Kind::Counter,
            "Rebuilds that this keeper committed.",
            status.rebuilds,
        );
        add(
            "keep_failures_total",
            Kind::Counter,
            "Rebuilds of this keeper that failed.",
            status.failures,
        );
        add(
            "keep_missed_rows_total",
            Kind::Counter,
            "Rows that its audits found missing.",
            status.missed_rows,
        );
        add(
            "keep_failing",
            Kind::Gauge,
            "Whether its latest rebuild failed.",
            status.is_failing.into(),
        );
        if self.spec.follow.is_some() {
            add(
                "keep_following",
                Kind::Gauge,
                "Whether it is following the table.",
                status.coverage.is_some().into(),
            );
        }
    }
}

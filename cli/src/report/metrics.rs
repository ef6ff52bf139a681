//! The figures of the module and of named filters.

use std::collections::BTreeMap;

use anyhow::Result;
use redis::InfoDict;

use super::Log;
use super::page::Kind::{self, Counter, Gauge};
use super::page::Page;
use super::printable::Escaped;
use crate::client::{GuardState, Server, Stats};
use crate::shards::Set;

const UP: &str = "Whether the server answered.";

/// By their names in `INFO`.
const MODULE_FIELDS: [(&str, Kind, &str); 11] = [
    ("filters", Gauge, "Keys that hold a filter."),
    ("bytes", Gauge, "Memory of all filters."),
    ("guards_on", Gauge, "Guards that are on."),
    ("guards_lost", Gauge, "Guards that have turned off and await a rebuild."),
    ("rebuilds_running", Gauge, "Rebuilds in progress."),
    ("adds", Counter, "Items sent to be added."),
    ("lookups", Counter, "Items looked up."),
    ("definite_misses", Counter, "Lookups that answered absent."),
    ("unguarded_lookups", Counter, "Lookups let through by a guard that was off."),
    ("growths", Counter, "Times that a filter grew."),
    ("refusals", Counter, "Items that a filter refused."),
];

/// `on_error` decides whether a set that cannot be inspected fails the whole.
pub fn collect(
    server: &mut Server,
    sets: &[Set],
    on_error: impl Fn(anyhow::Error) -> Result<()>,
) -> Result<Page> {
    let mut page = Page::default();
    let module = server.mode()?.module_name();
    for node in server.primaries()? {
        let info: InfoDict = server.call_node(&node, redis::cmd("INFO").arg(module))?;
        for (field, kind, help) in MODULE_FIELDS {
            let Some(value) = info.get::<u64>(&format!("{module}_{field}")) else { continue };
            let suffix = if matches!(kind, Counter) { "_total" } else { "" };
            page.add(
                &format!("{field}{suffix}"),
                kind,
                help,
                &[("node", &node.to_string())],
                value,
            );
        }
    }
    // Prometheus rejects a page that has a series twice.
    let mut filters = BTreeMap::new();
    for set in sets {
        match set.inspect(server) {
            Ok(stats) => filters.extend(set.keys.iter().zip(stats)),
            Err(error) => on_error(error)?,
        }
    }
    for (key, stats) in filters {
        add_filter(&mut page, &Escaped(key).to_string(), stats.as_ref());
    }
    page.add("up", Gauge, UP, &[], 1);
    Ok(page)
}

/// Like [`collect`], but a failure is a figure too.
pub fn scrape(server: &mut Server, sets: &[Set], log: &Log) -> Page {
    let warn = |error| log.warn(format_args!("cannot collect the metrics: {error:#}"));
    let leave_out = |error| {
        warn(error);
        Ok(())
    };
    let page = server.follow_failover().and_then(|()| collect(server, sets, leave_out));
    page.unwrap_or_else(|error| {
        warn(error);
        let mut page = Page::default();
        page.add("up", Gauge, UP, &[], 0);
        page
    })
}

fn add_filter(page: &mut Page, key: &str, stats: Option<&Stats>) {
    let reason = stats.map_or(Some("missing"), |stats| stats.state.reason());
    if let Some(reason) = reason {
        let labels = [("key", key), ("reason", reason)];
        page.add("filter_guard_reason", Gauge, "Why the guard is off.", &labels, 1);
    }
    let mut add = |name: &str, help: &str, value: f64| {
        let kind = if name.ends_with("_total") { Counter } else { Gauge };
        page.add(&format!("filter_{name}"), kind, help, &[("key", key)], value);
    };
    add("exists", "Whether the key exists.", f64::from(stats.is_some()));
    add("guard_on", "Whether the guard is on.", f64::from(reason.is_none()));
    let Some(stats) = stats else { return };
    add("items", "Items held.", stats.items as f64);
    add("capacity", "Items that fit before the next growth.", stats.capacity as f64);
    add("layers", "Layers or tables.", stats.layers as f64);
    add("bytes", "Memory of the key.", stats.bytes as f64);
    add("estimated_error_ratio", "False positives at this load.", stats.estimated_error_rate);
    if let Some(bound) = stats.error_rate {
        add("error_bound_ratio", "The promised bound on false positives.", bound);
    }
    add(
        "guard_lagging",
        "Whether its lease has run out.",
        f64::from(stats.state == GuardState::Lagging),
    );
    add("guard_lookups_total", "Items asked of the guard.", stats.lookups as f64);
    add("guard_rejections_total", "Items that it turned away.", stats.rejections as f64);
    add("guard_unguarded_total", "Items let through while it was not on.", stats.unguarded as f64);
    if let Some(guard) = &stats.guard {
        add(
            "guard_age_seconds",
            "Time since the last rebuild was committed.",
            guard.age.as_secs_f64(),
        );
        add("guard_missed_rows", "Rows that the last audit found missing.", guard.missed as f64);
        if guard.max_lag.is_some() {
            add("guard_lag_seconds", "The age of its latest proof.", guard.lag.as_secs_f64());
        }
    }
    add("rebuild_running", "Whether a rebuild is in progress.", f64::from(stats.rebuild.is_some()));
    if let Some(rebuild) = &stats.rebuild {
        add("rebuild_items", "Items in the new generation.", rebuild.items as f64);
        add("rebuild_age_seconds", "Time since the rebuild began.", rebuild.age as f64);
        add("rebuild_idle_seconds", "Time since its worker was heard from.", rebuild.idle as f64);
        add("rebuild_lease_seconds", "How long its worker may be silent.", rebuild.lease as f64);
    }
}

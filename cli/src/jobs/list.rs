//! `list`: describes the filters whose keys match a pattern.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use humantime::format_duration;
use indicatif::BinaryBytes;
use serde_json::json;
use tabwriter::TabWriter;

use crate::Context;
use crate::client::{Family, GuardState, Refusal, Server, Stats};
use crate::report::printable::Escaped;

const KEYS_AT_A_TIME: usize = 1000;

pub struct List {
    pub pattern: Vec<u8>,
    pub json: bool,
}

impl List {
    pub fn run(self, server: &mut Server, context: &Context) -> Result<()> {
        let found = find(server, &self.pattern, context)?;
        let found = Vec::from_iter(found.iter().map(|(key, &family)| (&key[..], family)));
        let describe = if self.json { to_json } else { to_row };
        let mut lines = Vec::new();
        for filters in found.chunks(KEYS_AT_A_TIME) {
            context.cancel.check()?;
            for (&(key, _), stats) in filters.iter().zip(server.stats_of_filters(filters)?) {
                match stats {
                    Ok(stats) => {
                        lines.extend(stats.map(|stats| describe(&Escaped(key).to_string(), &stats)))
                    }
                    Err(error) => match Refusal::of(&error) {
                        // SCAN also names the keys that an ACL keeps from this user.
                        Some(Refusal::KeyForbidden) => {}
                        Some(Refusal::HalfLoaded) => context.log.warn(format_args!(
                            "{} is left out, since it is half loaded",
                            Escaped(key)
                        )),
                        _ => return Err(error),
                    },
                }
            }
        }
        let mut output = BufWriter::new(io::stdout().lock());
        if self.json {
            writeln!(output, "[\n{}\n]", lines.join(",\n"))?;
            return Ok(output.flush()?);
        }
        let mut table = TabWriter::new(output);
        writeln!(
            table,
            "KEY\tFAMILY\tLAYOUT\tITEMS\tMEMORY\tFILL\tLAYERS\tERROR\tBOUND\tWINDOW\tAGE\tGUARD"
        )?;
        lines.iter().try_for_each(|line| writeln!(table, "{line}"))?;
        table.into_inner().map_err(|error| io::Error::from(error.error().kind()))?.flush()?;
        Ok(())
    }
}

fn find(
    server: &mut Server,
    pattern: &[u8],
    context: &Context,
) -> Result<BTreeMap<Vec<u8>, Family>> {
    let mut found = BTreeMap::new();
    for node in server.primaries()? {
        for &(key_type, family) in server.mode()?.key_types() {
            let mut cursor = 0;
            loop {
                context.cancel.check()?;
                let mut scan = redis::cmd("SCAN");
                scan.arg((cursor, "MATCH", pattern, "COUNT", KEYS_AT_A_TIME, "TYPE", key_type));
                let (next, keys): (u64, Vec<Vec<u8>>) = server.call_node(&node, &scan)?;
                found.extend(keys.into_iter().map(|key| (key, family)));
                cursor = next;
                if cursor == 0 {
                    break;
                }
            }
        }
    }
    Ok(found)
}

fn to_row(key: &str, stats: &Stats) -> String {
    let Stats { family, layout, encoding, items, layers, .. } = stats;
    let time = |time: Option<_>| {
        time.map_or("-".into(), |time| format_duration(time).to_string().replace(' ', ""))
    };
    let guard = match &stats.state {
        GuardState::On => "on".into(),
        GuardState::Lagging => "lagging".into(),
        GuardState::NeverBuilt => "-".into(),
        state => format!("off ({})", state.reason().unwrap_or_default()),
    };
    format!(
        "{key}\t{family}\t{layout}/{encoding}\t{items}\t{}\t{:.0}%\t{layers}\t{}\t{}\t{}\t{}\t{guard}{}",
        BinaryBytes(stats.bytes),
        stats.fill() * 100.0,
        rate(stats.estimated_error_rate),
        stats.error_rate.map_or("-".into(), rate),
        time(stats.window),
        time(stats.guard.as_ref().map(|guard| guard.age)),
        if stats.rebuild.is_some() { ", rebuilding" } else { "" },
    )
}

fn rate(rate: f64) -> String {
    match rate {
        0.0 => "0".into(),
        ..1e-4 => format!("{rate:.1e}"),
        _ => format!("{:.2}%", rate * 100.0),
    }
}

fn to_json(key: &str, stats: &Stats) -> String {
    let rebuild = stats.rebuild.as_ref().map(|rebuild| {
        json!({"items": rebuild.items, "age": rebuild.age, "idle": rebuild.idle, "lease": rebuild.lease})
    });
    let object = json!({
        "key": key,
        "family": stats.family.to_string(),
        "layout": stats.layout,
        "encoding": stats.encoding,
        "items": stats.items,
        "capacity": stats.capacity,
        "fill": stats.fill(),
        "layers": stats.layers,
        "bytes": stats.bytes,
        "error_rate": stats.error_rate,
        "estimated_error_rate": stats.estimated_error_rate,
        "window": stats.window.map(|window| window.as_secs()),
        "range": stats.range.map(|range| [range.low, range.high]),
        "guard": stats.state == GuardState::On,
        "guard_reason": stats.state.reason(),
        "guard_age": stats.guard.as_ref().map(|guard| guard.age.as_secs()),
        "rebuild": rebuild,
    });
    object.to_string()
}

//! `list`: describes the filters whose keys match a pattern.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use clap::Args;
use indicatif::BinaryBytes;
use serde_json::json;
use tabwriter::TabWriter;

use crate::interrupt;
use crate::printable::Escaped;
use crate::progress::warn;
use crate::server::{Family, Server, Stats, says};

const KEYS_PER_SCAN: u32 = 1000;

#[derive(Args)]
pub struct List {
    /// A pattern as for SCAN
    #[arg(default_value = "*")]
    pattern: OsString,
    /// Print a JSON array instead of a table
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn run(self, server: &mut Server) -> Result<()> {
        let mut filters = Vec::new();
        for (key, family) in find(server, self.pattern.as_bytes())? {
            interrupt::check()?;
            match server.stats_of_family(family, &key) {
                Ok(stats) => filters.extend(stats.map(|stats| (Escaped(&key).to_string(), stats))),
                // SCAN also names the keys that an ACL keeps from this user.
                Err(error) if says(&error, "NOPERM") && says(&error, "access") => {}
                Err(error) if says(&error, "still loading") => {
                    warn(format_args!("{} is left out, since it is half loaded", Escaped(&key)));
                }
                Err(error) => return Err(error),
            }
        }
        let mut output = io::stdout().lock();
        if self.json {
            let objects = serde_json::Value::from_iter(filters.iter().map(to_json));
            return Ok(writeln!(output, "{objects:#}")?);
        }
        let mut table = TabWriter::new(output);
        writeln!(table, "KEY\tFAMILY\tLAYOUT\tITEMS\tMEMORY\tFILL\tLAYERS\tERROR\tBOUND\tGUARD")?;
        filters.iter().try_for_each(|filter| writeln!(table, "{}", to_row(filter)))?;
        Ok(table.flush()?)
    }
}

fn find(server: &mut Server, pattern: &[u8]) -> Result<BTreeMap<Vec<u8>, Family>> {
    let mut found = BTreeMap::new();
    for node in server.primaries()? {
        for &(key_type, family) in server.mode()?.key_types() {
            let mut cursor = 0;
            loop {
                interrupt::check()?;
                let mut scan = redis::cmd("SCAN");
                scan.arg((cursor, "MATCH", pattern, "COUNT", KEYS_PER_SCAN, "TYPE", key_type));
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

fn to_row((key, stats): &(String, Stats)) -> String {
    let Stats { family, layout, encoding, items, layers, .. } = stats;
    let guard = stats.guard_reason.as_ref().map_or("on".into(), |reason| format!("off ({reason})"));
    format!(
        "{key}\t{family}\t{layout}/{encoding}\t{items}\t{}\t{:.0}%\t{layers}\t{}\t{}\t{guard}{}",
        BinaryBytes(stats.bytes),
        stats.fill() * 100.0,
        rate(stats.estimated_error_rate),
        stats.error_rate.map_or("-".into(), rate),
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

fn to_json((key, stats): &(String, Stats)) -> serde_json::Value {
    let rebuild = stats.rebuild.as_ref().map(|rebuild| {
        json!({"items": rebuild.items, "age": rebuild.age, "idle": rebuild.idle, "lease": rebuild.lease})
    });
    json!({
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
        "guard": stats.guard_reason.is_none(),
        "guard_reason": stats.guard_reason,
        "guard_age": stats.guard_age,
        "rebuild": rebuild,
    })
}

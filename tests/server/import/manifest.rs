//! What RedisBloom answered for each filter in the fixtures.

use std::collections::BTreeMap;
use std::path::Path;

use redis::Connection;
use serde::{Deserialize, Deserializer};

use super::{fixture, redisbloom_type};
use testkit::{Family, Talk, command};

#[derive(Deserialize)]
pub struct Manifest {
    non_members: String,
    filters: BTreeMap<String, Record>,
}

#[derive(Deserialize)]
struct Record {
    /// None for a filter that only the AOF's later commands create.
    state: Option<State>,
    /// None for a filter that those commands leave alone.
    after_aof: Option<State>,
    expire_at_ms: Option<i64>,
}

#[derive(Deserialize)]
pub struct State {
    #[serde(deserialize_with = "family")]
    pub family: Family,
    members: Vec<String>,
    deleted: Vec<String>,
    info: BTreeMap<String, Option<u64>>,
    false_positives: Vec<usize>,
    #[serde(default)]
    deleted_positives: Vec<usize>,
    #[serde(default)]
    counts: BTreeMap<String, u64>,
}

fn family<'de, D: Deserializer<'de>>(input: D) -> Result<Family, D::Error> {
    Ok(if String::deserialize(input)? == "BF" { Family::Bloom } else { Family::Cuckoo })
}

impl Manifest {
    /// The filters of the current encoding, as the RDB and the chunks hold them.
    pub fn current() -> Self {
        Self::of("")
    }

    pub fn of(folder: &str) -> Self {
        serde_json::from_slice(&fixture(Path::new(folder).join("manifest.json"))).unwrap()
    }

    /// The filters as they are at the end of the AOF.
    pub fn after_aof() -> Self {
        let mut manifest = Self::current();
        for record in manifest.filters.values_mut() {
            record.state = record.after_aof.take().or(record.state.take());
        }
        manifest
    }

    pub fn only(mut self, keep: impl Fn(&str) -> bool) -> Self {
        self.filters.retain(|key, _| keep(key));
        self
    }

    pub fn states(&self) -> impl Iterator<Item = (&str, &State)> {
        self.filters.iter().filter_map(|(key, record)| Some((&**key, record.state.as_ref()?)))
    }

    /// Asserts that every filter answers exactly as it did, false positives included.
    pub fn assert_answers(&self, con: &mut Connection) {
        assert!(self.states().next().is_some(), "no filter is left to check");
        let non_members = expand(&self.non_members);
        for (key, state) in self.states() {
            con.check(&format!("TYPE {key}"), redisbloom_type(state.family));
            state.assert_members(con, key);
            let deleted: Vec<_> = state.deleted.iter().flat_map(|rule| expand(rule)).collect();
            assert_eq!(state.positives(con, key, &deleted), state.deleted_positives, "{key}");
            assert_eq!(state.positives(con, key, &non_members), state.false_positives, "{key}");
            for (item, count) in &state.counts {
                con.check(&format!("CF.COUNT {key} '{item}'"), &count.to_string());
            }
            let mut info: BTreeMap<_, _> = con.ask(&format!("{}.INFO {key}", state.family));
            // The size counts each module's own bookkeeping.
            info.insert("Size".to_owned(), state.info["Size"]);
            assert_eq!(info, state.info, "{key}");
        }
    }

    /// Asserts what a whole data file holds besides the filters' contents.
    pub fn assert_expiries_and_plain_keys(&self, con: &mut Connection) {
        for (key, _) in self.states() {
            let ttl: i64 = con.ask(&format!("PTTL {key}"));
            let (seconds, _): (i64, i64) = con.ask("TIME");
            match self.filters[key].expire_at_ms {
                Some(deadline) => assert!((seconds * 1000 + ttl - deadline).abs() < 5000, "{key}"),
                None => assert_eq!(ttl, -1, "{key}"),
            }
        }
        con.check("GET plain:string", "hello");
        con.check("LRANGE plain:list 0 -1", "[a, b, c]");
        con.check("HGETALL plain:hash", "[field, value]");
    }
}

impl State {
    pub fn members(&self) -> Vec<String> {
        self.members.iter().flat_map(|rule| expand(rule)).collect()
    }

    pub fn can_grow(&self) -> bool {
        self.info["Expansion rate"].is_some_and(|rate| rate > 0)
    }

    pub fn assert_members(&self, con: &mut Connection, key: &str) {
        let members = self.members();
        assert_eq!(self.positives(con, key, &members).len(), members.len(), "members of {key}");
    }

    /// The positions of the items that the filter reports.
    fn positives(&self, con: &mut Connection, key: &str, items: &[String]) -> Vec<usize> {
        let answers = items.chunks(1000).flat_map(|batch| {
            let mut lookup = command(&format!("{}.MEXISTS {key}", self.family));
            lookup.arg(batch).query::<Vec<bool>>(con).unwrap()
        });
        answers.enumerate().filter_map(|(position, found)| found.then_some(position)).collect()
    }
}

/// `a{0..2}b` stands for `a0b`, `a1b` and `a2b`. A rule without a range is one item.
fn expand(rule: &str) -> Vec<String> {
    let range = || {
        let (prefix, rest) = rule.split_once('{')?;
        let (bounds, suffix) = rest.split_once('}')?;
        let (first, last) = bounds.split_once("..")?;
        let numbers = first.parse::<u64>().ok()?..=last.parse().ok()?;
        Some(numbers.map(|number| format!("{prefix}{number}{suffix}")).collect())
    };
    range().unwrap_or_else(|| vec![rule.into()])
}

//! Commands that change one filter, and what each means for its model.

use ironbloom::filter::{BloomSpec, CuckooSpec, Expansion, Spec};
use rand::RngExt;
use redis::Value;

use super::{Items, Model, Run, is_error, item};
use crate::support::imported::empty_chunks;
use testkit::{Family, Talk, command};

/// One within the numbers that repeat, and one that has half of all numbers.
const RANGES: [&str; 2] = ["RANGE -5 70", "RANGE 0 50000"];

fn words(numbers: &[u64], separator: &str) -> String {
    numbers.iter().copied().map(item).collect::<Vec<_>>().join(separator)
}

fn record(items: &mut Items, numbers: impl IntoIterator<Item = u64>) {
    numbers.into_iter().for_each(|number| *items.entry(number).or_default() += 1);
}

impl Run {
    /// From a small range now and then, so that items repeat.
    fn numbers(&mut self, most: usize) -> Vec<u64> {
        let (count, range) = (self.random.random_range(1..=most), self.pick(&[5, 100, 100_000]));
        (0..count).map(|_| self.random.random_range(0..range)).collect()
    }

    pub fn reserve(&mut self, family: Family, key: &str) {
        let (capacity, expansion, seed) =
            (self.pick(&[16, 50, 400]), self.pick(&[0, 1, 2, 3]), self.pick(&[1, 1, 2]));
        let (error, bucket_size, iterations) = (
            self.pick(&[0.4, 0.01, 0.01, 1e-7]),
            self.pick(&[1, 2, 4, 7]),
            self.pick(&[1, 20, 500]),
        );
        if self.random.random_ratio(1, 4) {
            let spec = match family {
                Family::Bloom => Spec::ImportedBloom(BloomSpec {
                    capacity,
                    error,
                    expansion,
                    ..BloomSpec::DEFAULT
                }),
                Family::Cuckoo => Spec::ImportedCuckoo(CuckooSpec {
                    capacity,
                    bucket_size,
                    expansion: Expansion::Factor(expansion.min(1)),
                    ..CuckooSpec::REDISBLOOM
                }),
            };
            for (cursor, data) in empty_chunks(spec) {
                self.con.send(command(&format!("{family}.LOADCHUNK {key} {cursor}")).arg(data));
            }
            return;
        }
        let extra = match family {
            Family::Bloom => {
                self.pick(&["", "", "EX 100000", "WINDOW 100000", RANGES[0], RANGES[1]])
            }
            Family::Cuckoo => self.pick(&["", "", "", "EX 100000"]),
        };
        let sizes = match family {
            Family::Bloom => format!("{error} {capacity}"),
            Family::Cuckoo => format!(
                "{capacity} ERROR {error} BUCKETSIZE {bucket_size} MAXITERATIONS {iterations}"
            ),
        };
        self.con.run(&format!(
            "{family}.RESERVE {key} {sizes} EXPANSION {expansion} SEED {seed} {extra}"
        ));
    }

    pub fn add(&mut self, family: Family, key: &str) {
        let name = match family {
            Family::Bloom => self.pick(&["ADD", "MADD", "INSERT", "BULKADD"]),
            Family::Cuckoo => self.pick(&["ADD", "ADDNX", "INSERT", "INSERTNX", "BULKADD"]),
        };
        let numbers = self.numbers(if name.starts_with("ADD") { 1 } else { 200 });
        let args = match name {
            "INSERT" | "INSERTNX" => {
                // Without a capacity, these choose each size of hash in a list and of slot in a page.
                let options = self.pick(&["CAPACITY 30", "", "ERROR 0.001", "ERROR 1e-6"]);
                format!("{options} ITEMS {}", words(&numbers, " "))
            }
            "BULKADD" => format!("LINES '{}'", words(&numbers, self.pick(&["\n", "\r\n\n"]))),
            _ => words(&numbers, " "),
        };
        let answers = match self.con.value(&format!("{family}.{name} {key} {args}")) {
            Value::Array(answers) => answers,
            Value::Int(_) if name == "BULKADD" => vec![Value::Int(1); numbers.len()],
            answer => vec![answer],
        };
        // A cuckoo filter's 0 may be a false positive, which lasts only as long as its cause.
        let least = i64::from(family == Family::Cuckoo);
        let is_taken = |answer: &Value| matches!(*answer, Value::Int(answer) if answer >= least);
        for (number, _) in numbers.into_iter().zip(answers).filter(|(_, answer)| is_taken(answer)) {
            let Model { live, next } = self.keys.entry(key.into()).or_default();
            record(live, [number]);
            next.iter_mut().for_each(|(_, next)| record(next, [number]));
        }
    }

    pub fn delete(&mut self, key: &str) {
        let share = self.pick(&[0.002, 0.1, 0.9]);
        let Some(Model { live, .. }) = self.keys.get_mut(key) else { return };
        let mut doomed = Vec::new();
        live.retain(|&number, copies| {
            let gone = (0..*copies).filter(|_| self.random.random_bool(share)).count();
            doomed.extend(std::iter::repeat_n(number, gone));
            *copies -= gone as u64;
            *copies > 0
        });
        match doomed[..] {
            [] => self.con.check(&format!("CF.COMPACT {key}"), "OK"),
            [number] => self.con.check(&format!("CF.DEL {key} {}", item(number)), "1"),
            _ => assert_eq!(
                self.con.ask::<Vec<u8>>(&format!("CF.MDEL {key} {}", words(&doomed, " "))),
                vec![1; doomed.len()]
            ),
        }
    }

    pub fn merge(&mut self, key: &str) {
        let source = self.pick_key(Family::Bloom);
        if self.con.run(&format!("BF.MERGE {key} {source}")) == "OK" {
            let items = self.keys[&source].live.clone();
            self.keys.entry(key.into()).or_default().live.extend(items);
        }
    }

    pub fn rebuild(&mut self, family: Family, key: &str) {
        let rebuild = format!("{family}.REBUILD {key}");
        let range =
            if family == Family::Bloom { self.pick(&["", RANGES[0], RANGES[1]]) } else { "" };
        let (sizes, action, numbers) = (
            self.pick(&["", "CAPACITY 20", "ERROR 0.001"]),
            self.random.random_range(0..6),
            self.numbers(150),
        );
        let Some(Model { live, next: next @ Some(_) }) = self.keys.get_mut(key) else {
            let token = self.con.run(&format!("{rebuild} BEGIN {sizes} {range}"));
            if !token.starts_with('-') {
                self.keys.entry(key.into()).or_default().next = Some((token, Items::new()));
            }
            return;
        };
        let (token, items) = next.as_mut().unwrap();
        match action {
            0 => self.con.check(&format!("{rebuild} ABORT {token}"), "OK"),
            1 => self.con.check(&format!("{rebuild} DISTRUST"), "OK"),
            2 | 3 => {
                // A rebuild that has died can still be committed as a log would, and is whole.
                let commit = format!("{rebuild} COMMIT {token} FORCE");
                if self.con.run(&commit) != "OK" {
                    self.con.check(&format!("{commit} AT 1700000000000"), "OK");
                    self.con.check(&format!("{family}.GUARD {key} absent"), "[1]");
                }
                self.lost.remove(key);
                *live = std::mem::take(items);
            }
            _ => {
                let feed = match action {
                    4 => format!("ADD {token} {}", words(&numbers, " ")),
                    _ => format!("BULKADD {token} LINES '{}'", words(&numbers, "\n\n")),
                };
                if !is_error(&self.con.value(&format!("{rebuild} {feed}"))) {
                    record(items, numbers);
                }
            }
        }
    }

    pub fn forget(&mut self, family: Family, key: &str) {
        if self.random.random_ratio(3, 4) {
            self.con.run(&format!("UNLINK {key}"));
            self.replace(key, None);
        } else if self.con.run(&format!("{family}.CLEAR {key}")) == "OK" {
            self.replace(key, Some(Model::default()));
            self.con.check(&format!("{family}.CARD {key}"), "0");
        }
    }
}

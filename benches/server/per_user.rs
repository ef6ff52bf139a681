//! A key for each of 100,000 users, most of whom have a handful of items.

use ironbloom::filter::Family;
use xxhash_rust::xxh3::xxh3_64;

use crate::contest::Contest;
use crate::costs::{Costs, ROUNDS, Turns, in_rounds, once};
use crate::load::Load;
use crate::options::Options;
use crate::report::Table;
use crate::side::{Side, Store};
use crate::throughput::save_and_load;
use testkit::users::items_per_user;

const USERS: u64 = 100_000;
const TURN: usize = 20_000;

/// A user, and the number of one of that user's items.
type Event = (usize, usize);

pub fn run(contest: &mut Contest, family: Family, options: &Options, table: &mut Table) {
    table.columns = contest.columns();
    // A user has about 27 items on average.
    let users = USERS.min(options.max_items / 25);
    let events = events(users);
    let empty = contest.each(Side::used_memory);

    let mut turns = Turns::default();
    for turn in events.chunks(TURN) {
        turns.push(time(contest, family, ["ADD", "SADD"], turn), turn.len() as u64);
    }
    table.row("ADD", || turns.runs());
    table.row("EXISTS hit", || {
        let turns: Vec<_> = events.chunks(events.len() / ROUNDS as usize).collect();
        in_rounds(|round| {
            let turn = turns[round as usize];
            let turn = &turn[..turn.len().min(5000)];
            time(contest, family, ["EXISTS", "SISMEMBER"], turn).per(turn.len() as f64)
        })
    });
    table.row("memory, bytes a key", || {
        let full = contest.each(Side::used_memory);
        let taken = Costs {
            ours: full.ours - empty.ours,
            peer: full.peer - empty.peer,
            baseline: full.baseline.zip(empty.baseline).map(|(full, empty)| full - empty),
            floor: None,
        };
        once(taken.per(users as f64))
    });
    save_and_load(contest, users, table);
}

/// Every item of every user, shuffled so that one add seldom follows another to the same key.
fn events(users: u64) -> Vec<Event> {
    let mut events: Vec<_> = items_per_user(users)
        .enumerate()
        .flat_map(|(user, items)| (0..items).map(move |item| (user, item)))
        .collect();
    events.sort_by_cached_key(|&(user, item)| xxh3_64(bytemuck::bytes_of(&[user, item])));
    events
}

/// The cost of one command for each event: the first of `commands`, or the second for sets.
fn time(contest: &mut Contest, family: Family, commands: [&str; 2], events: &[Event]) -> Costs {
    let run = |side: &mut Side, command: &str, key: &str| {
        let (command, mut load) = (format!("{}{command}", side.prefix(family)), Load::default());
        for (user, item) in events {
            let words = [&command, &format!("{key}:{user}"), &format!("{user:08}{item:08}")];
            load.push(words.into_iter().map(String::as_bytes));
        }
        side.run(load)
    };
    let [ours, of_sets] = commands;
    let costs = contest.each(|side| {
        let command = if side.store == Store::Sets { of_sets } else { ours };
        run(side, command, "key")
    });
    Costs { floor: Some(run(&mut contest.ours, "EXISTS", "missing")), ..costs }
}

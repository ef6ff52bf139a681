//! The one table of commands: names, handlers, arguments, flags, ACL categories and docs.

use std::ffi::CStr;

use super::call::{self, Handler};
use super::command::{Access::*, Command};
use super::{add, create, delete, dump, inspect, lookup, merge, rebuild};
use crate::filter::Family;
use crate::filter::group::OnRepeat;
use crate::host::{Arg, EntryPoint, Invoke, Keys, Server};
use crate::node::names::Name;
use crate::syntax::params::*;

/// Lists each command with a function of its own for the server to call, into which the compiler
/// can fold all that the table says of it.
macro_rules! commands {
    ($($name:literal, $access:expr, $run:expr, $params:expr, $complexity:expr, $summary:literal $(, since $since:literal)?;)*) => {
        pub static COMMANDS: &[(&Command, EntryPoint)] = &[$({
            const COMMAND: &Command = &Command {
                name: match CStr::from_bytes_with_nul(concat!("i", $name, "\0").as_bytes()) {
                    Ok(name) => Name(name),
                    Err(_) => panic!("a name has no NUL"),
                },
                family: if $name.as_bytes()[0] == b'b' { Family::Bloom } else { Family::Cuckoo },
                access: $access,
                params: $params,
                complexity: $complexity,
                summary: $summary,
                // The row's own version if it has one, and otherwise the first.
                since: [$($since,)? c"0.1.0"][0],
                takes_items: takes_items($params),
                word_counts: word_counts($params),
            };
            struct This;
            impl Invoke for This {
                #[inline(always)]
                fn invoke<'a>(server: Server<'a>, keys: Keys<'a>, argv: &'a [Arg]) {
                    call::run(COMMAND, $run, server, keys, argv);
                }
            }
            (COMMAND, EntryPoint::of::<This>())
        }),*];
    };
}

const ADD: Handler = |call| add::add(call, OnRepeat::AddCopy);
const ADDNX: Handler = |call| add::add(call, OnRepeat::Skip);
const INSERT: Handler = |call| add::insert(call, OnRepeat::AddCopy);
const INSERTNX: Handler = |call| add::insert(call, OnRepeat::Skip);

const CONSTANT: &CStr = c"O(1)";
const PER_LAYER: &CStr = c"O(L) for L layers";
const PER_ITEM: &CStr = c"O(N * L) for N items and L layers";
const PER_BYTE: &CStr = c"O(S) for S bytes in all the filters";
const PER_CHUNK: &CStr = c"O(S) for a chunk of S bytes";
const COMPACTION: &CStr = c"O(1); O(S) for an imported filter of S bytes";

commands! {
    "bf.reserve", Reserve, create::reserve, BF_RESERVE, CONSTANT,
        c"Creates a Bloom filter with an error rate and a capacity.";
    "bf.add", Add, ADD, ONE_ITEM, PER_LAYER,
        c"Adds an item, creating the filter if need be.";
    "bf.madd", Add, add::madd, ITEMS, PER_ITEM,
        c"Adds items, creating the filter if need be.";
    "bf.insert", Add, INSERT, BF_INSERT, PER_ITEM,
        c"Adds items, creating the filter with the given options if need be.";
    "bf.bulkadd", Add, add::bulk_add, BF_BULKADD, PER_ITEM,
        c"Adds items packed in one argument.";
    "bf.exists", Read, lookup::exists, ONE_ITEM, PER_LAYER,
        c"Tells whether an item may have been added.";
    "bf.mexists", Read, lookup::mexists, ITEMS, PER_ITEM,
        c"Tells for each item whether it may have been added.";
    "bf.bulkexists", Read, lookup::bulk_exists, BULK, PER_ITEM,
        c"Looks up items packed in one argument.";
    "bf.guard", ReadAfresh, lookup::guard, ITEMS, PER_ITEM,
        c"Tells for each item whether the database must be asked.";
    "bf.rebuild", Maintain, rebuild::rebuild, REBUILD, PER_ITEM,
        c"Fills a new generation of the filter while the old one answers.";
    "bf.distrust", Distrust, rebuild::distrust_all, BF_DISTRUST, c"O(G) for G guards",
        c"Ends every guard and rebuild on the server, of both families.", since c"0.2.0";
    "bf.merge", Add, merge::merge, BF_MERGE, PER_BYTE,
        c"Unites filters of the same shape and seed.";
    "bf.clear", Maintain, delete::clear, ONLY_KEY, CONSTANT,
        c"Empties the filter, keeping its settings and TTL.";
    "bf.card", Count, inspect::card, ONLY_KEY, PER_LAYER,
        c"Returns the number of items added.";
    "bf.info", Describe, inspect::bloom_info, BF_INFO, PER_LAYER,
        c"Returns the filter's capacity, size and counts.";
    "bf.stats", Describe, inspect::stats, ONLY_KEY, PER_LAYER,
        c"Returns the filter's error, size, and guard and rebuild state.";
    "bf.debug", ReadAfresh, inspect::bloom_debug, ONLY_KEY, PER_LAYER,
        c"Describes each layer of the filter.";
    "bf.scandump", ReadAfresh, dump::scan_dump, SCANDUMP, PER_CHUNK,
        c"Returns the next chunk of the filter.";
    "bf.loadchunk", Add, dump::load_chunk, LOADCHUNK, PER_CHUNK,
        c"Loads a chunk from BF.SCANDUMP.";
    "cf.reserve", Reserve, create::reserve, CF_RESERVE, CONSTANT,
        c"Creates a cuckoo filter with a capacity.";
    "cf.add", Add, ADD, ONE_ITEM, PER_LAYER,
        c"Adds a copy of an item, creating the filter if need be.";
    "cf.addnx", Add, ADDNX, ONE_ITEM, PER_LAYER,
        c"Adds an item unless it may have been added.";
    "cf.insert", Add, INSERT, CF_INSERT, PER_ITEM,
        c"Adds a copy of each item, creating the filter with the given options if need be.";
    "cf.insertnx", Add, INSERTNX, CF_INSERT, PER_ITEM,
        c"Adds each item unless it may have been added.";
    "cf.bulkadd", Add, add::bulk_add, BULK, PER_ITEM,
        c"Adds a copy of each item packed in one argument.";
    "cf.exists", Read, lookup::exists, ONE_ITEM, PER_LAYER,
        c"Tells whether an item may have been added.";
    "cf.mexists", Read, lookup::mexists, ITEMS, PER_ITEM,
        c"Tells for each item whether it may have been added.";
    "cf.bulkexists", Read, lookup::bulk_exists, BULK, PER_ITEM,
        c"Looks up items packed in one argument.";
    "cf.guard", ReadAfresh, lookup::guard, ITEMS, PER_ITEM,
        c"Tells for each item whether the database must be asked.";
    "cf.count", Read, lookup::count, ONE_ITEM, PER_LAYER,
        c"Returns at least the number of copies of an item.";
    "cf.del", Delete, delete::del, CF_DEL, PER_LAYER,
        c"Removes one copy of an item that was added.";
    "cf.mdel", Delete, delete::mdel, ITEMS, PER_ITEM,
        c"Removes one copy of each of several items that were added.";
    "cf.compact", Maintain, delete::compact, ONLY_KEY, COMPACTION,
        c"Gives memory back after deletes.";
    "cf.rebuild", Maintain, rebuild::rebuild, REBUILD, PER_ITEM,
        c"Fills a new generation of the filter while the old one answers.";
    "cf.clear", Maintain, delete::clear, ONLY_KEY, CONSTANT,
        c"Empties the filter, keeping its settings and TTL.";
    "cf.card", Count, inspect::card, ONLY_KEY, CONSTANT,
        c"Returns the number of copies held.";
    "cf.info", Describe, inspect::cuckoo_info, ONLY_KEY, PER_LAYER,
        c"Returns the filter's size, settings and counts.";
    "cf.stats", Describe, inspect::stats, ONLY_KEY, PER_LAYER,
        c"Returns the filter's error, size, and guard and rebuild state.";
    "cf.debug", ReadAfresh, inspect::cuckoo_debug, ONLY_KEY, PER_LAYER,
        c"Describes the filter in one line.";
    "cf.scandump", ReadAfresh, dump::scan_dump, SCANDUMP, PER_CHUNK,
        c"Returns the next chunk of the filter.";
    "cf.loadchunk", Add, dump::load_chunk, LOADCHUNK, PER_CHUNK,
        c"Loads a chunk from CF.SCANDUMP.";
}

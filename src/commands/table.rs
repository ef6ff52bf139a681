//! The one table of commands: names, handlers, arguments, flags, ACL categories and docs.

use std::ffi::CStr;

use self::Access::*;
use super::add::Known;
use super::syntax::*;
use super::{Error, Result, add, create, delete, dump, inspect, lookup, merge, rebuild};
use crate::filter::Family;
use crate::host::{Arg, Call};

type Handler = fn(&mut Call) -> Result;

pub struct Command {
    pub name: &'static CStr,
    pub family: Family,
    pub access: Access,
    pub run: Handler,
    /// The arguments after the key.
    pub params: &'static [Param],
    pub complexity: &'static CStr,
    pub summary: &'static CStr,
    word_counts: (usize, Option<usize>),
}

/// Command flags and ACL categories, in RedisBloom's combinations.
#[derive(Clone, Copy)]
pub enum Access {
    Reserve,
    Add,
    Delete,
    /// Has to work on a server that is out of memory, and checks what it allocates itself.
    Maintain,
    Describe,
    Read,
}

impl Access {
    pub fn writes(self) -> bool {
        !matches!(self, Describe | Read)
    }

    pub fn flags(self) -> &'static CStr {
        match self {
            Reserve | Add => c"write deny-oom",
            Delete => c"write fast",
            Maintain => c"write",
            Describe | Read => c"readonly fast",
        }
    }

    pub fn categories(self) -> &'static str {
        match self {
            Reserve => "write fast",
            Add | Delete | Maintain => "write",
            Describe => "read fast",
            Read => "read",
        }
    }
}

impl Command {
    /// Counting the name and the key; negative for "at least".
    pub fn arity(&self) -> i32 {
        let (least, most) = self.word_counts;
        (least as i32 + 2) * if most == Some(least) { 1 } else { -1 }
    }

    /// Whether the arguments after the key are keys too.
    pub fn has_source_keys(&self) -> bool {
        self.params.iter().any(|param| matches!(param.value, Value::Key(_)))
    }

    /// The key and the arguments after it. Redis 6.2 checks no arity for modules.
    #[inline]
    pub fn split_arguments<'a>(&self, argv: &'a [Arg]) -> Result<(&'a Arg, &'a [Arg])> {
        let (least, most) = self.word_counts;
        match argv {
            [_name, key, args @ ..]
                if (least..=most.unwrap_or(usize::MAX)).contains(&args.len()) =>
            {
                Ok((key, args))
            }
            _ => Err(Error::Arity),
        }
    }
}

const fn command(
    name: &'static CStr,
    access: Access,
    run: Handler,
    params: &'static [Param],
    complexity: &'static CStr,
    summary: &'static CStr,
) -> Command {
    let family = if name.to_bytes()[0] == b'b' { Family::Bloom } else { Family::Cuckoo };
    Command {
        name,
        family,
        access,
        run,
        params,
        complexity,
        summary,
        word_counts: word_counts(params),
    }
}

const ADD: Handler = |call| add::add(call, Known::AddCopy);
const ADDNX: Handler = |call| add::add(call, Known::Skip);
const INSERT: Handler = |call| add::insert(call, Known::AddCopy);
const INSERTNX: Handler = |call| add::insert(call, Known::Skip);

const CONSTANT: &CStr = c"O(1)";
const PER_LAYER: &CStr = c"O(L) for L layers";
const PER_ITEM: &CStr = c"O(N * L) for N items and L layers";
const PER_BYTE: &CStr = c"O(S) for S bytes in all the filters";
const PER_CHUNK: &CStr = c"O(S) for a chunk of S bytes";
const COMPACTION: &CStr = c"O(1); O(S) for an imported filter of S bytes";

#[rustfmt::skip]
pub const COMMANDS: [Command; 40] = [
    command(c"bf.reserve", Reserve, create::reserve, BF_RESERVE, CONSTANT,
        c"Creates a Bloom filter with an error rate and a capacity."),
    command(c"bf.add", Add, ADD, ONE_ITEM, PER_LAYER,
        c"Adds an item, creating the filter if need be."),
    command(c"bf.madd", Add, add::madd, ITEMS, PER_ITEM,
        c"Adds items, creating the filter if need be."),
    command(c"bf.insert", Add, INSERT, BF_INSERT, PER_ITEM,
        c"Adds items, creating the filter with the given options if need be."),
    command(c"bf.bulkadd", Add, add::bulk_add, BF_BULKADD, PER_ITEM,
        c"Adds items packed in one argument."),
    command(c"bf.exists", Read, lookup::exists, ONE_ITEM, PER_LAYER,
        c"Tells whether an item may have been added."),
    command(c"bf.mexists", Read, lookup::mexists, ITEMS, PER_ITEM,
        c"Tells for each item whether it may have been added."),
    command(c"bf.bulkexists", Read, lookup::bulk_exists, BULK, PER_ITEM,
        c"Looks up items packed in one argument."),
    command(c"bf.guard", Read, lookup::guard, ITEMS, PER_ITEM,
        c"Tells for each item whether the database must be asked."),
    command(c"bf.rebuild", Maintain, rebuild::rebuild, REBUILD, PER_ITEM,
        c"Fills a new generation of the filter while the old one answers."),
    command(c"bf.merge", Add, merge::merge, BF_MERGE, PER_BYTE,
        c"Unites filters of the same shape and seed."),
    command(c"bf.clear", Maintain, delete::clear, NONE, CONSTANT,
        c"Empties the filter, keeping its settings and TTL."),
    command(c"bf.card", Describe, inspect::card, NONE, PER_LAYER,
        c"Returns the number of items added."),
    command(c"bf.info", Describe, inspect::bloom_info, BF_INFO, PER_LAYER,
        c"Returns the filter's capacity, size and counts."),
    command(c"bf.stats", Describe, inspect::stats, NONE, PER_LAYER,
        c"Returns the filter's error, size, and guard and rebuild state."),
    command(c"bf.debug", Read, inspect::bloom_debug, NONE, PER_LAYER,
        c"Describes each layer of the filter."),
    command(c"bf.scandump", Read, dump::scan_dump, SCANDUMP, PER_CHUNK,
        c"Returns the next chunk of the filter."),
    command(c"bf.loadchunk", Add, dump::load_chunk, LOADCHUNK, PER_CHUNK,
        c"Loads a chunk from BF.SCANDUMP."),
    command(c"cf.reserve", Reserve, create::reserve, CF_RESERVE, CONSTANT,
        c"Creates a cuckoo filter with a capacity."),
    command(c"cf.add", Add, ADD, ONE_ITEM, PER_LAYER,
        c"Adds a copy of an item, creating the filter if need be."),
    command(c"cf.addnx", Add, ADDNX, ONE_ITEM, PER_LAYER,
        c"Adds an item unless it may have been added."),
    command(c"cf.insert", Add, INSERT, CF_INSERT, PER_ITEM,
        c"Adds a copy of each item, creating the filter with the given options if need be."),
    command(c"cf.insertnx", Add, INSERTNX, CF_INSERT, PER_ITEM,
        c"Adds each item unless it may have been added."),
    command(c"cf.bulkadd", Add, add::bulk_add, CF_BULKADD, PER_ITEM,
        c"Adds a copy of each item packed in one argument."),
    command(c"cf.exists", Read, lookup::exists, ONE_ITEM, PER_LAYER,
        c"Tells whether an item may have been added."),
    command(c"cf.mexists", Read, lookup::mexists, ITEMS, PER_ITEM,
        c"Tells for each item whether it may have been added."),
    command(c"cf.bulkexists", Read, lookup::bulk_exists, BULK, PER_ITEM,
        c"Looks up items packed in one argument."),
    command(c"cf.guard", Read, lookup::guard, ITEMS, PER_ITEM,
        c"Tells for each item whether the database must be asked."),
    command(c"cf.count", Read, lookup::count, ONE_ITEM, PER_LAYER,
        c"Returns at least the number of copies of an item."),
    command(c"cf.del", Delete, delete::del, ONE_ITEM, PER_LAYER,
        c"Removes one copy of an item that was added."),
    command(c"cf.mdel", Delete, delete::mdel, ITEMS, PER_ITEM,
        c"Removes one copy of each of several items that were added."),
    command(c"cf.compact", Maintain, delete::compact, NONE, COMPACTION,
        c"Gives memory back after deletes."),
    command(c"cf.rebuild", Maintain, rebuild::rebuild, REBUILD, PER_ITEM,
        c"Fills a new generation of the filter while the old one answers."),
    command(c"cf.clear", Maintain, delete::clear, NONE, CONSTANT,
        c"Empties the filter, keeping its settings and TTL."),
    command(c"cf.card", Describe, inspect::card, NONE, CONSTANT,
        c"Returns the number of copies held."),
    command(c"cf.info", Describe, inspect::cuckoo_info, NONE, PER_LAYER,
        c"Returns the filter's size, settings and counts."),
    command(c"cf.stats", Describe, inspect::stats, NONE, PER_LAYER,
        c"Returns the filter's error, size, and guard and rebuild state."),
    command(c"cf.debug", Read, inspect::cuckoo_debug, NONE, PER_LAYER,
        c"Describes the filter in one line."),
    command(c"cf.scandump", Read, dump::scan_dump, SCANDUMP, PER_CHUNK,
        c"Returns the next chunk of the filter."),
    command(c"cf.loadchunk", Add, dump::load_chunk, LOADCHUNK, PER_CHUNK,
        c"Loads a chunk from CF.SCANDUMP."),
];

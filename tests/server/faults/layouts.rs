//! One way to make and fill a filter of any layout.

use std::ops::Range;

use ironbloom::filter::{BloomSpec, CuckooSpec, Expansion, Spec};

use crate::support::{Client, imported};
use testkit::{Family, Server, Talk};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// A list for its first few items, and layers from then on.
    UnreservedBloom,
    Bloom,
    Window,
    Tables,
    Pages,
    ImportedBloom,
    ImportedCuckoo,
}

use Layout::*;

impl Layout {
    pub const ALL: [Self; 7] =
        [UnreservedBloom, Bloom, Window, Tables, Pages, ImportedBloom, ImportedCuckoo];

    pub fn family(self) -> Family {
        match self {
            UnreservedBloom | Bloom | Window | ImportedBloom => Family::Bloom,
            Tables | Pages | ImportedCuckoo => Family::Cuckoo,
        }
    }

    pub fn is_imported(self) -> bool {
        matches!(self, ImportedBloom | ImportedCuckoo)
    }

    /// Also names the layout in the output of a test that fails.
    pub fn client(self, server: &Server) -> Client {
        println!("layout: {self:?}");
        Client::new(server, self.family())
    }

    /// Creates a filter, always with the same seed. The layouts without a capacity ignore it.
    #[track_caller]
    pub fn create(self, client: &mut Client, key: &str, capacity: u64) {
        let spec = match self {
            UnreservedBloom | Pages => {
                return client.script(&format!("XF.INSERT {key} SEED 1 ITEMS first => [1]"));
            }
            Bloom | Tables => return client.reserve(key, capacity, ""),
            Window => return client.reserve(key, capacity, "WINDOW 4000000000"),
            ImportedBloom => Spec::ImportedBloom(BloomSpec { capacity, ..BloomSpec::DEFAULT }),
            ImportedCuckoo => Spec::ImportedCuckoo(CuckooSpec {
                capacity,
                bucket_size: 2,
                max_iterations: 20,
                expansion: Expansion::Factor(1),
                ..CuckooSpec::DEFAULT
            }),
        };
        client.load(key, &imported::empty_chunks(spec));
    }
}

/// Numbers as items of eight bytes, which are far quicker to send than generated text.
pub trait Numbers {
    /// Stops at the first error, and returns it with the end of the numbers acknowledged before.
    fn try_add(&mut self, key: &str, numbers: Range<u64>) -> Result<(), (u64, String)>;

    fn found(&mut self, key: &str, numbers: Range<u64>) -> u64;

    #[track_caller]
    fn add(&mut self, key: &str, numbers: Range<u64>) {
        self.try_add(key, numbers).expect("every item is taken");
    }

    #[track_caller]
    fn assert_has(&mut self, key: &str, numbers: Range<u64>) {
        assert_eq!(self.found(key, numbers.clone()), numbers.end - numbers.start, "in `{key}`");
    }
}

/// Small enough that a request is no burden on a tight `maxmemory`.
fn batches(numbers: Range<u64>) -> impl Iterator<Item = (u64, Vec<u8>)> {
    const SIZE: u64 = 4000;
    let packed = move |start: u64| (start..numbers.end.min(start + SIZE)).map(u64::to_le_bytes);
    let starts = numbers.step_by(SIZE as usize);
    starts.map(move |start| (start, Vec::from_iter(packed(start)).into_flattened()))
}

impl Numbers for Client {
    fn try_add(&mut self, key: &str, numbers: Range<u64>) -> Result<(), (u64, String)> {
        batches(numbers).try_for_each(|(start, data)| {
            let reply = self.run_on_data(&format!("XF.BULKADD {key} WIDTH 8"), data);
            if reply.starts_with('-') { Err((start, reply)) } else { Ok(()) }
        })
    }

    fn found(&mut self, key: &str, numbers: Range<u64>) -> u64 {
        let line = format!("XF.BULKEXISTS {key} WIDTH 8");
        let found_in = |(_, data)| {
            let digits = self.run_on_data(&line, data);
            assert!(!digits.starts_with('-'), "`{line}` replied `{digits}`");
            digits.bytes().filter(|&digit| digit == b'1').count() as u64
        };
        batches(numbers).map(found_in).sum()
    }
}

/// Runs `test` for each layout, on one server that is emptied in between.
pub fn each_layout(server: &Server, test: impl Fn(Layout, &mut Client)) {
    for layout in Layout::ALL {
        let client = &mut layout.client(server);
        test(layout, client);
        client.check("FLUSHALL SYNC", "OK");
    }
}

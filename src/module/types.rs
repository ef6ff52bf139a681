//! The data types: what the server's callbacks do to an entry.

use crate::commands::cause_of;
use crate::filter::{self, Family, Mover, Sink, Source};
use crate::host::{Arg, Callbacks, Defrag, Rdb, Registrar, Rewrite, Server};
use crate::memory::Limits;
use crate::node::loading::Incoming;
use crate::node::names::{self, Name};
use crate::node::{Sender, metrics};
use crate::replay::readers;
use crate::trust;
use crate::value::rdb::{self, TypeName};
use crate::value::{Entry, chunks};

/// Above this size, freeing takes long enough to be worth the background thread.
const LARGE_BYTES: u64 = 1 << 20;

/// The server does not tell a callback which type it is called for, so each has its own.
struct Type<const IS_CUCKOO: bool, const HAS_REDISBLOOMS_NAME: bool>;

impl<const IS_CUCKOO: bool, const HAS_REDISBLOOMS_NAME: bool>
    Type<IS_CUCKOO, HAS_REDISBLOOMS_NAME>
{
    const FAMILY: Family = if IS_CUCKOO { Family::Cuckoo } else { Family::Bloom };
    const NAME: TypeName = if HAS_REDISBLOOMS_NAME { TypeName::RedisBloom } else { TypeName::Own };

    fn register(server: Registrar) -> Result<(), String> {
        let (data_type, name) = names::data_type(Self::FAMILY, Self::NAME);
        server.add_type::<Self>(data_type, name, Self::NAME.encoding())
    }
}

pub fn register(server: Registrar) -> Result<(), String> {
    Type::<false, false>::register(server)?;
    Type::<true, false>::register(server)?;
    if !names::is_beside() {
        Type::<false, true>::register(server)?;
        Type::<true, true>::register(server)?;
    }
    Ok(())
}

fn clock() -> u64 {
    Server::without_client().now()
}

/// The entry that `build` makes for `key` within the limits, or nothing with the cause in the log.
fn receive(
    action: &str,
    key: Option<&Arg>,
    build: impl FnOnce(&Incoming, &mut Limits) -> filter::Result<Entry>,
) -> Option<Entry> {
    let incoming = Incoming { server: Server::without_client(), key };
    let warn = |&cause: &_| {
        incoming.server.warn(&format!("ironbloom cannot {action} a filter: {}", cause_of(cause)))
    };
    let sender = Sender::new(incoming.server);
    let mut entry =
        build(&incoming, &mut Limits::for_arrival(&sender, key)).inspect_err(warn).ok()?;
    trust::note_loaded(incoming.server, &mut entry);
    metrics::count_in(&mut entry);
    readers::note_change();
    Some(entry)
}

impl<const IS_CUCKOO: bool, const HAS_REDISBLOOMS_NAME: bool> Callbacks
    for Type<IS_CUCKOO, HAS_REDISBLOOMS_NAME>
{
    type Value = Entry;

    fn load(input: &mut Rdb, encoding: i32) -> Option<Entry> {
        receive("load", input.key().as_deref(), |incoming, limits| {
            rdb::load(Self::FAMILY, (Self::NAME, encoding), &mut Adapter(&*input), incoming, limits)
        })
    }

    fn save(entry: &Entry, out: &mut Rdb) {
        rdb::save(entry.view(clock), Self::NAME, &mut Adapter(out));
    }

    fn rewrite(entry: &Entry, out: &mut Rewrite) {
        let command = Name(Self::FAMILY.pick(c"IBF.LOADCHUNK", c"ICF.LOADCHUNK")).get();
        for chunk in chunks::all(entry.view(clock)) {
            out.emit(command, chunk.cursor, &chunk.bytes);
        }
    }

    fn copy(entry: &Entry, to: &Arg) -> Option<Entry> {
        receive("copy", Some(to), |incoming, limits| entry.view(clock).copy(incoming, limits))
    }

    fn digest(entry: &Entry) -> u128 {
        entry.digest()
    }

    fn memory_usage(entry: &Entry) -> usize {
        entry.footprint().taken as usize
    }

    fn is_large(entry: &Entry) -> bool {
        entry.counted_bytes() >= LARGE_BYTES
    }

    fn defragment(entry: &mut Entry, defrag: &mut Defrag) {
        entry.relocate(&mut Adapter(defrag));
    }

    /// `RENAME` and `MOVE` come by here on every server and in replay, so nothing need be sent.
    fn unlinked(entry: &mut Entry, key: &Arg) {
        let server = Server::without_client();
        if entry.note_moved() {
            let key = names::for_log(key);
            server
                .notice(&format!("{key}: the guard and any rebuild have ended (moved or removed)"));
        }
        readers::note_change();
    }

    fn freed(entry: &Entry) {
        metrics::count_out(entry);
    }
}

/// One of the server's handles, as the trait that the filters know it by.
struct Adapter<T>(T);

const CUT_SHORT: filter::Error = filter::Error::Corrupt("the value is cut short or malformed");

impl Source for Adapter<&Rdb> {
    fn unsigned(&mut self) -> filter::Result<u64> {
        self.0.read_unsigned().ok_or(CUT_SHORT)
    }

    fn double(&mut self) -> filter::Result<f64> {
        self.0.read_double().ok_or(CUT_SHORT)
    }

    fn bytes(&mut self) -> filter::Result<Box<[u8]>> {
        self.0.read_bytes().ok_or(CUT_SHORT)
    }
}

impl Sink for Adapter<&mut Rdb> {
    fn unsigned(&mut self, value: u64) {
        self.0.write_unsigned(value);
    }

    fn double(&mut self, value: f64) {
        self.0.write_double(value);
    }

    fn bytes(&mut self, value: &[u8]) {
        self.0.write_bytes(value);
    }
}

impl Mover for Adapter<&mut Defrag> {
    fn boxed<T>(&mut self, value: &mut Box<T>) {
        self.0.boxed(value);
    }

    fn vec<T>(&mut self, value: &mut Vec<T>) {
        self.0.vec(value);
    }

    fn first_step(&self) -> usize {
        self.0.first_step()
    }

    fn pauses_before(&mut self, step: usize) -> bool {
        self.0.pauses_before(step)
    }
}

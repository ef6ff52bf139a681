//! Writing today's stream.
//!
//! It is read by the same parser as clients' commands, because migration tools forward it as
//! clients. Only `REFUSED` is kept from them.

use std::ffi::CStr;

use super::{Creation, NextGeneration, readers};
use crate::filter::group::OnRepeat;
use crate::filter::{
    BloomSpec, Bounds, CuckooSpec, Expansion, Family, Format, RangeSpec, Sizing, Spec,
};
use crate::host::{Arg, Server, Word};
use crate::node::names::Name;
use crate::syntax::{Cleaning, Keyword, Packed};
use crate::value::{Moment, Proof};

/// What a command did to its key.
pub enum Change<'a> {
    Nothing,
    /// The same command does the same anywhere.
    Verbatim,
    /// These steps do.
    Restated(Vec<Step<'a>>),
    /// No data has changed, but a lease may have, which only replicas are told.
    Lease(Option<Box<RelayedLease>>),
}

/// A lease that is on, on its way to replicas.
pub struct RelayedLease {
    pub proof: Proof,
    /// Of the generation that it is for.
    pub seed: u64,
    pub now: Moment,
}

impl<'a> Change<'a> {
    #[inline]
    pub fn verbatim_if(changed: bool) -> Self {
        if changed { Self::Verbatim } else { Self::Nothing }
    }

    /// Restating costs more than a small command does, so it is left out where no one would read it.
    /// The server still has to count the change.
    #[inline]
    pub fn restated<I: IntoIterator<Item = Step<'a>>>(steps: impl FnOnce() -> I) -> Self {
        if readers::may_have_readers() {
            Self::Restated(steps().into_iter().collect())
        } else {
            Self::Verbatim
        }
    }
}

/// One command in the stream.
pub enum Step<'a> {
    /// The running one.
    Verbatim,
    Created(Creation),
    Added(Add<'a>),
    /// To this Unix time in milliseconds.
    MovedDeadline(u64),
    DeletedWithoutCompaction(&'a Arg),
    Began(NextGeneration),
    Committed {
        token: u64,
        at: u64,
    },
    Aborted,
}

/// An add that depended on the clock, on a limit or on the cleaning of its lines.
pub struct Add<'a> {
    /// The items, or the data of a bulk add.
    pub args: &'a [Arg],
    pub packed: Option<Packed<'a>>,
    pub on_repeat: OnRepeat,
    /// The window's time.
    pub at: Option<u64>,
    /// How far this machine's clock is ahead of that, if it is.
    pub lead: Option<u64>,
    pub took_least_size: bool,
    /// A bit for each item that was refused. Empty if none was.
    pub refused: Vec<u8>,
}

/// Passes on what a command on `key` has changed.
#[inline(always)]
pub fn publish(server: Server, family: Family, key: Option<&Arg>, change: Change) {
    match change {
        Change::Nothing => return cover_earlier_writes(server),
        Change::Lease(None) => return,
        Change::Lease(Some(lease)) => return relay(server, family, key, &lease),
        Change::Verbatim => server.replicate_verbatim(),
        Change::Restated(steps) => steps.iter().for_each(|step| write(server, family, key, step)),
    }
    if readers::may_have_readers() {
        readers::note_change();
        readers::mark_client_current(server);
    }
}

/// An add that finds its item in place is acknowledged too, but the item may not have reached a
/// replica yet. From Redis 7.2, `WAIT` covers only what came before the client's own last command in
/// the stream, so the shortest of commands goes there.
#[inline]
fn cover_earlier_writes(server: Server) {
    if !readers::may_have_readers() {
        return;
    }
    let was_behind = readers::mark_client_current(server);
    // The scripts of all clients run under one id.
    if (was_behind || server.flags().is_in_script()) && server.is_at_least(7, 2) {
        server.replicate(c"PING", &[]);
    }
}

/// Sends `REBUILD key FRESH committed_at as_of`, with all else that a replica needs to guard.
fn relay(server: Server, family: Family, key: Option<&Arg>, lease: &RelayedLease) {
    let RelayedLease { proof, seed, now } = lease;
    let mut line = Line(key.map(Word::from).into_iter().collect());
    line.word("FRESH").word(proof.committed_at).word(proof.as_of.on_clock(*now));
    line.option(Keyword::Seed, *seed).option(Keyword::At, now.unix_ms);
    line.option_if(Keyword::Lag, proof.max_lag).flag_if(Keyword::Followed, proof.feed.is_followed);
    line.option_if(
        Keyword::Source,
        proof.feed.source.as_ref().map(|it| Word::Bytes(it.as_bytes())),
    );
    server.tell_replicas(rebuild_command(family), &line.0);
}

fn rebuild_command(family: Family) -> &'static CStr {
    Name(family.pick(c"IBF.REBUILD", c"ICF.REBUILD")).get()
}

/// The arguments of one command.
struct Line<'a>(Vec<Word<'a>>);

impl<'a> Line<'a> {
    fn word(&mut self, word: impl Into<Word<'a>>) -> &mut Self {
        self.0.push(word.into());
        self
    }

    fn option(&mut self, keyword: Keyword, value: impl Into<Word<'a>>) -> &mut Self {
        self.word(keyword.name()).word(value)
    }

    fn option_if(&mut self, keyword: Keyword, value: Option<impl Into<Word<'a>>>) -> &mut Self {
        match value {
            Some(value) => self.option(keyword, value),
            None => self,
        }
    }

    fn flag_if(&mut self, keyword: Keyword, is_set: bool) -> &mut Self {
        if is_set { self.word(keyword.name()) } else { self }
    }

    /// The seed of a native filter, and the rules that size it.
    fn native(&mut self, seed: u64, sizing: Sizing) -> &mut Self {
        let format = match sizing {
            Sizing::Format1 => Format::One,
            Sizing::Reserved | Sizing::Unreserved | Sizing::Quarter => Format::Two,
        };
        self.option(Keyword::Seed, seed).option(Keyword::Sizing, format as u64);
        self.flag_if(Keyword::Unreserved, sizing == Sizing::Unreserved)
    }

    fn bloom_shape(&mut self, spec: BloomSpec) -> &mut Self {
        self.word(spec.error)
            .word(spec.capacity)
            .option(Keyword::Expansion, u64::from(spec.expansion))
    }

    fn range(&mut self, bounds: Bounds) -> &mut Self {
        self.option(Keyword::Range, bounds.low()).word(bounds.high())
    }

    fn cuckoo_shape(&mut self, spec: CuckooSpec) -> &mut Self {
        let expansion: Word = match spec.expansion {
            Expansion::Auto => "AUTO".into(),
            Expansion::Factor(factor) => u64::from(factor).into(),
        };
        self.word(spec.capacity).option(Keyword::Expansion, expansion);
        self.option(Keyword::BucketSize, u64::from(spec.bucket_size));
        self.option(Keyword::MaxIterations, u64::from(spec.max_iterations))
    }

    fn reserve(&mut self, Creation { spec, deadline }: Creation) -> &mut Self {
        match spec {
            Spec::Bloom(spec) => self.bloom_shape(spec).native(spec.seed, spec.sizing),
            Spec::Range(RangeSpec { bounds, others }) => {
                self.bloom_shape(others).range(bounds).native(others.seed, others.sizing)
            }
            Spec::Window(spec) => {
                let idle = Some(u64::from(spec.idle_seconds)).filter(|&seconds| seconds > 0);
                self.bloom_shape(spec.bloom).native(spec.bloom.seed, spec.bloom.sizing);
                self.option(Keyword::Window, u64::from(spec.seconds))
                    .option_if(Keyword::Idle, idle);
                self.flag_if(Keyword::NoRefresh, !spec.refreshes)
            }
            Spec::Cuckoo(spec) => self
                .cuckoo_shape(spec)
                .option(Keyword::ErrorRate, spec.error)
                .native(spec.seed, Sizing::Reserved),
            Spec::Paged(spec) => {
                self.word(CuckooSpec::DEFAULT.capacity).option(Keyword::ErrorRate, spec.error);
                self.native(spec.seed, Sizing::Unreserved)
            }
            // These are passed on in RedisBloom's own dialect.
            Spec::ImportedBloom(spec) => self.bloom_shape(spec),
            Spec::ImportedCuckoo(spec) => self.cuckoo_shape(spec),
        }
        .option_if(Keyword::PxAt, deadline)
    }

    fn begin(&mut self, NextGeneration { spec, terms }: NextGeneration) -> &mut Self {
        let (capacity, error, seed, sizing) = match spec {
            Spec::Bloom(it) | Spec::Range(RangeSpec { others: it, .. }) => {
                (it.capacity, it.error, it.seed, it.sizing)
            }
            Spec::Cuckoo(it) => (it.capacity, it.error, it.seed, Sizing::Reserved),
            Spec::Paged(it) => {
                (CuckooSpec::DEFAULT.capacity, it.error, it.seed, Sizing::Unreserved)
            }
            Spec::Window(_) | Spec::ImportedBloom(_) | Spec::ImportedCuckoo(_) => {
                unreachable!("no rebuild makes such a filter")
            }
        };
        self.word("BEGIN").option(Keyword::Capacity, capacity).option(Keyword::ErrorRate, error);
        if let Spec::Range(spec) = spec {
            self.range(spec.bounds);
        }
        self.option(Keyword::Token, terms.token).option(Keyword::At, terms.began_at);
        self.option(Keyword::Lease, u64::from(terms.worker_timeout_seconds)).native(seed, sizing)
    }

    fn add(&mut self, add: &'a Add) -> &mut Self {
        let refused = (!add.refused.is_empty()).then_some(Word::Bytes(&add.refused));
        self.option_if(Keyword::At, add.at).option_if(Keyword::Refused, refused);
        self.flag_if(Keyword::LeastSize, add.took_least_size).option_if(Keyword::Lead, add.lead);
        match add.packed {
            None => self.word(Keyword::Items.name()),
            Some(Packed::Fixed(_, width)) => self.word("WIDTH").word(width as u64),
            Some(Packed::Lines(_, Cleaning::Raw)) => self.word("LINES").word("RAW"),
            Some(Packed::Lines(_, Cleaning::Trim)) => self.word("LINES").word("TRIM"),
        }
        .word(Word::Args(add.args))
    }
}

#[inline(never)]
fn write(server: Server, family: Family, key: Option<&Arg>, step: &Step) {
    let named = |for_bloom, for_cuckoo| Name(family.pick(for_bloom, for_cuckoo)).get();
    let rebuild = || rebuild_command(family);
    let mut line = Line(Vec::with_capacity(24));
    line.0.extend(key.map(Word::from));
    let (command, line) = match *step {
        Step::Verbatim => return server.replicate_verbatim(),
        Step::Created(creation) => (named(c"IBF.RESERVE", c"ICF.RESERVE"), line.reserve(creation)),
        Step::Added(ref add) => {
            let command = match (add.packed, add.on_repeat) {
                (Some(_), _) => named(c"IBF.BULKADD", c"ICF.BULKADD"),
                (None, OnRepeat::AddCopy) => named(c"IBF.INSERT", c"ICF.INSERT"),
                (None, OnRepeat::Skip) => Name(c"ICF.INSERTNX").get(),
            };
            (command, line.add(add))
        }
        Step::MovedDeadline(deadline) => (c"PEXPIREAT", line.word(deadline)),
        Step::DeletedWithoutCompaction(item) => {
            (Name(c"ICF.DEL").get(), line.word(item).word("NOCOMPACT"))
        }
        Step::Began(next) => (rebuild(), line.begin(next)),
        Step::Committed { token, at } => (
            rebuild(),
            line.word("COMMIT").word(token).flag_if(Keyword::Force, true).option(Keyword::At, at),
        ),
        Step::Aborted => (rebuild(), line.word("ABORT")),
    };
    server.replicate(command, &line.0);
}

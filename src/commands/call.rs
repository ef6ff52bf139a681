//! One invocation of a command: from the server to the handler, to its key, and back.

use std::ops::Deref;

use super::command::Command;
use super::{Error, Result, forecast};
use crate::filter::{Context, Family};
use crate::host::{Arg, Keys, ReadKey, Reply, Server, WriteKey};
use crate::memory::Limits;
use crate::node::{Sender, metrics, names, settings};
use crate::replay::{self, Change};
use crate::value::Entry;

/// Parses, acts, replies, and returns what it changed.
pub type Handler = for<'a> fn(&mut Call<'a>) -> Result<Change<'a>>;

/// What a handler works with.
pub struct Call<'a> {
    pub command: &'static Command,
    pub family: Family,
    /// The first argument. For the one command without a key, its name.
    pub key: &'a Arg,
    /// The arguments after that.
    pub args: &'a [Arg],
    pub reply: Reply<'a>,
    pub server: Server<'a>,
    pub sender: &'a Sender<'a>,
    pub limits: Limits<'a>,
    keys: Keys<'a>,
}

/// Runs a command, and makes what it changed known: to replicas and the AOF, then to `WATCH`, client
/// caches and subscribers. It is inlined into each command's entry point.
#[inline(always)]
pub fn run<'a>(
    command: &'static Command,
    handler: Handler,
    server: Server<'a>,
    keys: Keys<'a>,
    argv: &'a [Arg],
) {
    let (family, reply, access) = (command.family, server.reply(), command.access);
    let Some((key, args)) = command.split_arguments(argv) else {
        return reply.error(&Error::ARITY.text(command.name.get(), family));
    };
    if command.takes_items
        && let [item] = args
    {
        forecast::prefetch(item);
    }
    let sender = &Sender::new(server);
    let limits = Limits::new(sender, access.is_refused_when_out_of_memory());
    let mut call = Call { command, family, key, args, reply, server, sender, limits, keys };
    match handler(&mut call) {
        Err(error) => call.fail(error),
        Ok(change) if access.writes() => {
            let key = command.has_key().then_some(key);
            let changed_key = key.filter(|_| !matches!(change, Change::Nothing | Change::Lease(_)));
            replay::publish(server, family, key, change);
            if let Some(key) = changed_key {
                call.keys.close_as_modified(command.name.get(), key);
            }
        }
        Ok(_nothing) => {}
    }
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn read(&self) -> Result<ReadKey<'_, Entry>> {
        let key = self.read_other(self.key)?;
        forecast::note(key.value());
        Ok(key)
    }

    #[inline(always)]
    pub fn read_other(&self, name: &Arg) -> Result<ReadKey<'_, Entry>> {
        Ok(self.keys.read(name, names::types_of(self.family))?)
    }

    /// Opens the key for `edit`, and afterwards brings the totals of memory up to date.
    #[inline(always)]
    pub fn edit_key<T>(
        &mut self,
        edit: impl FnOnce(&mut OpenKey<'_, 'a>) -> Result<T>,
    ) -> Result<T> {
        let mut handle = self.keys.write(self.key, names::types_of(self.family))?;
        forecast::note(handle.value().as_deref());
        if Limits::expiry_matters() {
            self.limits.key_expires = handle.deadline().is_some();
        }
        let mut open = OpenKey { handle, limits: &mut self.limits, may_have_shrunk: true };
        let result = edit(&mut open);
        if open.may_have_shrunk || open.limits.has_asked() {
            if let Some(entry) = open.handle.value() {
                metrics::recount(entry);
            }
            // The filter that the server makes room for must not be the key that it evicts.
            if open.limits.causes_eviction() {
                open.handle.mark_as_most_used();
            }
        }
        result
    }

    /// Replies `OK`.
    pub fn acknowledge(&self, change: Change<'a>) -> Result<Change<'a>> {
        self.reply.ok();
        Ok(change)
    }

    /// Replies with the error of a command that may have changed something all the same.
    #[cold]
    pub fn fail(&self, error: Error) {
        self.reply.error(&error.text(self.command.name.get(), self.family));
    }

    /// Writes a line about the key to the log, unless the AOF is only repeating it.
    pub fn log(&self, event: &str) {
        if !self.sender.flags().is_loading() {
            self.server.notice(&format!("{}: {event}", names::for_log(self.key)));
        }
    }
}

/// The command's key, open for writing, with the limits on its size.
pub struct OpenKey<'k, 'a> {
    pub handle: WriteKey<'k, Entry>,
    pub limits: &'k mut Limits<'a>,
    /// Adding up the key's memory takes as long as an add. Growth shows in `limits`, so a command
    /// that knows that nothing was freed clears this to skip that.
    pub may_have_shrunk: bool,
}

impl<'a> OpenKey<'_, 'a> {
    /// The entry, if the key has one that can be used.
    #[inline(always)]
    pub fn usable(&mut self) -> Result<Option<(&mut Entry, &mut Limits<'a>)>> {
        Ok(usable(self.handle.value())?.map(|entry| (entry, &mut *self.limits)))
    }

    /// The entry of a key that must have one that can be used.
    #[inline(always)]
    pub fn existing(&mut self) -> Result<(&mut Entry, &mut Limits<'a>)> {
        self.usable()?.ok_or(Error::NotFound)
    }

    /// Stores `entry` under a key that holds nothing.
    #[inline]
    pub fn create(&mut self, mut entry: Entry, deadline: Option<u64>) {
        metrics::count_in(&mut entry);
        self.handle.create(entry);
        if let Some(deadline) = deadline {
            self.handle.set_deadline(deadline);
        }
    }
}

/// The entry of a key, if it has one that can be used.
#[inline(always)]
pub fn usable<E: Deref<Target = Entry>>(entry: Option<E>) -> Result<Option<E>> {
    match entry {
        Some(entry) if entry.is_loading() => Err(Error::StillLoading),
        entry => Ok(entry),
    }
}

/// The entry of a key that must have one that can be used.
pub fn existing<E: Deref<Target = Entry>>(entry: Option<E>) -> Result<E> {
    usable(entry)?.ok_or(Error::NotFound)
}

/// The context for a filter that is not a window.
#[inline(always)]
pub fn context_without_time() -> Context {
    Context { kernel: settings::kernel(), now: 0 }
}

/// The context in which to read `entry`.
#[inline(always)]
pub fn context_for(entry: &Entry, server: Server) -> Context {
    Context {
        now: entry.filter().as_window().map_or(0, |window| window.time_at(server.now())),
        ..context_without_time()
    }
}

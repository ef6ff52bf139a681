//! One invocation of a command: from the server to the handler, to its key, and back.

use std::ops::Deref;

use super::table::{Access, Command};
use super::{Error, Result};
use crate::filter::{Context, Family};
use crate::host::{Arg, Keys, ReadKey, Reply, Server, WriteKey};
use crate::node::{Limits, forecast, metrics, names, settings};
use crate::replay::{self, Change};
use crate::value::Entry;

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
    pub limits: Limits<'a>,
    keys: Keys<'a>,
}

/// Runs a command, and makes what it changed known: to replicas and the AOF, then to `WATCH`, client
/// caches and subscribers. It is inlined into each command's entry point.
#[inline(always)]
pub fn run<'a>(command: &'static Command, server: Server<'a>, keys: Keys<'a>, argv: &'a [Arg]) {
    let (family, reply, access) = (command.family, server.reply(), command.access);
    let Some((key, args)) = command.split_arguments(argv) else {
        return reply.error(&Error::ARITY.text(command.name.get(), family));
    };
    if let ([item], true) = (args, command.takes_items) {
        forecast::prefetch(item);
    }
    let limits = Limits::new(server, access.is_refused_when_out_of_memory());
    let mut call = Call { command, family, key, args, reply, server, limits, keys };
    match (command.run)(&mut call) {
        Err(error) => call.fail(error),
        Ok(change) if access.writes() => {
            let key = (access != Access::Distrust).then_some(key);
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

    #[inline(always)]
    pub fn write(&mut self) -> Result<Writing<'_, 'a>> {
        let mut key = self.keys.write(self.key, names::types_of(self.family))?;
        forecast::note(key.value().as_deref());
        if Limits::expiry_matters() {
            self.limits.key_expires = key.deadline().is_some();
        }
        Ok(Writing { key, limits: &mut self.limits, resizes_only_by_asking: false })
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
        if !self.server.flags().is_loading() {
            self.server.notice(&format!("{}: {event}", names::for_log(self.key)));
        }
    }
}

/// The command's key, open for writing, with the limits on its size.
pub struct Writing<'k, 'a> {
    pub key: WriteKey<'k, Entry>,
    pub limits: &'k mut Limits<'a>,
    /// Set by adds and deletes, which are quick enough that adding up the key's memory would show. It
    /// is then only done if the filter has asked for more.
    pub resizes_only_by_asking: bool,
}

impl<'a> Writing<'_, 'a> {
    /// The entry, if the key has one that can be used.
    #[inline(always)]
    pub fn usable(&mut self) -> Result<Option<(&mut Entry, &mut Limits<'a>)>> {
        Ok(usable(self.key.value())?.map(|entry| (entry, &mut *self.limits)))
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
        self.key.create(entry);
        deadline.into_iter().for_each(|deadline| self.key.set_deadline(deadline));
    }
}

impl Drop for Writing<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.limits.has_asked() || !self.resizes_only_by_asking {
            self.key.value().into_iter().for_each(metrics::recount);
            if self.limits.causes_eviction() {
                self.key.mark_as_most_used();
            }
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
pub fn timeless() -> Context {
    Context { kernel: settings::kernel(), now: 0 }
}

/// The context in which to read `entry`.
#[inline(always)]
pub fn context_for(entry: &Entry, server: Server) -> Context {
    Context {
        now: entry.filter().as_window().map_or(0, |window| window.time_at(server.now())),
        ..timeless()
    }
}

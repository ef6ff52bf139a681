//! A head start for commands with one item.
//!
//! Such a command spends a third of its time waiting for memory, with no other item to work on
//! meanwhile. But where commands keep going to one large filter, the item's cache lines in that
//! filter can load while the server is still looking up the key. A wrong guess changes no answer.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use crate::filter::{Forecast, Layout};
use crate::value::Entry;

/// After this many commands in a row, the next is taken to go to the same filter.
const STREAK: u32 = 3;
/// The filter grows meanwhile, so its forecast is made anew this often.
const RENEWAL: u32 = 1024;
/// Hashing a longer item twice would cost more than the wait that it saves.
const MOST_ITEM_BYTES: usize = 256;

struct Recent {
    /// Only compared, since the entry may have been freed.
    address: Cell<usize>,
    repeats: Cell<u32>,
    /// Not freed at exit, when the server may be past handling it.
    forecast: RefCell<ManuallyDrop<Option<Forecast>>>,
}

thread_local! {
    static RECENT: Recent = const {
        Recent { address: Cell::new(0), repeats: Cell::new(0), forecast: RefCell::new(ManuallyDrop::new(None)) }
    };
}

/// Notes the entry that a command has opened, if it found one.
#[inline(always)]
pub fn note(entry: Option<&Entry>) {
    RECENT.with(|recent| {
        let address = entry.map_or(0, |entry| std::ptr::from_ref(entry).addr());
        let is_repeat = recent.address.replace(address) == address && address != 0;
        let repeats = if is_repeat { recent.repeats.get().wrapping_add(1) } else { 0 };
        recent.repeats.set(repeats);
        if repeats % RENEWAL == STREAK {
            renew(recent, entry);
        }
    });
}

#[cold]
fn renew(recent: &Recent, entry: Option<&Entry>) {
    let entry = entry.filter(|entry| !entry.is_loading());
    **recent.forecast.borrow_mut() = entry.and_then(|entry| entry.filter().forecast());
}

/// Starts loading what the next command is likely to read for `item`.
#[inline(always)]
pub fn prefetch(item: &impl AsRef<[u8]>) {
    RECENT.with(|recent| {
        if recent.repeats.get() >= STREAK
            && let Some(forecast) = &**recent.forecast.borrow()
            && let item = item.as_ref()
            && item.len() <= MOST_ITEM_BYTES
        {
            forecast(item);
        }
    });
}

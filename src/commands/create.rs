//! Creating filters: `RESERVE`, and what every command that creates a key shares.

use super::call::{Call, OpenKey};
use super::{Error, Result};
use crate::filter::{Family, Filter, Spec};
use crate::memory::Limits;
use crate::node::Sender;
use crate::node::settings::MAX_SIZE;
use crate::replay::{self, Change, Creation, Dialect, Step};
use crate::syntax::{Form, Options};
use crate::value::Entry;

/// `BF.RESERVE` and `CF.RESERVE`.
pub fn reserve<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let Call { family, sender, key, args, .. } = *call;
    let (options, _) = replay::parse(Form::Reserve(family), key, args, || sender.is_replayed())?;
    let creation = call.edit_key(|key| match key.handle.value() {
        Some(_) => Err(Error::Exists),
        None => create(key, family, &options, sender),
    })?;
    call.acknowledge(Change::restated(|| [Step::Created(creation)]))
}

/// Gives a key that holds nothing the filter that `options` ask for.
#[inline(never)]
pub fn create(
    key: &mut OpenKey,
    family: Family,
    options: &Options,
    sender: &Sender,
) -> Result<Creation> {
    let (creation, entry) = build(family, options, sender, key.limits)?;
    key.create(entry, creation.deadline);
    Ok(creation)
}

/// The filter that `options` ask for, not yet under a key.
#[inline]
pub fn build(
    family: Family,
    options: &Options,
    sender: &Sender,
    limits: &mut Limits,
) -> Result<(Creation, Entry)> {
    let dialect = Dialect::of(options, sender.is_replayed());
    let creation = Creation::new(family, options, dialect, || sender.server.now());
    if let (Some(items), Dialect::Client) = (options.scale_target, dialect) {
        check_scales_to(creation.spec, items)?;
    }
    limits.key_expires = creation.deadline.is_some();
    Ok((creation, Entry::new(Filter::new(creation.spec, limits).map_err(Error::Create)?)))
}

/// `VALIDATESCALETO`. With a range, it counts the other items, as `CAPACITY` does.
fn check_scales_to(spec: Spec, items: u64) -> Result {
    let bytes = match spec {
        Spec::Bloom(spec) => spec.bytes_when_grown_to(items),
        Spec::Range(spec) => spec.bytes_when_grown_to(items),
        Spec::Window(_)
        | Spec::Cuckoo(_)
        | Spec::Paged(_)
        | Spec::ImportedBloom(_)
        | Spec::ImportedCuckoo(_) => return Ok(()),
    };
    let limit = MAX_SIZE.get();
    bytes.is_some_and(|bytes| bytes <= limit).ok_or(Error::CannotScaleTo { items, limit })
}

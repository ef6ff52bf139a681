//! RedisBloom's stream and AOF, which hold its clients' commands as they came.
//!
//! It accepts much that we refuse from clients. Refusing it here would lose items, and reading
//! it differently would give another filter than the primary has.

use crate::filter::{Compaction, CuckooSpec, Family, Spec};
use crate::syntax::specs::{bloom_spec, cuckoo_spec};
use crate::syntax::{Form, Keyword, Options, is_word};

/// Whether a command that we read as `options` may be RedisBloom's, and mean something else. It
/// ignores unknown words in `RESERVE`, where ours always have these two, and refuses them in `INSERT`.
pub fn could_have_written(form: Form, options: &Options) -> bool {
    let names_shape = options.sizing.is_some() || options.expansion.is_some();
    match form {
        Form::Reserve(_) => options.seed.is_none() || !names_shape,
        Form::Insert(_) => {
            options.seed.is_none() && options.at.is_none() && options.refused.is_none()
        }
        Form::BulkAdd(_) | Form::Begin(_) | Form::Commit(_) | Form::Fresh(_) => false,
    }
}

/// The filter that RedisBloom creates, if its settings are the same as ours.
pub fn spec(family: Family, options: &Options) -> Spec {
    match family {
        Family::Bloom => Spec::ImportedBloom(bloom_spec(options)),
        Family::Cuckoo => Spec::ImportedCuckoo(cuckoo_spec(options, CuckooSpec::REDISBLOOM)),
    }
}

/// A replayed `CF.DEL` compacts as RedisBloom's did, however long that takes. Where ours has left
/// that out, the stream says so.
#[inline]
pub fn compaction_for_del(says_no_compact: bool, is_replayed: impl FnOnce() -> bool) -> Compaction {
    if !says_no_compact && is_replayed() { Compaction::Always } else { Compaction::OnlyQuick }
}

/// The options and items, if RedisBloom would accept the command.
pub fn parse<'a, A: AsRef<[u8]>>(
    form: Form,
    key: &'a A,
    args: &'a [A],
) -> Option<(Options<'a>, &'a [A])> {
    let mut options = Options::NONE;
    if let Form::Insert(family) = form {
        let mut words = args.iter();
        loop {
            match by_first_letters(family, words.next()?.as_ref())? {
                Keyword::Items => return (words.len() > 0).then_some((options, words.as_slice())),
                keyword => options.take(form, keyword, &mut words).ok()?,
            }
        }
    }

    // RESERVE looks for each option once, from the key on, and ignores all other words.
    options.take_positional(form, &mut args.iter()).ok()?;
    let keywords: &[_] = match form.family() {
        Family::Bloom => &[Keyword::Expansion, Keyword::NonScaling],
        Family::Cuckoo => &[Keyword::Expansion, Keyword::BucketSize, Keyword::MaxIterations],
    };
    for &keyword in keywords {
        let mut words = std::iter::once(key).chain(args);
        if words.any(|word| is_word(word, keyword.name())) {
            options.take(form, keyword, &mut words).ok()?;
        }
    }
    Some((options, &[]))
}

fn by_first_letters(family: Family, word: &[u8]) -> Option<Keyword> {
    let letter = |index: usize| word.get(index).map(u8::to_ascii_uppercase);
    Some(match (letter(0)?, family) {
        (b'I', _) => Keyword::Items,
        (b'C', _) => Keyword::Capacity,
        (b'E', Family::Bloom) if letter(1) == Some(b'R') => Keyword::ErrorRate,
        (b'E', Family::Bloom) => Keyword::Expansion,
        (b'N', Family::Bloom) if letter(2) != Some(b'C') => Keyword::NonScaling,
        (b'N', _) => Keyword::NoCreate,
        _ => return None,
    })
}

//! Options as RedisBloom reads them, for commands that come from its AOF or replication stream.
//!
//! It accepts much that we refuse from clients. Refusing it here would lose items, and reading
//! it differently would give another filter than the primary has.

use super::is_word;
use super::options::{Form, Keyword, Options};
use crate::filter::Family;

/// The options and items, if RedisBloom would accept the command.
pub fn parse<'a, A: AsRef<[u8]>>(form: Form, key: &A, args: &'a [A]) -> Option<(Options, &'a [A])> {
    let mut options = Options::default();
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

//! valkey-bloom's stream. It creates each filter by an `INSERT` with every setting, and passes adds
//! on as they came. Our filter has other false positives than its, so it is only as large.

use crate::filter::{BloomSpec, Expansion, Family, MAX_EXPANSION};
use crate::syntax::{self, Form, Options, is_word, number};

/// Reads a creation whose expansion is above our limit, as if it were at that.
pub fn parse<A: AsRef<[u8]>>(form: Form, args: &[A]) -> Option<(Options<'_>, &[A])> {
    let at = args
        .iter()
        .position(|word| is_word(word, "EXPANSION"))
        .filter(|_| form == Form::Insert(Family::Bloom))?;
    number::<u32>(args.get(at + 1)?)?;
    let (options, _) = syntax::parse(form, &args[..at]).ok().filter(|(it, _)| it.has_raw_seed)?;
    let items = args.get(at + 3..).unwrap_or_default();
    Some((Options { expansion: Some(Expansion::Factor(MAX_EXPANSION)), ..options }, items))
}

/// A filter that cannot grow might fill up a few items before the primary's does, and lose those.
pub fn able_to_follow<'a>(options: &Options<'a>) -> Options<'a> {
    let expansion = options.expansion.or(Some(Expansion::Factor(BloomSpec::DEFAULT.expansion)));
    Options { non_scaling: false, expansion, ..*options }
}

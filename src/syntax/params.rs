//! The arguments of each command, as `COMMAND DOCS` shows them. Arities follow from these.

use std::ffi::CStr;

use super::{Keyword, keywords};
use crate::host::Param;
use crate::host::Value::{self, *};

pub(super) const fn plain(name: &'static CStr, value: Value) -> Param {
    Param { name, token: None, value, is_optional: false, repeats: false }
}

pub(super) const fn keyword(token: &'static CStr, name: &'static CStr, value: Value) -> Param {
    Param { token: Some(token), ..plain(name, value) }
}

pub(super) const fn word(token: &'static CStr) -> Param {
    keyword(token, token, Nothing)
}

const fn optional(param: Param) -> Param {
    Param { is_optional: true, ..param }
}

const fn repeated(param: Param) -> Param {
    Param { repeats: true, ..param }
}

const fn each_optional<const N: usize>(keywords: [Keyword; N]) -> [Param; N] {
    let (mut params, mut index) = ([KEY; N], 0);
    while index < N {
        params[index] = optional(keywords[index].param());
        index += 1;
    }
    params
}

macro_rules! options {
    ($list:ident) => {
        optional(plain(c"options", Spliced(&const { each_optional(keywords::$list) })))
    };
}

const KEY: Param = plain(c"key", Key(0));
const ITEM: Param = plain(c"item", Text);
const TOKEN: Param = plain(c"token", Text);
const CURSOR: Param = plain(c"cursor", Integer);
const CAPACITY: Param = plain(c"capacity", Integer);
const SINCE: Param = plain(c"since", Integer);
const UNTIL: Param = plain(c"until", Integer);
const DATA: Param = plain(c"data", Text);
const ITEM_LIST: Param = repeated(Keyword::Items.param());
const CLEANING: Param = optional(plain(c"cleaning", OneOf(&[word(c"TRIM"), word(c"RAW")])));
const FORMAT: Param = plain(
    c"format",
    OneOf(&[
        plain(c"lines", All(&[word(c"LINES"), CLEANING])),
        keyword(c"WIDTH", c"bytes", Integer),
    ]),
);

pub const ONLY_KEY: &[Param] = &[KEY];
pub const ONE_ITEM: &[Param] = &[KEY, ITEM];
pub const ITEMS: &[Param] = &[KEY, repeated(ITEM)];
pub const SCANDUMP: &[Param] = &[KEY, CURSOR];
pub const LOADCHUNK: &[Param] = &[KEY, CURSOR, DATA];
pub const BULK: &[Param] = &[KEY, FORMAT, DATA];
pub const BF_BULKADD: &[Param] = &[KEY, options!(BF_BULKADD), FORMAT, DATA];
pub const BF_MERGE: &[Param] = &[KEY, repeated(plain(c"source", Key(1)))];
pub const BF_RESERVE: &[Param] = &[KEY, plain(c"error_rate", Rate), CAPACITY, options!(BF_RESERVE)];
pub const CF_RESERVE: &[Param] = &[KEY, CAPACITY, options!(CF_RESERVE)];
pub const BF_INSERT: &[Param] = &[KEY, options!(BF_INSERT), optional(ITEM_LIST)];
pub const CF_INSERT: &[Param] = &[KEY, options!(CF_INSERT), ITEM_LIST];
pub const CF_DEL: &[Param] = &[KEY, ITEM, optional(word(c"NOCOMPACT"))];
pub const BF_DISTRUST: &[Param] = &[optional(plain(c"reason", Text))];
pub const BF_INFO: &[Param] = &[
    KEY,
    optional(plain(
        c"field",
        OneOf(&[
            word(c"CAPACITY"),
            word(c"SIZE"),
            word(c"FILTERS"),
            word(c"ITEMS"),
            word(c"EXPANSION"),
            word(c"ERROR"),
        ]),
    )),
];
pub const REBUILD: &[Param] = &[
    KEY,
    plain(
        c"action",
        OneOf(&[
            plain(c"begin", All(&[word(c"BEGIN"), options!(BEGIN)])),
            plain(c"add", All(&[word(c"ADD"), TOKEN, repeated(ITEM)])),
            plain(c"bulkadd", All(&[word(c"BULKADD"), TOKEN, FORMAT, DATA])),
            plain(c"commit", All(&[word(c"COMMIT"), TOKEN, options!(COMMIT)])),
            plain(c"fresh", All(&[word(c"FRESH"), SINCE, UNTIL, options!(FRESH)])),
            plain(c"abort", All(&[word(c"ABORT"), optional(TOKEN)])),
            word(c"DISTRUST"),
        ]),
    ),
];

/// Whether the argument after the key is an item.
pub const fn takes_items(params: &[Param]) -> bool {
    matches!(params, [_, second, ..] if second.token.is_none() && matches!(second.name.to_bytes(), b"item"))
}

/// The fewest words that `params` take, and the most if that is known.
pub const fn word_counts(params: &[Param]) -> (usize, Option<usize>) {
    let Some((param, rest)) = params.split_first() else { return (0, Some(0)) };
    let (least, most) = word_counts(rest);
    let own = param.token.is_some() as usize + !matches!(param.value, Nothing) as usize;
    let most = match most {
        Some(most) if !param.repeats && !is_uneven(param.value) => Some(most + own),
        _ => None,
    };
    (least + if param.is_optional { 0 } else { own }, most)
}

/// Whether `value` can take more than one word. Its parser then does the counting.
const fn is_uneven(value: Value) -> bool {
    match value {
        OneOf([first, rest @ ..]) => !matches!(first.value, Nothing) || is_uneven(OneOf(rest)),
        All(_) | Spliced(_) => true,
        OneOf([]) | Key(_) | Text | Integer | Rate | Nothing => false,
    }
}

//! The arguments of each command, as `COMMAND DOCS` shows them. Arities follow from these.

use std::ffi::CStr;

#[derive(Clone, Copy)]
pub struct Param {
    pub name: &'static CStr,
    /// The keyword before the value.
    pub token: Option<&'static CStr>,
    pub value: Value,
    pub is_optional: bool,
    pub repeats: bool,
}

#[derive(Clone, Copy)]
pub enum Value {
    /// With the index of its key specification.
    Key(i32),
    Text,
    Integer,
    Rate,
    /// The keyword stands alone.
    Nothing,
    OneOf(&'static [Param]),
    All(&'static [Param]),
}

use Value::*;

impl Param {
    pub const KEY: Self = plain(c"key", Key(0));

    const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    const fn repeated(self) -> Self {
        Self { repeats: true, ..self }
    }
}

const fn plain(name: &'static CStr, value: Value) -> Param {
    Param { name, token: None, value, is_optional: false, repeats: false }
}

const fn keyword(token: &'static CStr, name: &'static CStr, value: Value) -> Param {
    Param { token: Some(token), ..plain(name, value) }
}

const fn option(token: &'static CStr, name: &'static CStr, value: Value) -> Param {
    keyword(token, name, value).optional()
}

const fn word(token: &'static CStr) -> Param {
    keyword(token, token, Nothing)
}

const ITEM: Param = plain(c"item", Text);
const TOKEN: Param = plain(c"token", Text);
const CURSOR: Param = plain(c"cursor", Integer);
const DATA: Param = plain(c"data", Text);
const CAPACITY: Param = option(c"CAPACITY", c"capacity", Integer);
const ERROR: Param = option(c"ERROR", c"error_rate", Rate);
const EXPANSION: Param = option(c"EXPANSION", c"expansion", Integer);
const NONSCALING: Param = word(c"NONSCALING").optional();
const NOCREATE: Param = word(c"NOCREATE").optional();
const SEED: Param = option(c"SEED", c"seed", Integer);
const WINDOW: Param = option(c"WINDOW", c"seconds", Integer);
const AT: Param = option(c"AT", c"unix-time-milliseconds", Integer);
const REFUSED: Param = option(c"REFUSED", c"bitmap", Text);
const EXPIRY: Param = plain(
    c"expiry",
    OneOf(&[
        keyword(c"EX", c"seconds", Integer),
        keyword(c"PXAT", c"unix-time-milliseconds", Integer),
    ]),
)
.optional();
const ITEM_LIST: Param = keyword(c"ITEMS", c"item", Text).repeated();
const FORMAT: Param =
    plain(c"format", OneOf(&[word(c"LINES"), keyword(c"WIDTH", c"bytes", Integer)]));

pub const NONE: &[Param] = &[];
pub const ONE_ITEM: &[Param] = &[ITEM];
pub const ITEMS: &[Param] = &[ITEM.repeated()];
pub const SCANDUMP: &[Param] = &[CURSOR];
pub const LOADCHUNK: &[Param] = &[CURSOR, DATA];
pub const BULK: &[Param] = &[FORMAT, DATA];
pub const BF_BULKADD: &[Param] = &[AT, REFUSED, FORMAT, DATA];
pub const CF_BULKADD: &[Param] = &[REFUSED, FORMAT, DATA];
pub const BF_MERGE: &[Param] = &[plain(c"source", Key(1)).repeated()];
pub const BF_RESERVE: &[Param] = &[
    plain(c"error_rate", Rate),
    plain(c"capacity", Integer),
    EXPANSION,
    NONSCALING,
    SEED,
    WINDOW,
    EXPIRY,
];
pub const BF_INSERT: &[Param] = &[
    CAPACITY, ERROR, EXPANSION, NOCREATE, NONSCALING, SEED, WINDOW, EXPIRY, AT, REFUSED, ITEM_LIST,
];
pub const BF_INFO: &[Param] = &[plain(
    c"field",
    OneOf(&[
        word(c"CAPACITY"),
        word(c"SIZE"),
        word(c"FILTERS"),
        word(c"ITEMS"),
        word(c"EXPANSION"),
        word(c"ERROR"),
    ]),
)
.optional()];
pub const CF_RESERVE: &[Param] = &[
    plain(c"capacity", Integer),
    option(c"BUCKETSIZE", c"slots", Integer),
    option(c"MAXITERATIONS", c"iterations", Integer),
    option(c"EXPANSION", c"expansion", OneOf(&[plain(c"factor", Integer), word(c"AUTO")])),
    ERROR,
    SEED,
    EXPIRY,
];
pub const CF_INSERT: &[Param] = &[CAPACITY, NOCREATE, ERROR, SEED, EXPIRY, REFUSED, ITEM_LIST];
pub const REBUILD: &[Param] = &[plain(
    c"action",
    OneOf(&[
        plain(
            c"begin",
            All(&[word(c"BEGIN"), CAPACITY, ERROR, SEED, option(c"TOKEN", c"token", Text)]),
        ),
        plain(c"add", All(&[word(c"ADD"), TOKEN, ITEM.repeated()])),
        keyword(c"COMMIT", c"token", Text),
        word(c"ABORT"),
        word(c"DISTRUST"),
    ]),
)];

/// The fewest words that `params` take, and the most if that is known.
pub const fn word_counts(params: &[Param]) -> (usize, Option<usize>) {
    let Some((param, rest)) = params.split_first() else { return (0, Some(0)) };
    let (least, most) = word_counts(rest);
    let own = param.token.is_some() as usize + !matches!(param.value, Nothing) as usize;
    // Options may be given twice, and choices differ in length, so their parsers do the counting.
    let is_open =
        param.repeats || (param.is_optional && param.token.is_some()) || is_uneven(param.value);
    let most = match most {
        Some(most) if !is_open => Some(most + own),
        _ => None,
    };
    (least + if param.is_optional { 0 } else { own }, most)
}

/// Whether `value` is a choice that can take more than one word.
const fn is_uneven(value: Value) -> bool {
    match value {
        OneOf([first, rest @ ..]) => !matches!(first.value, Nothing) || is_uneven(OneOf(rest)),
        _ => false,
    }
}

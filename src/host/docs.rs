//! Commands as `COMMAND DOCS` and key specifications describe them.

use std::ffi::{CStr, c_int};
use std::ptr::{null, null_mut};

use redis_module::raw::{self, RedisModuleCommandArg, RedisModuleCommandKeySpec};

use super::{Command, KeyUse, OK};

/// One argument, or a group of them.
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
    /// These arguments, as if they stood in place of this one.
    Spliced(&'static [Param]),
}

/// # Safety
///
/// `registered` is the server's handle for `command`, and the module is still loading.
pub(super) unsafe fn describe(
    registered: *mut raw::RedisModuleCommand,
    command: &Command,
) -> c_int {
    let read = raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS;
    // As for SADD: a reply that tells whether something was new needs no right to read.
    let write = raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_UPDATE;
    let mut key_specs = match command.keys {
        KeyUse::None => vec![],
        KeyUse::ReadsFirst => vec![key_spec(1, 0, read)],
        KeyUse::WritesFirst => vec![key_spec(1, 0, write)],
        KeyUse::WritesFirstAndReadsRest => vec![key_spec(1, 0, write), key_spec(2, -1, read)],
    };
    key_specs.push(terminator());

    let mut lists = Vec::new();
    let version = raw::RedisModuleCommandInfoVersion {
        version: 1,
        sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
        sizeof_keyspec: size_of::<RedisModuleCommandKeySpec>(),
        sizeof_arg: size_of::<RedisModuleCommandArg>(),
    };
    let info = raw::RedisModuleCommandInfo {
        version: &version,
        summary: command.summary.as_ptr(),
        complexity: command.complexity.as_ptr(),
        since: command.since.as_ptr(),
        history: null_mut(),
        tips: command.tips.map_or(null(), CStr::as_ptr),
        arity: command.arity,
        key_specs: key_specs.as_mut_ptr(),
        args: arguments(command.params, &mut lists),
    };
    // SAFETY: the caller's promise. The server copies `info` and all that it points to, which
    // lives until this function returns.
    unsafe { raw::RedisModule_SetCommandInfo.map_or(OK, |set| set(registered, &info)) }
}

/// The C structs here, all zeroes, end a list or leave every option unset.
trait Terminated {}
impl Terminated for RedisModuleCommandArg {}
impl Terminated for RedisModuleCommandKeySpec {}

fn terminator<T: Terminated>() -> T {
    // SAFETY: both structs hold only integers and raw pointers.
    unsafe { std::mem::zeroed() }
}

fn key_spec(position: c_int, last: c_int, flags: u32) -> RedisModuleCommandKeySpec {
    let mut spec = RedisModuleCommandKeySpec {
        flags: flags.into(),
        begin_search_type: raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX,
        find_keys_type: raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE,
        ..terminator()
    };
    spec.bs.index.pos = position;
    spec.fk.range.lastkey = last;
    spec.fk.range.keystep = 1;
    spec
}

/// A terminated list of `params`, kept alive in `lists`.
fn arguments(
    params: &[Param],
    lists: &mut Vec<Vec<RedisModuleCommandArg>>,
) -> *mut RedisModuleCommandArg {
    let mut list: Vec<_> = params
        .iter()
        .flat_map(|param| match &param.value {
            Value::Spliced(params) => params,
            _ => std::slice::from_ref(param),
        })
        .map(|param| argument(param, lists))
        .collect();
    list.push(terminator());
    let start = list.as_mut_ptr();
    lists.push(list);
    start
}

fn argument(param: &Param, lists: &mut Vec<Vec<RedisModuleCommandArg>>) -> RedisModuleCommandArg {
    let (type_, children) = match param.value {
        Value::Key(_) => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY, None),
        Value::Text => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING, None),
        Value::Integer => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER, None),
        Value::Rate => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_DOUBLE, None),
        Value::Nothing => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN, None),
        Value::OneOf(children) => {
            (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF, Some(children))
        }
        Value::All(children) | Value::Spliced(children) => {
            (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK, Some(children))
        }
    };
    let flag = |is_set, flag: u32| if is_set { flag as c_int } else { 0 };
    RedisModuleCommandArg {
        name: param.name.as_ptr(),
        type_,
        key_spec_index: if let Value::Key(spec) = param.value { spec } else { -1 },
        token: param.token.map_or(null(), CStr::as_ptr),
        flags: flag(param.is_optional, raw::REDISMODULE_CMD_ARG_OPTIONAL)
            | flag(param.repeats, raw::REDISMODULE_CMD_ARG_MULTIPLE),
        subargs: children.map_or(null_mut(), |children| arguments(children, lists)),
        ..terminator()
    }
}

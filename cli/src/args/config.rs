//! The keeper's TOML file. Its fields become flags, so that both have the same names, defaults and rules.

use std::any::TypeId;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::error::{ContextKind, ContextValue};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::endpoint::EndpointArgs;
use super::guard::{KeptArgs, ServiceArgs};
use super::{usage, values};
use crate::report::printable::Escaped;
use crate::spec::KeptSpec;

pub struct Config {
    /// Those of the whole process that the command line lacks.
    pub process_flags: Vec<OsString>,
    pub guards: Vec<KeptSpec>,
}

/// A field of the file, as the words of its flag.
struct Field<'a> {
    flag: &'a Arg,
    words: Vec<OsString>,
    /// In bytes from the start of the file.
    offset: usize,
}

struct File<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Config {
    /// `given` is the command line of `keep`.
    pub fn read(path: &Path, given: &ArgMatches) -> Result<Self> {
        let text = values::text_of(path)?;
        let file = File { path, text: &text };
        let top = DeTable::parse(&text).map_err(|error| {
            file.mistake(error.span().unwrap_or_default().start, error.message())
        })?;
        let bare = || Command::new("keep").no_binary_name(true).disable_help_flag(true);
        let mut process = ServiceArgs::augment_args(EndpointArgs::augment_args(bare()));
        let mut guard = KeptArgs::augment_args(bare());
        process.build();
        guard.build();

        let is_given = |flag: &Arg| {
            given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        if let Some(flag) = guard.get_arguments().find(|flag| is_given(flag)) {
            return Err(usage(format_args!(
                "with --config, `{}` belongs in the file",
                name_of(flag)
            )));
        }
        let (mut settings, mut shared, mut tables) = (Vec::new(), Vec::new(), &[][..]);
        for (name, value) in top.get_ref() {
            match (name.get_ref().as_ref(), value.get_ref()) {
                ("guard", DeValue::Array(array)) => tables = array,
                ("guard", _) => {
                    return Err(file.mistake(name.span().start, "each guard starts with [[guard]]"));
                }
                (word, _) if find(&process, word).is_some() => {
                    settings.push(file.field(&process, name, value)?)
                }
                _ => shared.push(file.field(&guard, name, value)?),
            }
        }
        file.parse(&process, settings.iter().collect(), 0)?;
        settings.retain(|field| !is_given(field.flag));

        let mut guards = Vec::new();
        let mut lines_of_keys = HashMap::new();
        for table in tables {
            let offset = table.span().start;
            let spec = file.guard(&guard, &process, table, &shared)?;
            for key in &spec.guard.set.keys {
                if let Some(line) = lines_of_keys.insert(key.clone(), file.line(offset)) {
                    return Err(file.mistake(
                        offset,
                        format_args!("the guard of line {line} has the key {} too", Escaped(key)),
                    ));
                }
            }
            guards.push(spec);
        }
        if guards.is_empty() {
            return Err(file.mistake(0, "there is no [[guard]]"));
        }
        Ok(Self {
            process_flags: settings.into_iter().flat_map(|field| field.words).collect(),
            guards,
        })
    }
}

impl File<'_> {
    fn guard(
        &self,
        command: &Command,
        process: &Command,
        table: &Spanned<DeValue>,
        shared: &[Field],
    ) -> Result<KeptSpec> {
        let offset = table.span().start;
        let DeValue::Table(table) = table.get_ref() else {
            return Err(self.mistake(offset, "each guard starts with [[guard]]"));
        };
        let mut own = Vec::new();
        for (name, value) in table {
            if find(process, name.get_ref()).is_some() {
                return Err(self.mistake(
                    name.span().start,
                    format_args!("`{name}` is for all guards, and belongs above the first"),
                ));
            }
            own.push(self.field(command, name, value)?);
        }
        if !own.iter().any(|field| field.flag.get_id() == "key") {
            return Err(self.mistake(offset, "this guard has no `key`"));
        }
        // A shared `database` is not meant for a guard that has a `file`.
        let excludes = |one: &Arg, other: &Arg| {
            one == other || command.get_arg_conflicts_with(one).contains(&other)
        };
        let applies = |shared: &&Field| {
            !own.iter()
                .any(|own| excludes(own.flag, shared.flag) || excludes(shared.flag, own.flag))
        };
        let matches =
            self.parse(command, own.iter().chain(shared.iter().filter(applies)).collect(), offset)?;
        KeptArgs::from_arg_matches(&matches)?
            .spec()
            .map_err(|error| self.mistake(offset, format_args!("{error:#}")))
    }

    fn field<'a>(
        &self,
        command: &'a Command,
        name: &Spanned<impl AsRef<str>>,
        value: &Spanned<DeValue>,
    ) -> Result<Field<'a>> {
        let (offset, name) = (name.span().start, name.get_ref().as_ref());
        let flag = find(command, name)
            .ok_or_else(|| self.mistake(offset, format_args!("no option is called `{name}`")))?;
        let is_switch = !flag.get_action().takes_values();
        let values = match value.get_ref() {
            DeValue::Array(values) if matches!(flag.get_action(), ArgAction::Append) => &values[..],
            _ => std::slice::from_ref(value),
        };
        let mut words = Vec::new();
        for value in values {
            let text = match (value.get_ref(), is_switch) {
                (DeValue::Boolean(is_on), true) => {
                    words.extend(is_on.then(|| format!("--{name}").into()));
                    continue;
                }
                (_, true) => {
                    return Err(
                        self.mistake(offset, format_args!("`{name}` must be true or false"))
                    );
                }
                (DeValue::String(text), _) => text.to_string(),
                (DeValue::Integer(number), _) => number.to_string(),
                (DeValue::Float(number), _) => number.to_string(),
                _ => {
                    return Err(
                        self.mistake(offset, format_args!("`{name}` must be a string or a number"))
                    );
                }
            };
            let mut word = OsString::from(if flag.is_positional() {
                String::new()
            } else {
                format!("--{name}=")
            });
            let is_path = flag.get_value_parser().type_id() == TypeId::of::<PathBuf>();
            word.push(if is_path { self.path.with_file_name(text) } else { text.into() });
            words.push(word);
        }
        Ok(Field { flag, words, offset })
    }

    /// A mistake that is not in one field is reported at `offset`.
    fn parse(
        &self,
        command: &Command,
        mut fields: Vec<&Field>,
        offset: usize,
    ) -> Result<ArgMatches> {
        fields.sort_by_key(|field| field.flag.get_index());
        let flags = fields
            .iter()
            .filter(|field| !field.flag.is_positional())
            .flat_map(|field| &field.words);
        let positional =
            fields.iter().filter(|field| field.flag.is_positional()).flat_map(|field| &field.words);
        let separator = OsString::from("--");
        command.clone().try_get_matches_from(flags.chain([&separator]).chain(positional)).map_err(
            |error| {
                let is_at_fault = |field: &&&Field| {
                    error.get(ContextKind::InvalidArg)
                        == Some(&ContextValue::String(field.flag.to_string()))
                };
                let offset = fields.iter().find(is_at_fault).map_or(offset, |field| field.offset);
                let message = error.to_string();
                // The advice after the first paragraph is about the command line.
                self.mistake(offset, message.split("\n\n").next().unwrap_or_default())
            },
        )
    }

    fn line(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }

    fn mistake(&self, offset: usize, message: impl Display) -> anyhow::Error {
        let message = message.to_string();
        let message = message.trim_start_matches("error: ");
        usage(format_args!("{:?}, line {}: {message}", self.path, self.line(offset)))
    }
}

fn name_of(flag: &Arg) -> &str {
    flag.get_long().unwrap_or(flag.get_id().as_str())
}

fn find<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|flag| name_of(flag) == name)
}

//! The one rule from a column's text to an item, for scans and the change log alike.

use std::borrow::Cow;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::source::database::ambiguous_type;

/// The settings that decide how the accepted types are printed. `scope` is `LOCAL` or `SESSION`.
pub fn output_settings(scope: &str) -> String {
    format!("SET {scope} DateStyle = ISO; SET {scope} bytea_output = hex")
}

/// Columns of `pg_type`, for a type that is no domain.
#[derive(Deserialize)]
pub struct Type {
    pub typname: String,
    typtype: char,
    typcategory: char,
}

/// How a column's text differs from what an application would send.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Same,
    /// `char(n)` is padded with spaces, which comparisons ignore.
    Padded,
    /// `bytea` is `\x` and hexadecimal digits.
    Hexadecimal,
}

impl Form {
    pub fn of(column: &Type) -> Result<Self> {
        const BASE: char = 'b';
        const ENUM: char = 'e';
        const ARRAY: char = 'A';
        const GEOMETRY: char = 'G';
        let name = column.typname.as_str();
        let is_ambiguous = matches!(column.typcategory, ARRAY | GEOMETRY)
            || matches!(name, "bool" | "float4" | "float8" | "money" | "json" | "jsonb")
            || matches!(name, "timestamp" | "timestamptz" | "time" | "timetz" | "interval");
        match (column.typtype, name) {
            (BASE, "bpchar") => Ok(Self::Padded),
            (BASE, "bytea") => Ok(Self::Hexadecimal),
            (BASE, _) if !is_ambiguous => Ok(Self::Same),
            (ENUM, _) => Ok(Self::Same),
            _ => Err(ambiguous_type(name)),
        }
    }

    pub fn item(self, text: &[u8]) -> Result<Cow<'_, [u8]>> {
        Ok(match self {
            Self::Same => text.into(),
            Self::Padded => {
                text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |at| at + 1)].into()
            }
            Self::Hexadecimal => {
                let digits = text.strip_prefix(br"\x").context("a bytea is not in hexadecimal")?;
                hex::decode(digits)?.into()
            }
        })
    }
}

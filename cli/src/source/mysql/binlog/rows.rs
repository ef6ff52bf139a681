//! Finds one column in the rows that a statement wrote.

use std::borrow::Cow;
use std::io;

use anyhow::{Context, Result, ensure};

use super::cursor::{Cursor, malformed};
use super::inflate;
use super::value::{Field, Kind};

/// Introduces a table to the rows events of one statement.
pub struct TableMap<'a> {
    pub id: u64,
    pub schema: &'a [u8],
    pub table: &'a [u8],
    /// The columns' types and sizes, for [`RowsEvent::values`].
    pub layout: &'a [u8],
}

impl<'a> TableMap<'a> {
    pub(super) fn parse(mut body: Cursor<'a>) -> io::Result<Self> {
        let (id, _flags) = (body.integer(6)?, body.take(2)?);
        let (schema, _terminator) = (body.counted(1)?, body.byte()?);
        let (table, _terminator) = (body.counted(1)?, body.byte()?);
        let rest = body.0;
        split_layout(&mut body)?;
        Ok(Self { id, schema, table, layout: &rest[..rest.len() - body.0.len()] })
    }
}

/// Returns a type code for each column, and the sizes that some types have.
fn split_layout<'a>(layout: &mut Cursor<'a>) -> io::Result<(&'a [u8], Cursor<'a>)> {
    let column_count = layout.packed_integer()?;
    let codes = layout.take(column_count as usize)?;
    let size_bytes = layout.packed_integer()?;
    Ok((codes, Cursor(layout.take(size_bytes as usize)?)))
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Insert,
    Update,
    /// An update that may hold only the changes to a JSON value.
    PartialUpdate,
    Delete,
}

/// Where a column is in a logged row, and what it holds.
#[derive(Clone, Copy)]
pub struct Reading {
    pub index: usize,
    pub kind: Kind,
    pub if_omitted: Omitted,
}

/// What a column may have become when a minimal row image leaves it out. Even an update can have
/// set it to its default, since that is how `REPLACE` is logged.
#[derive(Clone, Copy)]
pub enum Omitted {
    NullOrUnchanged,
    /// A lenient `sql_mode` gives this to a column that has no default and cannot be NULL.
    Zero,
    Unknown,
}

#[derive(Debug, thiserror::Error)]
#[error("a row was logged without this column")]
pub struct NotLogged;

pub struct RowsEvent<'a> {
    pub table_id: u64,
    /// After it, the statement's table maps no longer hold.
    pub ends_statement: bool,
    operation: Operation,
    is_compressed: bool,
    rest: Cursor<'a>,
}

impl<'a> RowsEvent<'a> {
    /// `None` if the event is of another type.
    pub(super) fn parse(code: u8, mut body: Cursor<'a>) -> io::Result<Option<Self>> {
        let operation = match code {
            23 | 30 | 166 | 169 => Operation::Insert,
            24 | 31 | 167 | 170 => Operation::Update,
            25 | 32 | 168 | 171 => Operation::Delete,
            39 => Operation::PartialUpdate,
            _ => return Ok(None),
        };
        let (is_version_2, is_compressed) = (matches!(code, 30..=39 | 169..), code >= 166);
        let (table_id, flags) = (body.integer(6)?, body.integer(2)?);
        if is_version_2 {
            // The length of these extras counts itself.
            let length = body.integer(2)?.checked_sub(2).ok_or_else(malformed)?;
            body.take(length as usize)?;
        }
        let ends_statement = flags & 1 != 0;
        Ok(Some(Self { table_id, ends_statement, operation, is_compressed, rest: body }))
    }

    /// The column's items in the rows as they were written. NULLs are left out.
    pub fn values(&self, layout: &[u8], reading: Reading) -> Result<Vec<Vec<u8>>> {
        let Reading { index, kind, if_omitted } = reading;
        let mut values = Vec::new();
        if self.operation == Operation::Delete {
            return Ok(values);
        }
        let (codes, mut sizes) = split_layout(&mut Cursor(layout))?;
        let fields = codes.iter().map(|&code| Field::parse(code, &mut sizes));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let field = *fields.get(index).context("the logged rows have too few columns")?;

        let mut rest = self.rest;
        ensure!(rest.packed_integer()? == fields.len() as u64, malformed());
        let is_update = self.operation != Operation::Insert;
        let before = is_update.then(|| Image::parse(&fields, &mut rest)).transpose()?;
        let after = Image::parse(&fields, &mut rest)?;
        if !is_set(after.columns, index) {
            return match if_omitted {
                Omitted::NullOrUnchanged => Ok(values),
                Omitted::Zero => Ok(vec![kind.item(field, &field.zero())?]),
                Omitted::Unknown => Err(NotLogged.into()),
            };
        }

        let rows = if self.is_compressed { inflate(rest)?.into() } else { Cow::from(rest.0) };
        let mut rows = Cursor(&rows);
        while !rows.0.is_empty() {
            if let Some(before) = &before {
                before.read_row(&mut rows, index)?;
            }
            if self.operation == Operation::PartialUpdate && rows.packed_integer()? != 0 {
                let json_count = fields.iter().filter(|&&field| field == Field::Json).count();
                let _which_are_partial = rows.take(json_count.div_ceil(8))?;
            }
            if let Some(stored) = after.read_row(&mut rows, index)? {
                values.push(kind.item(field, stored)?);
            }
        }
        Ok(values)
    }
}

/// Which of the table's columns each row holds.
struct Image<'a> {
    fields: &'a [Field],
    columns: &'a [u8],
    column_count: usize,
}

impl<'a> Image<'a> {
    fn parse(fields: &'a [Field], event: &mut Cursor<'a>) -> io::Result<Self> {
        let columns = event.take(fields.len().div_ceil(8))?;
        let column_count = (0..fields.len()).filter(|&index| is_set(columns, index)).count();
        Ok(Self { fields, columns, column_count })
    }

    /// Passes one row, and returns its stored value in the wanted column.
    fn read_row<'r>(&self, rows: &mut Cursor<'r>, wanted: usize) -> io::Result<Option<&'r [u8]>> {
        let nulls = rows.take(self.column_count.div_ceil(8))?;
        let present = (0..self.fields.len()).filter(|&index| is_set(self.columns, index));
        let mut found = None;
        for (place, index) in present.enumerate() {
            if !is_set(nulls, place) {
                let stored = self.fields[index].read(rows)?;
                if index == wanted {
                    found = Some(stored);
                }
            }
        }
        Ok(found)
    }
}

fn is_set(bitmap: &[u8], index: usize) -> bool {
    bitmap[index / 8] >> (index % 8) & 1 == 1
}

//! Files with an item on each line.

use std::borrow::Cow;
use std::io::Read;

use anyhow::{Context, Result};

use super::lookalikes::{self, LineChecks};
use super::rule::{is_plain_numbers, is_plain_text};
use super::{Format, Rule, blocks, comments};
use crate::source::Packer;
use crate::source::piece::lines;

pub fn read(text: impl Read, format: &Format, packer: &mut Packer) -> Result<()> {
    let mut checks = None;
    blocks::read(text, |block| {
        let length = memchr::memrchr(b'\n', block.text).map_or(0, |last| last + 1);
        let whole = &*with_lf_only(&block.text[..length]);
        if checks.is_none() && format.refuses_lookalikes() {
            lookalikes::refuse_json(block.text)?;
            checks = LineChecks::from_sample(whole, format.drops_comments)?;
        }
        let holds_numbers = checks.is_some_and(|checks| checks.holds_numbers);
        let is_plain = if holds_numbers { is_plain_numbers } else { is_plain_text };
        if is_plain(whole) {
            packer.push_lines(whole)?;
            return Ok(length);
        }
        for (index, line) in lines(whole).enumerate() {
            let item = item(line, format, checks);
            match item.with_context(|| format!("line {}", block.line_at(0) + index))? {
                Some(item) => packer.push(item)?,
                None => packer.skip(),
            }
        }
        Ok(length)
    })
}

fn item<'a>(
    line: &'a [u8],
    format: &Format,
    checks: Option<LineChecks>,
) -> Result<Option<&'a [u8]>> {
    let line = if format.drops_comments { comments::strip(line) } else { line };
    if format.rule != Rule::Raw && line.trim_ascii().is_empty() {
        return Ok(None);
    }
    if let Some(checks) = checks {
        checks.refuse(line.trim_ascii())?;
    }
    format.rule.apply(line, &[])
}

fn with_lf_only(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\r', text).is_none() {
        return text.into();
    }
    let mut converted = Vec::with_capacity(text.len());
    for line in lines(text) {
        converted.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
        converted.push(b'\n');
    }
    converted.into()
}

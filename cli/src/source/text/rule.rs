//! Which text makes an item. This is the rule of `BULKADD … LINES`: an invisible difference from
//! what the application looks up would make the filter deny a real item.

use anyhow::{Result, bail, ensure};

use crate::report::printable::excerpt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Strict,
    Trim,
    Raw,
}

impl Rule {
    /// The item in `text`, or nothing if it is blank. It may hold the control characters `allowed`.
    pub fn apply<'a>(self, text: &'a [u8], allowed: &[char]) -> Result<Option<&'a [u8]>> {
        if self == Self::Raw || (!text.is_empty() && text.iter().all(u8::is_ascii_graphic)) {
            return Ok(Some(text));
        }
        let whole = str::from_utf8(text)?;
        let item = whole.trim();
        let is_stray = |c: &char| (c.is_control() && !allowed.contains(c)) || *c == '\u{feff}';
        if let Some(stray) = item.chars().find(is_stray) {
            bail!("{} {}, or keep it with --raw", excerpt(text), describe(stray));
        }
        ensure!(
            self == Self::Trim || item.len() == whole.len(),
            "{} starts or ends with white space; drop it with --trim, or keep it with --raw",
            excerpt(text)
        );
        Ok(Some(item.as_bytes()).filter(|item| !item.is_empty()))
    }
}

/// Whether every rule takes each of these lines as it stands, and none is quoted, escaped or
/// commented.
pub fn is_plain_text(lines: &[u8]) -> bool {
    let is_suspect = |byte| (byte == b'"') | (byte == b'\'') | (byte == b'#') | (byte == b'\\');
    is_plain(lines, |byte| byte.is_ascii_graphic() & !is_suspect(byte))
}

pub fn is_plain_numbers(lines: &[u8]) -> bool {
    is_plain(lines, |byte| byte.is_ascii_digit())
}

/// Whether the text is `allowed` bytes with single spaces or LFs between. Without early exits, the
/// loop compiles to vector instructions.
fn is_plain(text: &[u8], allowed: impl Fn(u8) -> bool) -> bool {
    let Some((&first, rest)) = text.split_first() else { return false };
    let is_gap = |byte: u8| (byte == b'\n') | (byte == b' ');
    text.iter().zip(rest).fold(allowed(first), |plain, (&before, &byte)| {
        plain & (allowed(byte) | (is_gap(byte) & !is_gap(before)))
    })
}

fn describe(stray: char) -> &'static str {
    match stray {
        '\0' => "has a NUL byte; if the text is UTF-16, say so with --encoding",
        '\t' => "has a tab; choose a column with --column",
        '\r' => "has a CR without an LF; save the file with LF or CRLF",
        '\u{feff}' => "has a byte order mark, as when files are joined; remove it",
        _ => "has a control character; remove it",
    }
}

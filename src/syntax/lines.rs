//! Splitting text into lines, and checking that each says plainly which item it is.
//!
//! Both look at 64 bytes at once. Anything done for each short line would cost as much as looking
//! it up.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use crate::filter::group::{PerItem, positions};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Why a line cannot be taken as it is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum LineFault {
    NotUtf8,
    Control(char),
    ByteOrderMark,
    /// At its start or end.
    WhiteSpace,
}

/// `data` without the byte order mark that a file may begin with.
pub fn without_mark(data: &[u8]) -> &[u8] {
    data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(data)
}

#[inline(always)]
fn without_cr(line: &[u8]) -> &[u8] {
    &line[..line.len() - usize::from(line.last() == Some(&b'\r'))]
}

/// The whole blocks of `data`, and the rest as one more: with a last newline, then plain letters.
#[inline(always)]
fn blocks(data: &[u8]) -> (&[[u8; 64]], [u8; 64]) {
    let (blocks, rest) = data.as_chunks();
    let mut last = [b'x'; 64];
    last[..rest.len()].copy_from_slice(rest);
    if data.last().is_some_and(|&byte| byte != b'\n') {
        last[rest.len()] = b'\n';
    }
    (blocks, last)
}

/// Calls `visit` with each group of lines, which end in LF or CRLF, the last possibly in neither.
#[inline]
pub fn for_each_group<'a>(data: &'a [u8], mut visit: impl FnMut(&[&'a [u8]])) {
    let (blocks, last) = blocks(data);
    let (mut group, mut start) = (PerItem::new(), 0);
    dispatch!(Level::baseline(), simd => {
        for (index, block) in blocks.iter().chain([&last]).enumerate() {
            for offset in positions(u8x64::load_array_ref(simd, block).simd_eq(b'\n').to_bitmask()) {
                let end = index * 64 + offset;
                group.push(without_cr(&data[start..end]));
                if group.is_full() {
                    visit(&group);
                    group.clear();
                }
                start = end + 1;
            }
        }
    });
    if !group.is_empty() {
        visit(&group);
    }
}

/// Each line by itself, for the work that the fast ways leave.
pub fn each(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = data.split_inclusive(|&byte| byte == b'\n');
    lines.map(|line| without_cr(line.strip_suffix(b"\n").unwrap_or(line)))
}

/// A line that has passed [`check`], without the white space around it.
pub fn trim(line: &[u8]) -> &[u8] {
    str::from_utf8(line).map_or(line, |line| line.trim().as_bytes())
}

/// Whether all lines are printable ASCII, none is blank, and none starts or ends with a space.
pub fn is_plain(data: &[u8]) -> bool {
    let (blocks, last) = blocks(data);
    // Each mask has a bit for each byte. These are the last bits of the block before.
    let (mut last_newline, mut last_cr, mut last_space, mut faults) = (1, 0, 0, 0);
    dispatch!(Level::new(), simd => {
        for block in blocks.iter().chain([&last]) {
            let bytes = u8x64::load_array_ref(simd, block);
            let newline = bytes.simd_eq(b'\n').to_bitmask();
            let cr = bytes.simd_eq(b'\r').to_bitmask();
            let space = bytes.simd_eq(b' ').to_bitmask();
            let printable = (bytes - b' ').simd_le(b'~' - b' ').to_bitmask();
            let line_end = newline | cr;
            faults |= !(printable | line_end)
                | (newline << 1 | last_newline) & (line_end | space)
                | (space << 1 | last_space) & line_end
                | (cr << 1 | last_cr) & !newline;
            (last_newline, last_cr, last_space) = (newline >> 63, cr >> 63, space >> 63);
        }
    });
    faults == 0
}

/// Whether any line is blank, or else the first fault and its line's number. If the lines are to be
/// `trimmed`, that comes first.
pub fn check(data: &[u8], trimmed: bool) -> Result<bool, (usize, LineFault)> {
    let mut has_blank = false;
    for (number, line) in (1..).zip(each(data)) {
        has_blank |= check_line(line, trimmed).map_err(|fault| (number, fault))?.is_empty();
    }
    Ok(has_blank)
}

fn check_line(line: &[u8], trimmed: bool) -> Result<&str, LineFault> {
    let line = str::from_utf8(line).map_err(|_| LineFault::NotUtf8)?;
    let item = line.trim();
    // All such characters begin with one of these bytes, which most text lacks.
    let needs_closer_look =
        item.bytes().fold(false, |any, byte| any | matches!(byte, ..b' ' | 0x7f | 0xc2 | 0xef));
    let is_unwanted = |letter: &char| letter.is_control() || *letter == BYTE_ORDER_MARK;
    match needs_closer_look.then(|| item.chars().find(is_unwanted)).flatten() {
        Some(BYTE_ORDER_MARK) => Err(LineFault::ByteOrderMark),
        Some(control) => Err(LineFault::Control(control)),
        None if item.len() < line.len() && !trimmed => Err(LineFault::WhiteSpace),
        None => Ok(item),
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn the_fast_ways_agree_with_the_slow_ones() {
        let mut random = StdRng::seed_from_u64(1);
        let rare = ["\n", "\r\n", "\r", " ", "\t", "\x7f", "~", "é", "\0"];
        let mut plain_cases = 0;
        for _ in 0..20_000 {
            let mut text = "item 1\n".repeat(random.random_range(0..20))
                + &"x".repeat(random.random_range(0..8));
            for _ in 0..random.random_range(0..3) {
                let at = random.random_range(0..=text.len());
                if text.is_char_boundary(at) {
                    text.insert_str(at, rare[random.random_range(0..rare.len())]);
                }
            }
            let (data, mut lines) = (text.as_bytes(), Vec::new());
            for_each_group(data, |group| lines.extend_from_slice(group));
            assert_eq!(lines, each(data).collect::<Vec<_>>(), "{text:?}");
            assert_eq!(
                is_plain(data),
                text.is_ascii() && check(data, false) == Ok(false),
                "{text:?}"
            );
            plain_cases += u32::from(is_plain(data));
        }
        assert!((5000..15_000).contains(&plain_cases), "{plain_cases}");
    }
}

//! Comments, as in hosts files and blocklists.

/// What `--comments` leaves of a line. A comment starts with a `#` at the start of a word, so the
/// fragment of a URL is none.
pub fn strip(line: &[u8]) -> &[u8] {
    starts(line).next().map_or(line, |start| line[..start].trim_ascii_end())
}

/// Whether the line has what can hardly be anything but a comment. `#rust`, `#ff0000` and
/// `Store #12` could be items.
pub fn has_evident(line: &[u8]) -> bool {
    starts(line).any(|start| match line.get(start + 1) {
        None | Some(b' ' | b'\t' | b'#') => true,
        Some(next) => start > 0 && next.is_ascii_alphabetic(),
    })
}

/// Whether the whole line is such a comment.
pub fn is_evident(line: &[u8]) -> bool {
    line.starts_with(b"#") && has_evident(line)
}

fn starts(line: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(b'#', line).filter(|&at| at == 0 || line[at - 1].is_ascii_whitespace())
}

//! Makes bytes and messages safe to print.

use std::fmt::{self, Write};
use std::sync::LazyLock;

use regex_lite::Regex;

/// A key or an item as text that cannot steer a terminal or break a line. A backslash is doubled,
/// and each byte of a control character or of broken UTF-8 becomes `\xNN`, so nothing is lost.
pub struct Escaped<'a>(pub &'a [u8]);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let write_hex = |formatter: &mut fmt::Formatter<'_>, bytes: &[u8]| {
            bytes.iter().try_for_each(|byte| write!(formatter, "\\x{byte:02x}"))
        };
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                if character == '\\' {
                    formatter.write_str("\\\\")?;
                } else if is_hidden(character) {
                    write_hex(formatter, character.encode_utf8(&mut [0; 4]).as_bytes())?;
                } else {
                    formatter.write_char(character)?;
                }
            }
            write_hex(formatter, chunk.invalid())?;
        }
        Ok(())
    }
}

/// Control characters, the byte order mark, and Unicode's line breaks and direction overrides.
fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{feff}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The start of a value, quoted, for an error message.
pub fn excerpt(value: &[u8]) -> String {
    const LONGEST: usize = 60;
    let ellipsis = if value.len() > LONGEST { "..." } else { "" };
    format!("'{}{ellipsis}'", Escaped(&value[..value.len().min(LONGEST)]))
}

/// Hides the credentials of any URL in a message.
pub fn without_passwords(message: &str) -> String {
    static CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(://)\S*(@)|(?i:(pass(?:word)?=))[^&\s']*").expect("the pattern is valid")
    });
    CREDENTIALS.replace_all(message, "${1}${3}***${2}").into_owned()
}

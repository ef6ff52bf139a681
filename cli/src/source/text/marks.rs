//! Finds the bytes that give CSV its structure, 64 at a time. Cells are short, so a call of
//! `memchr` for each would cost several times as much.

const CHUNK: usize = u64::BITS as usize;

/// The offsets of the delimiters, quotes, CRs and LFs in a text.
pub struct Marks<'a> {
    text: &'a [u8],
    delimiter: u8,
    chunk_start: usize,
    /// A bit for each mark of the chunk that is still to come.
    bits: u64,
}

impl<'a> Marks<'a> {
    pub fn new(text: &'a [u8], delimiter: u8) -> Self {
        Self { text, delimiter, chunk_start: 0, bits: marks_of_first_chunk(text, delimiter) }
    }
}

impl Iterator for Marks<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            self.chunk_start += CHUNK;
            self.bits = marks_of_first_chunk(self.text.get(self.chunk_start..)?, self.delimiter);
        }
        let offset = self.chunk_start + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(offset)
    }
}

fn marks_of_first_chunk(text: &[u8], delimiter: u8) -> u64 {
    // Multiplying by this gathers the lowest bit of each byte in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let is_mark = |byte| (byte == delimiter) | (byte == b'"') | (byte == b'\r') | (byte == b'\n');
    let mut flags = [0; CHUNK];
    for (flag, &byte) in flags.iter_mut().zip(text) {
        *flag = u8::from(is_mark(byte));
    }
    let words = flags.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    words.rfold(0, |bits, word| bits << 8 | word.wrapping_mul(GATHER) >> 56)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn marks_are_found_at_any_offset() {
        let mut random = StdRng::seed_from_u64(1);
        for length in 0..300 {
            let text =
                Vec::from_iter((0..length).map(|_| b"a,;\"\r\n\0\xff"[random.random_range(0..8)]));
            let expected = (0..length).filter(|&offset| b";\"\r\n".contains(&text[offset]));
            assert!(Marks::new(&text, b';').eq(expected), "{}", text.escape_ascii());
        }
    }
}

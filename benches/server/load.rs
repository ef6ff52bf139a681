//! Commands, encoded before the clock starts.

use core::fmt::NumBuffer;

/// How much is sent before the replies are awaited.
const PIPELINE_BYTES: usize = 256 << 10;

/// Encoded commands, cut into pipelines.
#[derive(Clone, Default)]
pub struct Load(pub Vec<Vec<u8>>);

impl Load {
    pub fn push<'a>(&mut self, words: impl Iterator<Item = &'a [u8]> + Clone) {
        if self.0.last().is_none_or(|pipeline| pipeline.len() > PIPELINE_BYTES) {
            self.0.push(Vec::new());
        }
        let pipeline = self.0.last_mut().expect("just pushed");
        let mut digits = NumBuffer::new();
        let mut length = |pipeline: &mut Vec<u8>, kind: &[u8], len: usize| {
            [kind, len.format_into(&mut digits).as_bytes(), b"\r\n"]
                .iter()
                .for_each(|part| pipeline.extend(*part));
        };
        length(pipeline, b"*", words.clone().count());
        for word in words {
            length(pipeline, b"$", word.len());
            pipeline.extend(word);
            pipeline.extend(b"\r\n");
        }
    }

    /// Commands whose words hold no spaces.
    pub fn of_lines(lines: impl IntoIterator<Item = String>) -> Self {
        let mut load = Self::default();
        lines.into_iter().for_each(|line| load.push(line.split(' ').map(str::as_bytes)));
        load
    }
}

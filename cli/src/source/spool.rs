//! A nameless temporary file of pieces, for a source that can be read only once.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};

use anyhow::{Context, Result};

use super::{Piece, Worker};

pub struct Spool(File);

impl Spool {
    pub fn new() -> Result<Self> {
        tempfile::tempfile().map(Self).context("cannot create a file in TMPDIR")
    }

    pub fn append(&mut self, piece: &Piece) -> Result<()> {
        let header = [piece.shard, piece.width.unwrap_or(0), piece.data.len()];
        let record = [header.map(usize::to_ne_bytes).as_flattened(), &piece.data].concat();
        self.0.write_all(&record).context("cannot keep the source in TMPDIR")
    }

    pub fn replay(&self, worker: &Worker) -> Result<()> {
        let mut file = BufReader::new(&self.0);
        file.rewind()?;
        while !file.fill_buf()?.is_empty() {
            let mut header = [[0; size_of::<usize>()]; 3];
            file.read_exact(header.as_flattened_mut())?;
            let [shard, width, length] = header.map(usize::from_ne_bytes);
            let mut data = vec![0; length];
            file.read_exact(&mut data)?;
            worker.send(Piece { shard, width: Some(width).filter(|&width| width > 0), data })?;
        }
        Ok(())
    }
}

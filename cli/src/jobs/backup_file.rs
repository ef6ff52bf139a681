//! The file that `save` writes. Numbers are little-endian.
//!
//! ```text
//! "IRONBLM1"  "BF" or "CF"  { cursor u64, length u64, bytes }...  0 u64  CRC-32 of the above u32
//! ```

use std::io::{self, Read, Write};

use anyhow::{Result, anyhow, bail, ensure};
use flate2::{CrcReader, CrcWriter};

use crate::client::Family;

const MAGIC: &[u8; 8] = b"IRONBLM1";
/// Far above any real chunk. It keeps a damaged length from exhausting memory.
const LONGEST_CHUNK: u64 = 64 << 20;

pub struct Writer<W>(CrcWriter<W>);

impl<W: Write> Writer<W> {
    pub fn new(file: W, family: Family) -> io::Result<Self> {
        let mut file = CrcWriter::new(file);
        file.write_all(MAGIC)?;
        file.write_all(match family {
            Family::Bloom => b"BF",
            Family::Cuckoo => b"CF",
        })?;
        Ok(Self(file))
    }

    pub fn write_chunk(&mut self, cursor: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(&cursor.to_le_bytes())?;
        self.0.write_all(&(bytes.len() as u64).to_le_bytes())?;
        self.0.write_all(bytes)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.write_all(&0u64.to_le_bytes())?;
        let checksum = self.0.crc().sum();
        self.0.write_all(&checksum.to_le_bytes())
    }
}

pub struct Reader<R> {
    file: CrcReader<R>,
    pub family: Family,
}

impl<R: Read> Reader<R> {
    pub fn new(file: R) -> Result<Self> {
        let mut file = CrcReader::new(file);
        let mut start = Vec::new();
        file.by_ref().take(MAGIC.len() as u64 + 2).read_to_end(&mut start)?;
        let family = match start.strip_prefix(MAGIC) {
            Some(b"BF") => Family::Bloom,
            Some(b"CF") => Family::Cuckoo,
            _ => bail!("it was not written by `ironbloom-cli save`"),
        };
        Ok(Self { file, family })
    }

    /// A cursor and its bytes. Returns nothing only after it has verified the whole file.
    pub fn next_chunk(&mut self) -> Result<Option<(u64, Vec<u8>)>> {
        let cursor = u64::from_le_bytes(self.read_array()?);
        if cursor == 0 {
            let checksum = self.file.crc().sum().to_le_bytes();
            ensure!(self.read_array()? == checksum, "it is damaged: the checksum is wrong");
            ensure!(self.file.read(&mut [0])? == 0, "it is damaged: it goes on after its end");
            return Ok(None);
        }
        let length = u64::from_le_bytes(self.read_array()?);
        ensure!(length <= LONGEST_CHUNK, "it is damaged: a chunk claims {length} bytes");
        let mut bytes = vec![0; length as usize];
        self.read_exact(&mut bytes)?;
        Ok(Some((cursor, bytes)))
    }

    fn read_array<const LENGTH: usize>(&mut self) -> Result<[u8; LENGTH]> {
        let mut bytes = [0; LENGTH];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    fn read_exact(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.file.read_exact(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => anyhow!("it is damaged: it ends too soon"),
            _ => error.into(),
        })
    }
}

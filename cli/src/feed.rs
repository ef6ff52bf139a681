//! The one way in which items reach the server: as batches of pieces, each of them acknowledged.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use redis::Cmd;

use crate::client::{Family, Refusal, Request, Server};
use crate::source::Piece;

/// A new filter's memory is first touched by its first items, and each touch costs the server
/// microseconds. Hardly any is left once it holds one part in this many of its capacity.
const COLD_PARTS: u64 = 500;
const COLD_PIECE_ITEMS: usize = 200;

struct Shard {
    key: Vec<u8>,
    /// Lacks only a piece.
    command: Cmd,
    /// Pieces are small for this many more items.
    cold_items: u64,
}

/// Adds items to the shards of a set, or to their rebuilds.
pub struct Feed {
    shards: Vec<Shard>,
    /// How often a rebuild must hear from its worker, and when it last did.
    heartbeat: Option<(Duration, Instant)>,
    /// A refusal that counts as an acknowledgement.
    tolerated: Option<Refusal>,
    /// For each shard, the items that the server has acknowledged.
    pub taken: Vec<u64>,
    /// How many of those took room. Repeats take none in a Bloom filter.
    pub stored: Vec<u64>,
}

impl Feed {
    pub fn to_filters(server: &mut Server, family: Family, keys: &[Vec<u8>]) -> Result<Self> {
        Self::new(keys, |key| server.command(family, "BULKADD", key))
    }

    pub fn to_rebuilds(
        server: &mut Server,
        family: Family,
        keys: &[Vec<u8>],
        token: u64,
        heartbeat: Duration,
    ) -> Result<Self> {
        let command = |key: &[u8]| {
            Ok(server.command(family, "REBUILD", key)?.arg(("BULKADD", token)).clone())
        };
        Ok(Self { heartbeat: Some((heartbeat, Instant::now())), ..Self::new(keys, command)? })
    }

    fn new(keys: &[Vec<u8>], mut command: impl FnMut(&[u8]) -> Result<Cmd>) -> Result<Self> {
        let shard =
            |key: &Vec<u8>| Ok(Shard { key: key.clone(), command: command(key)?, cold_items: 0 });
        let shards = keys.iter().map(shard).collect::<Result<_>>()?;
        Ok(Self {
            shards,
            heartbeat: None,
            tolerated: None,
            taken: vec![0; keys.len()],
            stored: vec![0; keys.len()],
        })
    }

    /// Spares the server long pauses while the filters, which have these capacities, are new.
    pub fn start_gently(mut self, capacities: &[u64]) -> Self {
        for (shard, capacity) in self.shards.iter_mut().zip(capacities) {
            shard.cold_items = capacity / COLD_PARTS;
        }
        self
    }

    pub fn tolerating(self, refusal: Refusal) -> Self {
        Self { tolerated: Some(refusal), ..self }
    }

    /// Returns once the server has taken all. Call it without pieces too, to keep a rebuild alive.
    pub fn add(&mut self, server: &mut Server, pieces: Vec<Piece>) -> Result<()> {
        let mut batch = Vec::new();
        for piece in pieces {
            let cold_items = &mut self.shards[piece.shard].cold_items;
            if *cold_items == 0 {
                batch.push(piece);
            } else {
                *cold_items = cold_items.saturating_sub(piece.count());
                batch.extend(piece.split(COLD_PIECE_ITEMS));
            }
        }
        if let Some((interval, last)) = &mut self.heartbeat
            && last.elapsed() >= *interval
        {
            *last = Instant::now();
            batch.extend((0..self.shards.len()).map(Piece::empty));
        }
        if batch.is_empty() {
            return Ok(());
        }
        let request = |piece: &Piece| {
            request(&self.shards[piece.shard].key, self.shards[piece.shard].command.clone(), piece)
        };
        let replies = server.call_each::<u64>(&Vec::from_iter(batch.iter().map(request)))?;
        for (piece, stored) in batch.iter().zip(replies) {
            self.stored[piece.shard] += match self.tolerated {
                Some(refusal) => refusal.tolerate(stored)?.unwrap_or(0),
                None => stored?,
            };
            self.taken[piece.shard] += piece.count();
        }
        Ok(())
    }
}

/// Each item of the pieces, and whether its shard's filter may hold it.
pub fn look_up<'a>(
    server: &mut Server,
    family: Family,
    keys: &[Vec<u8>],
    pieces: &'a [Piece],
) -> Result<Answers<'a>> {
    let mut requests = Vec::new();
    for piece in pieces {
        let key = &keys[piece.shard];
        requests.push(request(key, server.command(family, "BULKEXISTS", key)?, piece));
    }
    let digits: Vec<String> = server.call_all(&requests)?;
    let are_all_answered =
        pieces.iter().zip(&digits).all(|(piece, digits)| digits.len() as u64 == piece.count());
    ensure!(are_all_answered, "the server did not answer for each item");
    Ok(Answers { pieces, digits })
}

pub struct Answers<'a> {
    pieces: &'a [Piece],
    digits: Vec<String>,
}

impl Answers<'_> {
    pub fn absent(&self) -> impl Iterator<Item = &[u8]> {
        self.answered(b'0')
    }

    pub fn present(&self) -> impl Iterator<Item = &[u8]> {
        self.answered(b'1')
    }

    fn answered(&self, digit: u8) -> impl Iterator<Item = &[u8]> {
        let pieces = self.pieces.iter().zip(&self.digits);
        // Most pieces have no such item, and need not be split into items.
        let pieces = pieces.filter(move |(_, digits)| digits.as_bytes().contains(&digit));
        let items =
            pieces.flat_map(|(piece, digits)| piece.items().into_iter().zip(digits.bytes()));
        items.filter(move |&(_, answer)| answer == digit).map(|(item, _)| item)
    }
}

fn request(key: &[u8], mut command: Cmd, piece: &Piece) -> Request {
    match piece.width {
        Some(width) => command.arg(("WIDTH", width)),
        None => command.arg(("LINES", "RAW")),
    };
    Request::new(key, &[command.arg(piece.data.as_slice())])
}

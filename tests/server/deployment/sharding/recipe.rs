pub const SHARDS: u32 = 64;

pub fn shard_key(shard: u32) -> String {
    format!("seen:{shard}")
}

pub fn key_for(item: &str) -> String {
    shard_key(crc32fast::hash(item.as_bytes()) % SHARDS)
}

pub fn shard_capacity(total_items: u64) -> u64 {
    total_items * 105 / 100 / u64::from(SHARDS)
}

//! Loopback ports that no other test takes, even while a server restarts.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

/// With their cluster bus ports, these stay below the range used for outgoing connections.
const CANDIDATES: Range<u16> = 12_000..22_000;
const CLUSTER_BUS_OFFSET: u16 = 10_000;

pub struct Port {
    pub number: u16,
    /// The UDP port of the same number is a lock that works across test processes.
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let candidates = std::iter::repeat_with(|| rand::random_range(CANDIDATES));
        candidates.take(CANDIDATES.len()).find_map(Self::try_reserve).expect("a port is free")
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        let is_free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
        (is_free(number) && is_free(number + CLUSTER_BUS_OFFSET))
            .then_some(Self { number, _lock: lock })
    }
}

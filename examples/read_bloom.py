"""Answers lookups from a Bloom filter that `ironbloom-cli save` wrote, without a server.

    python read_bloom.py FILE < items    # prints 1 or 0 for each line

It needs the package xxhash. docs/format.md defines every step.
"""

import re
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128_intdigest

U64 = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15
LANE_SETS = [0x1, 0x3, 0xB, 0x53, 0x127, 0x167, 0x53B, 0x6B7]
WHOLE = 16
BLOCK_BYTES = 64
LAYER = struct.Struct("<QBB28x")
BLOOM_LAYOUT, RANGE_LAYOUT = 0, 6
BOUNDS = struct.Struct("<qq")
INTEGER = re.compile(rb"0|-?[1-9][0-9]{0,18}")


def mix(x: int) -> int:
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & U64
    x = (x ^ x >> 27) * 0x94D049BB133111EB & U64
    return x ^ x >> 31


SALTS = [mix(GOLDEN * (lane + 1) & U64) & 0xFFFFFFFF | 1 for lane in range(16)]


def cut(digest: int, hash_bytes: int) -> int:
    """The hash as a list keeps it."""
    return digest if hash_bytes == WHOLE else max((digest >> 64) % 256**hash_bytes, 1)


class Layer(NamedTuple):
    hash_bytes: int
    bits: int
    rounds: int
    data: bytes

    def positions(self, digest: int) -> Iterator[int]:
        """The numbers of the bits that an item with this hash sets."""
        first_place, first_mark = digest & U64, digest >> 64
        if self.hash_bytes != WHOLE:
            first_place = mix(cut(digest, self.hash_bytes))
            first_mark = first_place * GOLDEN & U64
        place, mark = first_place, first_mark
        for number in range(self.rounds):
            if number > 0:
                place = mix(first_place + (first_mark | 1) * number & U64)
                mark = (place ^ first_mark) * GOLDEN & U64
            block = place * (len(self.data) // BLOCK_BYTES) >> 64
            for lane, salt in enumerate(SALTS):
                if LANE_SETS[self.bits - 1] >> (lane - (mark >> 28)) % 16 & 1:
                    yield 512 * block + 32 * lane + ((salt * (mark >> 32)) % 2**32 >> 27)

    def holds(self, digest: int) -> bool:
        return all(self.data[bit // 8] >> bit % 8 & 1 for bit in self.positions(digest))


def payloads(file: bytes) -> Iterator[bytes]:
    """The filter's header, and then each piece of its body."""
    if not file.startswith(b"IRONBLM1"):
        raise ValueError("not a file of `ironbloom-cli save`")
    if zlib.crc32(file[:-4]) != int.from_bytes(file[-4:], "little"):
        raise ValueError("the file is cut short or damaged")
    if file[8:10] != b"BF":
        raise ValueError("a cuckoo filter is not supported")
    at = 10
    while file[at : at + 8] != bytes(8):
        (length,) = struct.unpack_from("<Q", file, at + 8)
        chunk, at = file[at + 16 : at + 16 + length], at + 16 + length
        if not chunk.startswith(b"ironblm\xff"):
            raise ValueError("RedisBloom's layout is not supported; rebuild the filter")
        yield chunk[32:-8]


class Bloom:
    """`b"item" in Bloom(file)` is what BF.EXISTS answered when the file was saved."""

    def __init__(self, file: bytes) -> None:
        header, *pieces = payloads(file)
        if header[0] not in (2, 3):
            raise ValueError(f"format {header[0]} is not supported")
        if header[2] not in (BLOOM_LAYOUT, RANGE_LAYOUT):
            raise ValueError("a WINDOW filter is not supported")
        fields, body, at = header[3:], b"".join(pieces), 0
        self.integers, self.bitmap = range(0), b""
        if header[2] == RANGE_LAYOUT:
            low, high = BOUNDS.unpack_from(fields)
            size = ((high - low) // 512 + 1) * BLOCK_BYTES
            self.integers, self.bitmap = range(low, high + 1), body[:size]
            fields, body = fields[BOUNDS.size :], body[size:]
        self.seed, self.hash_bytes, count = struct.unpack_from("<Q11xBH", fields)
        self.listed: set[int] = set()
        self.layers: list[Layer] = []
        if count == 0:
            for at in range(0, len(body), self.hash_bytes):
                self.listed.add(int.from_bytes(body[at : at + self.hash_bytes], "little"))
        for blocks, bits, rounds in LAYER.iter_unpack(fields[22 : 22 + count * LAYER.size]):
            data, at = body[at : at + blocks * BLOCK_BYTES], at + blocks * BLOCK_BYTES
            self.layers.append(Layer(WHOLE if self.layers else self.hash_bytes, bits, rounds, data))

    def __contains__(self, item: bytes) -> bool:
        if INTEGER.fullmatch(item) and int(item) in self.integers:
            bit = int(item) - self.integers.start
            return bool(self.bitmap[bit // 8] >> bit % 8 & 1)
        digest = xxh3_128_intdigest(item, self.seed)
        is_listed = cut(digest, self.hash_bytes) in self.listed
        return is_listed or any(layer.holds(digest) for layer in self.layers)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: read_bloom.py FILE < items")
    try:
        bloom = Bloom(Path(sys.argv[1]).read_bytes())
    except (OSError, ValueError) as error:
        sys.exit(f"{sys.argv[1]}: {error}")
    for line in sys.stdin.buffer:
        print(int(line.removesuffix(b"\n").removesuffix(b"\r") in bloom))


if __name__ == "__main__":
    main()

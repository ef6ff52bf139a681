"""Wall time to load and query ids from redis-py, with MADD and with the bulk commands.

Start a server first, for instance with `make run`. The script uses and deletes one key.
"""

import argparse
import time
from collections.abc import Callable

import redis

KEY = "ironbloom:bench"
BATCH = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=6379)
    parser.add_argument("--ids", type=int, default=10_000_000)
    parser.add_argument("--no-bulk", action="store_true", help="for RedisBloom")
    args = parser.parse_args()

    call: Callable[..., object] = redis.Redis("127.0.0.1", args.port).execute_command
    ids = [f"user:{number}" for number in range(args.ids)]

    def as_arguments(command: str, batch: list[str]) -> None:
        call(command, KEY, *batch)

    def as_lines(command: str, batch: list[str]) -> None:
        call(command, KEY, "LINES", "\n".join(batch))

    ways = [(as_arguments, "BF.MADD", "BF.MEXISTS")]
    if not args.no_bulk:
        ways.append((as_lines, "BF.BULKADD", "BF.BULKEXISTS"))
    for send, *commands in ways:
        call("BF.RESERVE", KEY, 0.01, args.ids)
        for command in commands:
            start = time.perf_counter()
            for first in range(0, len(ids), BATCH):
                send(command, ids[first : first + BATCH])
            print(f"{command:14} {time.perf_counter() - start:6.2f} s")
        call("DEL", KEY)


if __name__ == "__main__":
    main()

"""A flood of ids that do not exist, with and without a guard, from redis-py and psycopg.

It starts PostgreSQL and REDIS_SERVER (or redis-server) on loopback, and runs the keeper and the
Python of docs/guarding-a-cache.md as they are written there. IRONBLOOM_SO and IRONBLOOM_CLI replace
the release builds. After `cargo build --release` and `tests/clients/install.sh`:

    target/clients/venv/bin/python benches/flood.py
"""

import argparse
import asyncio
import importlib
import itertools
import os
import random
import re
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
import redis
import redis.asyncio

ROOT = Path(__file__).resolve().parent.parent
GUIDE = (ROOT / "docs/guarding-a-cache.md").read_text()
RUNS = 5
CONCURRENT = 50
# A followed guard lets through this many integers below the highest id.
MARGIN = 1000
# PostgreSQL refuses to run as root.
NOBODY = 65534

# Takes ids, and returns those that it found.
Way = Callable[[list[int]], list[int]]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serving(
    command: list[str], folder: str, probe: Callable[[], object], user: int | None = None
) -> Iterator[None]:
    """Runs a server from when `probe` returns true."""
    log = Path(folder, "log")
    with log.open("w") as out:
        server = subprocess.Popen(command, cwd=folder, user=user, stdout=out, stderr=out)
    try:
        deadline = time.monotonic() + 120
        while True:
            with suppress(redis.ConnectionError, psycopg.OperationalError):
                if probe():
                    break
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield
    finally:
        server.send_signal(signal.SIGINT)
        server.wait()


def start_redis(stack: ExitStack) -> str:
    module = Path(os.environ.get("IRONBLOOM_SO", ROOT / "target/release/libironbloom.so"))
    program = shutil.which(os.environ.get("REDIS_SERVER", "redis-server"))
    if program is None or not module.exists():
        sys.exit(f"this needs redis-server or REDIS_SERVER, and {module}")
    folder, port = stack.enter_context(tempfile.TemporaryDirectory()), free_port()
    url = f"redis://127.0.0.1:{port}"
    command = [os.path.abspath(program), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    command += ["--loadmodule", str(module.resolve())]
    stack.enter_context(serving(command, folder, redis.Redis.from_url(url).ping))
    return url


def start_postgres(stack: ExitStack) -> str:
    # Debian keeps the server's programs off the PATH.
    debians = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    found = shutil.which("initdb") or max(map(str, debians), default=None)
    if not found:
        sys.exit("this needs PostgreSQL's initdb and postgres")
    initdb = Path(found).resolve()
    folder, port = stack.enter_context(tempfile.TemporaryDirectory()), free_port()
    user = NOBODY if os.geteuid() == 0 else None
    if user is not None:
        os.chown(folder, user, user)
    password = Path(folder, "password")
    password.write_text(os.urandom(16).hex())
    password.chmod(0o644)
    options = "-D data -U shop -E UTF8 --no-locale --no-sync -A scram-sha-256 --pwfile password"
    subprocess.run(
        [initdb, *options.split()], cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL
    )
    url = f"postgres://shop:{password.read_text()}@127.0.0.1:{port}/postgres"
    command = [str(initdb.with_name("postgres")), "-D", "data", "-F", "-k", folder]
    command += ["-h", "127.0.0.1", "-p", str(port), "-c", "wal_level=logical"]

    def connects() -> bool:
        with psycopg.connect(url):
            return True

    stack.enter_context(serving(command, folder, connects, user))
    return url


def start_keeper(stack: ExitStack, shop: Any) -> None:
    tool = Path(os.environ.get("IRONBLOOM_CLI", ROOT / "target/release/ironbloom-cli"))
    (arguments,) = re.findall(r"ironbloom-cli (keep .* --table .*)", GUIDE)
    command = ["sh", "-c", f'exec "$0" {arguments}', str(tool.resolve())]
    folder = stack.enter_context(tempfile.TemporaryDirectory())

    def rejects() -> bool:
        return not all(shop.r.execute_command("BF.GUARD", "products", *range(1, 20, 2)))

    stack.enter_context(serving(command, folder, rejects))


def run_from_manual(name: str) -> Any:
    """Imports the blocks of the page that make up the file `name`.py."""
    blocks = re.findall(rf"```python\n(# {name}\.py.*?)```", GUIDE, re.DOTALL)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"{name}.py").write_text("".join(blocks))
        sys.path.insert(0, folder)
        return importlib.import_module(name)


def flood(shop: Any, way: Way, ids: list[int]) -> tuple[float, int]:
    """Requests a second, and the queries that reached the database."""
    query, queries = shop.query, 0

    def counted(id: int) -> object:
        nonlocal queries
        queries += 1
        return query(id)

    shop.query = counted
    start = time.perf_counter()
    found = way(ids)
    seconds = time.perf_counter() - start
    shop.query = query
    if found:
        sys.exit(f"found {found[0]}, which does not exist")
    return len(ids) / seconds, queries


def cache_aside(shop: Any, id: int) -> object:
    """The page's lookup without its guard."""
    if (cached := shop.r.get(f"product:{id}")) is not None:
        return cached.decode() or None
    name = shop.query(id)
    shop.r.set(f"product:{id}", name or "", ex=300 if name else 30)
    return name


def in_turn(look_up: Callable[[int], object]) -> Way:
    return lambda ids: [id for id in ids if look_up(id) is not None]


def concurrently(
    shop: Any, runner: asyncio.Runner, may_exist: Callable[[int], Awaitable[object]]
) -> Way:
    async def serve(ids: list[int]) -> list[int]:
        return [id for id in ids if await may_exist(id) and shop.query(id) is not None]

    async def serve_all(ids: list[int]) -> list[int]:
        shares = (serve(ids[first::CONCURRENT]) for first in range(CONCURRENT))
        return list(itertools.chain(*await asyncio.gather(*shares)))

    return lambda ids: runner.run(serve_all(ids))


def create_table(db: Any, rows: int) -> None:
    db.execute("CREATE TABLE products (id bigint, name text)")
    # With even ids, the absent ones lie all over the index.
    db.execute(
        "INSERT INTO products SELECT 2 * n, 'Product ' || n FROM generate_series(1, %s) n", [rows]
    )
    db.execute("ALTER TABLE products ADD PRIMARY KEY (id)")
    db.execute("VACUUM ANALYZE products")
    db.execute(
        "CREATE PUBLICATION ironbloom FOR TABLE products"
        " WITH (publish = 'insert, update', publish_via_partition_root = true)"
    )


def compare(stack: ExitStack, rows: int, requests: int) -> None:
    shop = run_from_manual("shop")
    stack.callback(shop.db.close)
    create_table(shop.db, rows)
    start_keeper(stack, shop)
    runner = stack.enter_context(asyncio.Runner())
    client = redis.asyncio.Redis.from_url(os.environ["IRONBLOOM_URL"], socket_timeout=1)
    stack.callback(lambda: runner.run(client.aclose()))
    guard = run_from_manual("guard").Guard(client, "products")

    async def ask_alone(id: int) -> object:
        return (await client.execute_command("BF.GUARD", "products", id))[0]

    ways = {
        "one at a time, without the guard": in_turn(lambda id: cache_aside(shop, id)),
        "one at a time, with the guard": in_turn(shop.look_up),
        f"{CONCURRENT} at a time, a GUARD each": concurrently(shop, runner, ask_alone),
        f"{CONCURRENT} at a time, a GUARD a tick": concurrently(shop, runner, guard.may_exist),
    }
    absent = random.Random(0).sample(range(1, 2 * rows - MARGIN, 2), (RUNS + 1) * requests)
    results: dict[str, list[tuple[float, int]]] = {name: [] for name in ways}
    for run in range(RUNS + 1):
        for name, way in ways.items():
            if way([2]) != [2]:
                sys.exit(f"{name}: a real row was not found")
            results[name].append(flood(shop, way, absent[run :: RUNS + 1]))
            # Each way starts without the null entries of the one before.
            shop.r.delete(*(f"product:{id}" for id in absent[run :: RUNS + 1]))

    print(f"{rows:,} rows, one client, {RUNS} runs of {requests:,} distinct absent ids each")
    print(f"{'':34}{'requests/s':>11}{'range':>22}{'database queries':>18}")
    for name, (_warm_up, *runs) in results.items():
        rates, queries = [rate for rate, _ in runs], sum(queries for _, queries in runs)
        spread = f"{min(rates):,.0f} to {max(rates):,.0f}"
        print(f"{name:34}{statistics.median(rates):11,.0f}{spread:>22}{queries:18,}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--requests", type=int, default=20_000, help="in each run")
    args = parser.parse_args()
    if not 0 < (RUNS + 1) * args.requests <= args.rows - MARGIN:
        parser.error(f"--requests must be from 1 to {(args.rows - MARGIN) // (RUNS + 1)}")
    with ExitStack() as stack:
        os.environ["IRONBLOOM_URL"] = start_redis(stack)
        os.environ["DATABASE_URL"] = start_postgres(stack)
        compare(stack, args.rows, args.requests)


if __name__ == "__main__":
    main()

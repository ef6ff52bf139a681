"""A flood of ids that do not exist, with and without a guard, from redis-py and psycopg.

It starts PostgreSQL and REDIS_SERVER (or redis-server) with IRONBLOOM_SO (or the release build) on
loopback, and runs the Python of docs/guarding-a-cache.md as it is written there. After
`cargo build --release` and `tests/clients/install.sh`:

    target/clients/venv/bin/python benches/flood.py
"""

import argparse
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
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psycopg
import redis

ROOT = Path(__file__).resolve().parent.parent
RUNS = 5
# PostgreSQL refuses to run as root.
NOBODY = 65534


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serving(
    command: list[str], folder: str, probe: Callable[[], object], user: int | None = None
) -> Iterator[None]:
    """Runs a server from when `probe` succeeds."""
    log = Path(folder, "log")
    with log.open("w") as out:
        server = subprocess.Popen(command, cwd=folder, user=user, stdout=out, stderr=out)
    try:
        deadline = time.monotonic() + 30
        while True:
            try:
                probe()
                break
            except (redis.ConnectionError, psycopg.OperationalError):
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
    command += ["-h", "127.0.0.1", "-p", str(port)]
    stack.enter_context(serving(command, folder, lambda: psycopg.connect(url).close(), user))
    return url


def run_from_manual(name: str) -> Any:
    """Imports the blocks of the page that make up the file `name`.py."""
    page = (ROOT / "docs/guarding-a-cache.md").read_text()
    blocks = re.findall(rf"```python\n(# {name}\.py.*?)```", page, re.DOTALL)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"{name}.py").write_text("".join(blocks))
        sys.path.insert(0, folder)
        return importlib.import_module(name)


def flood(shop: Any, look_up: Callable[[int], object], ids: list[int]) -> tuple[float, int]:
    """Requests a second, and the queries that reached the database."""
    query, queries = shop.query, 0

    def counted(id: int) -> object:
        nonlocal queries
        queries += 1
        return query(id)

    shop.query = counted
    start = time.perf_counter()
    found = [id for id in ids if look_up(id) is not None]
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


def compare(rows: int, requests: int) -> None:
    shop = run_from_manual("shop")
    shop.db.execute("CREATE TABLE products (id bigint, name text)")
    # With even ids, the absent ones lie all over the index.
    shop.db.execute(
        "INSERT INTO products SELECT 2 * n, 'Product ' || n FROM generate_series(1, %s) n", [rows]
    )
    shop.db.execute("ALTER TABLE products ADD PRIMARY KEY (id)")
    shop.db.execute("VACUUM ANALYZE products")
    run_from_manual("rebuild")

    ways = {"without the guard": lambda id: cache_aside(shop, id), "with the guard": shop.look_up}
    absent = (2 * n + 1 for n in random.Random(0).sample(range(rows), 2 * (RUNS + 1) * requests))
    results: dict[str, list[tuple[float, int]]] = {way: [] for way in ways}
    for _ in range(RUNS + 1):
        for way, look_up in ways.items():
            if look_up(2) != "Product 1":
                sys.exit(f"a real row was not found {way}")
            results[way].append(flood(shop, look_up, list(itertools.islice(absent, requests))))
    shop.db.close()

    print(f"{rows:,} rows, one client, {RUNS} runs of {requests:,} distinct absent ids each")
    print(f"{'':18}{'requests/s':>11}{'range':>20}{'database queries':>18}")
    for way, (_warm_up, *runs) in results.items():
        rates, queries = [rate for rate, _ in runs], sum(queries for _, queries in runs)
        spread = f"{min(rates):,.0f} to {max(rates):,.0f}"
        print(f"{way:18}{statistics.median(rates):11,.0f}{spread:>20}{queries:18,}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--requests", type=int, default=5_000, help="in each run")
    args = parser.parse_args()
    if not 0 < 2 * (RUNS + 1) * args.requests <= args.rows:
        parser.error(f"--requests must be from 1 to {args.rows // (2 * (RUNS + 1))}")
    with ExitStack() as stack:
        os.environ["IRONBLOOM_URL"] = start_redis(stack)
        os.environ["DATABASE_URL"] = start_postgres(stack)
        compare(args.rows, args.requests)


if __name__ == "__main__":
    main()

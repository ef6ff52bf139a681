"""Checks the asyncio client of the guide. The guard holds the products 1 to 2,500."""

import asyncio
import os
import socket
import uuid

import redis.asyncio
from guard import Guard
from shop import r

IDS = [7, 9000, 2500, 7, 9001]
ANSWERS = [True, False, True, True, False]


def commands():
    stats = r.info("commandstats").items()
    return sum(stat["calls"] for name, stat in stats if name.lower() == "cmdstat_bf.guard")


def start(guard, ids):
    return [asyncio.create_task(guard.may_exist(id)) for id in ids]


async def one_tick_is_one_command(guard):
    for _ in range(2):
        before = commands()
        assert await asyncio.gather(*start(guard, IDS * 10)) == ANSWERS * 10
        assert commands() == before + 1


async def commands_that_overlap_keep_their_answers_apart(guard):
    first = start(guard, IDS)
    while not guard.tasks or guard.waiting:
        await asyncio.sleep(0)
    assert await asyncio.gather(*start(guard, IDS[::-1]), *first) == ANSWERS[::-1] + ANSWERS


async def a_cancelled_request_leaves_the_others(guard):
    # Before the command is sent, and while it is under way.
    for ticks in (1, 2):
        first, *others = start(guard, IDS)
        for _ in range(ticks):
            await asyncio.sleep(0)
        assert first.cancel()
        assert await asyncio.gather(*others) == ANSWERS[1:]
        assert first.cancelled()


async def an_id_of_the_wrong_type_fails_alone(guard):
    lookups = start(guard, [uuid.uuid4(), *IDS])
    failure, *answers = await asyncio.gather(*lookups, return_exceptions=True)
    assert isinstance(failure, redis.DataError)
    assert answers == ANSWERS


async def failures_let_everything_through(guard):
    r.set("products", "no filter")
    assert all(await asyncio.gather(*start(guard, IDS)))

    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}"
        cut_off = Guard(redis.asyncio.from_url(url, socket_timeout=0.05), "products")
        for _ in range(2):
            assert all(await asyncio.gather(*start(cut_off, IDS)))

    missing = Guard(redis.asyncio.from_url(f"unix://{os.getcwd()}/missing.sock"), "products")
    assert all(await asyncio.gather(*start(missing, IDS)))


async def main():
    guard = Guard(redis.asyncio.from_url(os.environ["IRONBLOOM_URL"]), "products")
    for check in (
        one_tick_is_one_command,
        commands_that_overlap_keep_their_answers_apart,
        a_cancelled_request_leaves_the_others,
        an_id_of_the_wrong_type_fails_alone,
        failures_let_everything_through,
    ):
        await asyncio.wait_for(check(guard), 60)


asyncio.run(main())

from dataclasses import dataclass

import anyio
import pytest

from olympus.adapters.base import HarnessError
from olympus.adapters.process_pool import ProcessPool


@dataclass
class Process:
    key: str
    number: int
    failure: object = None


@pytest.fixture
def start():
    async def start(key):
        start.count += 1
        number = start.count
        await anyio.lowlevel.checkpoint()
        if key == "broken":
            raise HarnessError("crash", "It does not start.")
        return Process(key, number)

    start.count = 0
    return start


async def test_a_process_that_is_on_its_way_goes_to_the_first_who_asks_for_its_key(start):
    async with anyio.create_task_group() as group:
        pool = ProcessPool(group, start)
        pool.warm("a")
        pool.warm("a")
        taken = [await pool.take(key) for key in "aab"]
    assert taken == [Process("a", 1), Process("a", 2), Process("b", 3)]


async def test_a_process_that_was_put_back_is_used_again_unless_it_has_died(start):
    async with anyio.create_task_group() as group:
        pool = ProcessPool(group, start)
        pool.put("a", first := await pool.take("a"))
        pool.warm("a")
        assert await pool.take("a") is first
        pool.put("a", first)
        first.failure = HarnessError("crash", "It exited.")
        assert await pool.take("a") == Process("a", 2)


async def test_a_failed_head_start_is_an_error_only_for_whoever_needs_the_process(start):
    async with anyio.create_task_group() as group:
        pool = ProcessPool(group, start)
        pool.warm("broken")
        with pytest.raises(HarnessError, match="does not start"):
            await pool.take("broken")

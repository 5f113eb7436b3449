"""Leaks: tasks wait for replies that never come, and their table is never pruned."""

import asyncio
import random

from pace import SECONDS

pending: dict[int, asyncio.Task[None]] = {}


async def call(n: int) -> None:
    payload = random.randbytes(6000)
    await (asyncio.Event().wait() if random.random() < 0.3 else asyncio.sleep(0.2))
    del pending[n], payload


async def main() -> None:
    loop = asyncio.get_running_loop()
    end, n = loop.time() + SECONDS, 0
    while loop.time() < end:
        pending[n] = asyncio.create_task(call(n))
        n += 1
        await asyncio.sleep(random.expovariate(100))


asyncio.run(main())

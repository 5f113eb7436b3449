"""A service that handles 100 requests a second: service.py SECONDS TRAIT..."""

import functools
import gc
import json
import logging
import random
import sys
import time

PER_SECOND = 100


class Session:
    """It refers to itself, so only the cycle collector frees it."""

    def __init__(self) -> None:
        self.buffer = b"s" * random.randrange(20_000, 40_000)
        self.owner = self


@functools.lru_cache(maxsize=900)
def render(key: int) -> str:
    return str(key).ljust(20_000)


@functools.cache
def look_up(key: int) -> list[str]:
    return [f"{key}-{n}" for n in range(400)]


def serve(seconds: float, traits: list[str]) -> None:
    kept: list[object] = []
    batch: list[object] = []
    by_id: dict[int, object] = {}
    log = logging.getLogger("service")
    requests = int(seconds * PER_SECOND)
    start = time.monotonic()
    for request in range(requests):
        body = json.dumps({"id": request, "items": [{"sku": n} for n in range(12)]})
        order = json.loads(body)
        if "cycles" in traits:
            Session()
            if request % 170 == 0:
                gc.collect()
        if "batches" in traits:
            batch.append(b"b" * 60_000)
            if len(batch) == 230:
                batch.clear()
        if "lru" in traits:
            render(request)
        if "memo" in traits:
            look_up(random.randrange(400))
        if "step" in traits and request == requests // 2:
            kept.append([str(n) for n in range(200_000)])
        # Leaks.
        if "responses" in traits:
            kept.append(body.encode() * 40)
        if "orders" in traits:
            by_id[request] = order
        if "handlers" in traits:
            log.addHandler(logging.StreamHandler())
            logging.getLogger(f"service.request{request}").addFilter(logging.Filter(body * 3))
        if "memo-by-request" in traits and request % 4 == 0:
            look_up(request)
        time.sleep(max(0.0, start + request / PER_SECOND - time.monotonic()))


serve(float(sys.argv[1]), sys.argv[2:])

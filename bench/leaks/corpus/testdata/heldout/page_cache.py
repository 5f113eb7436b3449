"""Healthy: a bounded cache of rendered pages, of which a few are popular."""

import functools
import random
import string

from pace import requests

ROW = string.Template("<tr><td>$page</td><td>$row</td></tr>")


@functools.lru_cache(maxsize=600)
def render(page: int) -> str:
    return "".join(ROW.substitute(page=page, row=row) for row in range(20)) * 12


for _ in requests(150):
    render(int(20_000 ** random.random()))

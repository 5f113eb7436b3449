"""Leaks: keeps each exception, and with its traceback the rows of the job that failed."""

import csv
import io

from pace import requests

errors: list[Exception] = []


def load(n: int) -> None:
    rows = list(csv.DictReader(io.StringIO("id,name,price\n" + f"{n},widget,9.5\n" * 60)))
    if n % 8 == 0:
        raise ValueError(f"job {n} has {len(rows)} bad rows")


for n in requests(80):
    try:
        load(n)
    except ValueError as error:
        errors.append(error)

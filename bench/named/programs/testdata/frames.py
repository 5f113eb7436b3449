"""Holds about 250 MiB in pandas until its standard input ends."""

import sys

import numpy
import pandas


def load_orders():
    rows = 2_000_000
    return pandas.DataFrame({f"price{n}": numpy.arange(rows) * 1.5 for n in range(10)})


def build_index(orders):
    return pandas.Series([f"order {n}" for n in range(len(orders) // 4)], dtype=object)


orders = load_orders()
index = build_index(orders)
print("ready", flush=True)
sys.stdin.read()

"""A pandas job with a large temporary, and a leak in each batch."""

import numpy as np
import pandas as pd

history = []


def load(rows):
    random = np.random.default_rng(1)
    return pd.DataFrame({"shop": random.integers(0, 50, rows), "price": random.random(rows)})


def gaps(orders):
    prices = orders["price"].to_numpy()[:4000]
    pairs = np.subtract.outer(prices, prices)  # planted: gaps
    return sum(float(np.sort(row)[1]) for row in pairs)


def audit(orders):
    history.append(orders.copy())  # planted: audit


def main(batches):
    orders = load(100_000)
    for _ in range(batches):
        orders.groupby("shop")["price"].median()
        audit(orders)
    gaps(orders)


main(40)

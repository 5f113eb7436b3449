"""Groups, joins and sorts data frames: large native blocks from numpy and pyarrow."""

import numpy
import pandas

random = numpy.random.default_rng(1)
total = 0
for _ in range(16):
    sales = pandas.DataFrame({"shop": random.integers(0, 5000, 400_000), "price": random.random(400_000)})
    sales["label"] = sales["shop"].astype(str)
    means = sales.groupby("label")["price"].mean().reset_index()
    total += len(sales.merge(means, on="label").sort_values("price_x"))
print("done", total)

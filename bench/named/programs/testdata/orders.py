"""Holds about 200 MiB of objects until its standard input ends."""

import sys


class Order:
    def __init__(self, number):
        self.number = number
        self.note = f"{number:0200}"
        self.lines = [{"item": number + n, "price": n * 1.5} for n in range(2)]


def load_orders():
    return [Order(number) for number in range(200_000)]


def build_index(orders):
    return {order.number: order.note.encode() * 20 for order in orders[::20]}


orders = load_orders()
index = build_index(orders)
print("ready", flush=True)
sys.stdin.read()

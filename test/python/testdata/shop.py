"""The classes of the tests of types. The module's name is part of theirs."""


class Order:
    def __init__(self, number):
        self.number = number + 1000
        self.note = f"order {number:040}"
        self.lines = [number + 0.5, (number, Order)]


class Line:
    __slots__ = ("price", "tags")

    def __init__(self, price):
        self.price, self.tags = price + 0.25, {"price": price}


class Basket(list):
    pass


class Wide:
    """It is too large for a pool."""

    __slots__ = [f"field{n}" for n in range(100)]

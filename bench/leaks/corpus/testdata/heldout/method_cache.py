"""Leaks: a cache on a method keeps every document, beside plenty of cyclic garbage."""

import functools
from xml.dom import minidom

from pace import requests


class Document:
    def __init__(self, n: int) -> None:
        self.text = "<order>" + f"<item id='{n}'>pen</item>" * 12 + "</order>" + " " * 2500

    @functools.cache  # noqa: B019 - this is the leak
    def count(self) -> int:
        return len(minidom.parseString(self.text).getElementsByTagName("item"))


for n in requests(50):
    Document(n).count()

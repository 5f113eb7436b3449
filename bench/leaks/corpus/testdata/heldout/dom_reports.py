"""Healthy: each report is a tree with parent links, and the last 150 are kept."""

import collections
from xml.dom import minidom

from pace import requests

recent: collections.deque[minidom.Document] = collections.deque(maxlen=150)
for n in requests(30):
    recent.append(minidom.parseString("<report>" + f"<row n='{n}'><cell>1</cell></row>" * 20 + "</report>"))

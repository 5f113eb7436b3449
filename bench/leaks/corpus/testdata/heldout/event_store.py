"""Leaks: an in-memory table of events is never trimmed. The load ends before the program does."""

import json
import sqlite3
import time

from pace import SECONDS, requests

store = sqlite3.connect(":memory:")
store.execute("create table events (id integer primary key, body text)")
for n in requests(120, SECONDS * 0.75):
    store.execute("insert into events values (?, ?)", (n, json.dumps({"tags": list(range(n, n + 300))})))
    store.commit()
time.sleep(SECONDS * 0.25)

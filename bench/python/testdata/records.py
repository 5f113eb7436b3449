"""Builds, serializes, parses, sorts and groups records: small objects, most of them short-lived."""

import json

total = 0
for batch in range(60):
    rows = [{"id": i, "name": f"customer {i * 7919 % 10007}", "tags": [str(i % 7), batch]} for i in range(20_000)]
    rows = sorted(json.loads(json.dumps(rows)), key=lambda row: row["name"])
    groups = {}
    for row in rows:
        groups.setdefault(row["name"][-2:], []).append(row["id"])
    total += sum(map(len, groups.values()))
print("done", total)

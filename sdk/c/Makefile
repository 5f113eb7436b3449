# Joins the parts in src into memcensus.h, which is committed so that users need only that file.
JOIN = awk 'NR == 1 { print "/* Code generated from the parts in sdk/c/src. DO NOT EDIT. */" } \
	/^\#include "/ { part = "src/" substr($$2, 2, length($$2) - 2); while ((getline < part) > 0) print; next } \
	{ print }' src/outline.h

.PHONY: all check
all:
	$(JOIN) > memcensus.h

check:
	@$(JOIN) | cmp - memcensus.h || { echo "memcensus.h is stale: edit the parts in src, and run 'make -C sdk/c'" >&2; exit 1; }

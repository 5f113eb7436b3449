package table

import (
	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/model"
)

// Budgets is the name of the table that OfVerdict returns.
const Budgets = "budgets"

// OfVerdict returns a table with a row for each limit.
func OfVerdict(verdict *budget.Verdict) *Table {
	type row = budget.Result
	return New(Budgets, []Field[row]{
		Of("budget", Text, func(r row) any { return r.Budget }),
		Of("limit", Bytes, func(r row) any { return Amount(r.Limit) }),
		Of("measured", Bytes, func(r row) any { return Amount(r.Measured) }),
		Of("holds", Flag, func(r row) any { return CellIf(r.Outcome != budget.Undecided, r.Outcome == budget.Holds) }),
		Extra("unit", Text, func(r row) any {
			if r.IsCount {
				return model.UnitCount
			}
			return model.UnitBytes
		}),
		Of("reason", Text, func(r row) any { return Optional(r.Reason) }),
	}, Records(verdict.Results))
}

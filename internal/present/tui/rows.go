package tui

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/text"
)

// order is the column that rows are sorted by.
type order int

const (
	byFootprint order = iota
	byPeak
	byChange
	byRSS
	byName
	orders
)

// row is an item in its place in the list.
type row struct {
	*item
	branch string
}

func (s *screen) compare(a, b *item) int {
	value := func(it *item) int64 {
		return [...]int64{byFootprint: it.Value.footprint.OrZero(), byPeak: s.history.of(it).peak,
			byChange: s.history.change(it).OrZero(), byRSS: it.Value.rss.OrZero(), byName: 0}[s.order]
	}
	return cmp.Or(cmp.Compare(value(b), value(a)),
		cmp.Compare(strings.ToLower(a.Value.label), strings.ToLower(b.Value.label)), cmp.Compare(a.Name, b.Name))
}

// matches reports whether an item, or one of its processes, passes the filter.
func (s *screen) matches(it *item) bool {
	return strings.Contains(strings.ToLower(it.Value.label), strings.ToLower(s.filter)) ||
		it.Value.proc != nil && strconv.Itoa(it.Value.proc.PID) == s.filter ||
		slices.ContainsFunc(it.Children, s.matches)
}

// rows lists the parts of the current item. Processes stand under their parents.
func (s *screen) rows() (rows []row) {
	items := s.current().Children
	if s.current().Value.proc != nil {
		items = s.ledger
	}
	items = slices.SortedFunc(slices.Values(items), s.compare)
	items = slices.DeleteFunc(items, func(it *item) bool { return !s.matches(it) })
	listed := map[model.ProcessID]bool{}
	for _, it := range items {
		if it.Value.proc != nil {
			listed[it.Value.proc.ID] = true
		}
	}
	children := map[model.ProcessID][]*item{}
	for _, it := range items {
		var parent model.ProcessID
		if it.Value.proc != nil && listed[it.Value.proc.Parent] {
			parent = it.Value.proc.Parent
		}
		children[parent] = append(children[parent], it)
	}
	var list func(parent model.ProcessID, stem string)
	list = func(parent model.ProcessID, stem string) {
		for i, it := range children[parent] {
			var branch, below string
			if parent != 0 {
				branch, below = text.Branch(stem, i == len(children[parent])-1)
			}
			rows = append(rows, row{it, branch})
			if it.Value.proc != nil {
				list(it.Value.proc.ID, below)
			}
		}
	}
	list(0, "")
	return rows
}

package tui

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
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
	*table.Item
	branch string
}

func (s *screen) compare(a, b *table.Item) int {
	figure := func(item *table.Item) int64 {
		return [...]int64{byFootprint: item.Footprint.OrZero(), byPeak: s.history.of(item).peak,
			byChange: s.history.change(item).OrZero(), byRSS: item.RSS.OrZero(), byName: 0}[s.order]
	}
	return cmp.Or(cmp.Compare(figure(b), figure(a)), cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)), cmp.Compare(a.Key, b.Key))
}

// matches is also true for a program that has a matching process.
func (s *screen) matches(item *table.Item) bool {
	return strings.Contains(strings.ToLower(item.Name), strings.ToLower(s.filter)) ||
		item.Proc != nil && strconv.Itoa(item.Proc.PID) == s.filter || slices.ContainsFunc(item.Parts, s.matches)
}

// rows lists the parts of the current item. Processes stand under their parents.
func (s *screen) rows() (rows []row) {
	items := s.current().Parts
	if s.current().Proc != nil {
		items = s.ledger
	}
	items = slices.DeleteFunc(slices.SortedFunc(slices.Values(items), s.compare), func(item *table.Item) bool { return !s.matches(item) })
	listed := map[model.ProcessID]bool{}
	for _, item := range items {
		if item.Proc != nil {
			listed[item.Proc.ID] = true
		}
	}
	children := map[model.ProcessID][]*table.Item{}
	for _, item := range items {
		var parent model.ProcessID
		if item.Proc != nil && listed[item.Proc.Parent] {
			parent = item.Proc.Parent
		}
		children[parent] = append(children[parent], item)
	}
	var list func(parent model.ProcessID, stem string)
	list = func(parent model.ProcessID, stem string) {
		for i, item := range children[parent] {
			branch, below := stem+"├─ ", stem+"│  "
			if parent == 0 {
				branch, below = "", ""
			} else if i == len(children[parent])-1 {
				branch, below = stem+"└─ ", stem+"   "
			}
			rows = append(rows, row{item, branch})
			if item.Proc != nil {
				list(item.Proc.ID, below)
			}
		}
	}
	list(0, "")
	return rows
}

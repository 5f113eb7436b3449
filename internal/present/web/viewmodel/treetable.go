package viewmodel

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// TreeTable is a table whose rows form a tree.
type TreeTable struct {
	Panel
	Heading string   `json:"heading"`
	Columns []Column `json:"columns"`
	Rows    []*Row   `json:"rows"`
	Total   *Row     `json:"total,omitzero"`
}

// Column describes the cells at one place in every Row.
type Column struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	Kind  Kind   `json:"kind"`
	// Help says where the values come from.
	Help  string `json:"help,omitzero"`
	Group string `json:"group,omitzero"`
	Hue   string `json:"hue,omitzero"`
	// Exact is set if the values are measured, even in a row that is estimated.
	Exact bool `json:"exact,omitzero"`
	// Opens is added to a row's Link to make the link of its cell in this column.
	Opens Params `json:"opens,omitempty"`
}

func column(name, title string, kind Kind, help string) Column {
	return Column{Name: name, Title: title, Kind: kind, Help: help}
}

// Row is a row of a TreeTable. A nil cell is unknown.
type Row struct {
	Name string `json:"name"`
	// Key is needed where the names from the root down, joined by "/", are not unique.
	Key       string `json:"key,omitzero"`
	Tag       string `json:"tag,omitzero"`
	Hue       string `json:"hue,omitzero"`
	Cells     []any  `json:"cells"`
	Children  []*Row `json:"children,omitzero"`
	Open      bool   `json:"open,omitzero"`
	Estimated bool   `json:"estimated,omitzero"`
	// Why is the reason for unknown cells.
	Why string `json:"why,omitzero"`
	// Unit is set for values that are not bytes.
	Unit    string    `json:"unit,omitzero"`
	Link    Params    `json:"link,omitzero"`
	Details []Section `json:"details,omitzero"`

	// weight orders rows, and decides which are open at first.
	weight int64
}

// keySeparator joins the parts of a row's key, for the page to take apart.
const keySeparator = " ▸ "

// Section is a group of facts about a row.
type Section struct {
	Title string `json:"title"`
	Facts []Fact `json:"facts"`
}

func (r *Row) addSection(title string, facts []Fact) {
	if len(facts) > 0 {
		r.Details = append(r.Details, Section{title, facts})
	}
}

// maxDepth bounds a TreeTable's nesting; what lies deeper is left in its ancestor.
const maxDepth = 200

func magnitude(value int64) int64 { return max(value, -value) }

// share returns the cell for part divided by whole, to five decimals.
func share(part, whole int64) any {
	if whole <= 0 {
		return nil
	}
	// Rounding away from zero keeps a little apart from nothing.
	const digits = 1e5
	return math.Copysign(math.Ceil(digits*float64(magnitude(part))/float64(whole)), float64(part)) / digits
}

func largestFirst(sizes map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(sizes), func(a, b string) int {
		return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b))
	})
}

func sortRows(rows []*Row) []*Row {
	slices.SortStableFunc(rows, func(a, b *Row) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.Name, b.Name))
	})
	return rows
}

// unfold opens the heaviest branches until about a screen is full. It returns rows.
func unfold(rows []*Row) []*Row {
	const screenful = 24
	const smallDivisor, largeDivisor = 100, 4 // under 1/100 a row stays folded, and over 1/4 it always opens
	var whole int64
	for _, row := range rows {
		whole += max(row.weight, 0)
	}
	candidates := slices.Clone(rows)
	for shown := len(rows); len(candidates) > 0; {
		next := slices.MaxFunc(candidates, func(a, b *Row) int { return cmp.Compare(a.weight, b.weight) })
		if next.weight <= whole/smallDivisor {
			break
		}
		candidates = slices.DeleteFunc(candidates, func(row *Row) bool { return row == next })
		if len(next.Children) > 0 && (shown+len(next.Children) <= screenful || next.weight > whole/largeDivisor) {
			next.Open, shown, candidates = true, shown+len(next.Children), append(candidates, next.Children...)
		}
	}
	return rows
}

// addKnown adds a part to a sum, which stays unknown until some part is known.
func addKnown(sum *model.Amount, part model.Amount) {
	if part.IsKnown() {
		sum.Add(part.OrZero())
	}
}

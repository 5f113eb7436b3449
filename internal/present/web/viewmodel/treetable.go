// Package viewmodel works out what the viewer's screens show: trees, stacked series and
// flame graphs, from the same figures as the tables. web/src/data/types.ts has the
// same shapes.
package viewmodel

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/memcensus/memcensus/internal/table"
)

// Params are those of a question, or the part of the page's state that a link changes.
type Params map[string]string

// Kind says how a figure is written.
type Kind string

const (
	kindText        Kind = "text"
	kindID          Kind = "id"
	kindCount       Kind = "count"
	kindBytes       Kind = "bytes"
	kindChange      Kind = "change"
	kindCountChange Kind = "count-change"
	kindSeconds     Kind = "seconds"
	kindFlag        Kind = "flag"
	kindShare       Kind = "share"
	kindHistory     Kind = "history"
)

func kindOf(kind table.Kind) Kind {
	return cmp.Or(map[table.Kind]Kind{
		table.ID: kindID, table.Count: kindCount, table.Bytes: kindBytes, table.Change: kindChange, table.Seconds: kindSeconds, table.Flag: kindFlag,
	}[kind], kindText)
}

func (k Kind) change() Kind {
	if k == kindBytes {
		return kindChange
	}
	return kindCountChange
}

// Panel is what stands around a panel's figures.
type Panel struct {
	// Menus are keyed by the parameter that they set.
	Menus map[string]Menu `json:"menus,omitempty"`
	Notes []Note          `json:"notes,omitempty"`
	Empty *EmptyState     `json:"empty,omitempty"`
}

func (f *Panel) panel() *Panel { return f }

// addMenu adds a menu, and returns the wanted choice if it has that, or else its first.
func (f *Panel) addMenu(param, wanted string, choices ...Choice) string {
	if len(choices) > 0 && !slices.ContainsFunc(choices, func(c Choice) bool { return c.Value == wanted }) {
		wanted = choices[0].Value
	}
	if f.Menus == nil {
		f.Menus = map[string]Menu{}
	}
	f.Menus[param] = Menu{wanted, choices}
	return wanted
}

func (f *Panel) addNotes(warning bool, texts ...string) {
	for _, text := range texts {
		f.Notes = append(f.Notes, Note{Text: text, Warning: warning})
	}
}

// Menu offers the values of one parameter.
type Menu struct {
	Chosen  string   `json:"chosen"`
	Choices []Choice `json:"choices"`
}

// Choice is an entry of a Menu.
type Choice struct {
	Value string `json:"value"`
	Label string `json:"label"`
}

// Note is a sentence under a panel.
type Note struct {
	Text    string `json:"text"`
	Warning bool   `json:"warning,omitzero"`
	Link    Params `json:"link,omitempty"`
}

// EmptyState says why a panel is empty, and which command would fill it.
type EmptyState struct {
	Title   string `json:"title"`
	Text    string `json:"text,omitzero"`
	Command string `json:"command,omitzero"`
}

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
	// Help says where the figures come from.
	Help  string `json:"help,omitzero"`
	Group string `json:"group,omitzero"`
	Hue   string `json:"hue,omitzero"`
	// Exact figures were measured even in a row that is estimated.
	Exact bool `json:"exact,omitzero"`
	// Opens is where a cell leads, together with its row's Link.
	Opens Params `json:"opens,omitempty"`
}

func column(name, title string, kind Kind, help string) Column {
	return Column{Name: name, Title: title, Kind: kind, Help: help}
}

// Row is a line of a Sheet. A nil cell is unknown.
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
	// Why says what is missing.
	Why string `json:"why,omitzero"`
	// Unit is that of figures that are not bytes.
	Unit    string    `json:"unit,omitzero"`
	Link    Params    `json:"link,omitzero"`
	Details []Section `json:"details,omitzero"`

	// weight orders rows, and decides which are open at first.
	weight int64
}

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

// Fact is a figure with a label.
type Fact struct {
	Label string `json:"label"`
	Kind  Kind   `json:"kind"`
	Value any    `json:"value"`
	Note  string `json:"note,omitzero"`
	// Sign is "~" for an estimate and "≥" for a lower bound.
	Sign string `json:"sign,omitzero"`
	Link Params `json:"link,omitzero"`
}

func fact(label string, kind Kind, value any) Fact {
	return Fact{Label: label, Kind: kind, Value: value}
}

// maxDepth bounds a Sheet's nesting; what lies deeper is left in its ancestor.
const maxDepth = 200

func magnitude(value int64) int64 { return max(value, -value) }

func share(part, whole int64) any {
	if whole <= 0 {
		return nil
	}
	// Rounding away from zero keeps a little apart from nothing.
	const digits = 1e5
	return math.Copysign(math.Ceil(digits*float64(magnitude(part))/float64(whole)), float64(part)) / digits
}

func categoryHue(name string) string { return "category:" + name }

func largestFirst(sizes map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
}

func sortRows(rows []*Row) []*Row {
	slices.SortStableFunc(rows, func(a, b *Row) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.Name, b.Name)) })
	return rows
}

// unfold opens the heaviest branches until about a screen is full. Those under 1% stay folded.
func unfold(rows []*Row) []*Row {
	const screenful = 24
	var whole int64
	for _, row := range rows {
		whole += max(row.weight, 0)
	}
	candidates := slices.Clone(rows)
	for shown := len(rows); len(candidates) > 0; {
		next := slices.MaxFunc(candidates, func(a, b *Row) int { return cmp.Compare(a.weight, b.weight) })
		if next.weight <= whole/100 {
			break
		}
		candidates = slices.DeleteFunc(candidates, func(row *Row) bool { return row == next })
		if len(next.Children) > 0 && (shown+len(next.Children) <= screenful || next.weight > whole/4) {
			next.Open, shown, candidates = true, shown+len(next.Children), append(candidates, next.Children...)
		}
	}
	return rows
}

// mergeLone makes one row of a row and its only child.
func mergeLone(row *Row) *Row {
	if len(row.Children) != 1 {
		return row
	}
	child := row.Children[0]
	child.Name = row.Name + "/" + child.Name
	return child
}

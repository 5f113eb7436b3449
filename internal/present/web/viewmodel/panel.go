package viewmodel

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/table"
)

// Params are the parameters of a request, or the part of the page's state that a link changes.
// In a link, an empty value clears a key.
type Params map[string]string

// newLink returns a link to another table, from pairs of key and value. It clears the selected row and the search.
func newLink(pairs ...string) Params {
	link := Params{"row": "", "search": ""}
	for pair := range slices.Chunk(pairs, 2) {
		link[pair[0]] = pair[1]
	}
	return link
}

// Kind says how a value is formatted.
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
		table.ID: kindID, table.Count: kindCount, table.Bytes: kindBytes, table.Change: kindChange,
		table.Seconds: kindSeconds, table.Flag: kindFlag,
	}[kind], kindText)
}

// change returns the kind of the difference between two values of kind k.
func (k Kind) change() Kind {
	if k == kindBytes {
		return kindChange
	}
	return kindCountChange
}

// Panel holds what the response for every tab has besides its data: menus, notes and an empty state.
type Panel struct {
	// Menus are keyed by the parameter that they set.
	Menus map[string]Menu `json:"menus,omitempty"`
	Notes []Note          `json:"notes,omitempty"`
	Empty *EmptyState     `json:"empty,omitempty"`
}

func (p *Panel) panel() *Panel { return p }

// addMenu adds a menu, and returns the wanted choice if it has that, or else its first.
func (p *Panel) addMenu(param, wanted string, choices ...Choice) string {
	if len(choices) > 0 && !slices.ContainsFunc(choices, func(c Choice) bool { return c.Value == wanted }) {
		wanted = choices[0].Value
	}
	if p.Menus == nil {
		p.Menus = map[string]Menu{}
	}
	p.Menus[param] = Menu{wanted, choices}
	return wanted
}

func (p *Panel) addNotes(warning bool, texts ...string) {
	for _, text := range texts {
		p.Notes = append(p.Notes, Note{Text: text, Warning: warning})
	}
}

// addLinkNote adds a note that links to a dump.
func (p *Panel) addLinkNote(text string, dump int) {
	p.Notes = append(p.Notes, Note{Text: text, Link: linkTo(dump)})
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

// Fact is a value with a label.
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

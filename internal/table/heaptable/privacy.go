package heaptable

import (
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

func (q Query) values(n heapgraph.NodeID) []heapgraph.Value {
	if q.Shared {
		return nil
	}
	return q.Details.Values(n)
}

// LabelText returns the text of a label. If the query is shared, it hides the keys of dictionaries.
func (q Query) LabelText(label heapgraph.Label) string {
	text := q.Heap.LabelText(label)
	if q.Shared && q.KeysAreFields && label.Slot() == heapgraph.Field && !isCode(text[len("."):]) {
		return ".<key>"
	}
	return text
}

var (
	identifier = regexp.MustCompile(`^(?:<symbol>|(?:[gs]et )?[#$_]*(?:[A-Za-z_$]+(?:\d{1,2}[A-Za-z_$]*)?)?)$`)
	word       = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
)

// isCode reports whether a name looks like one that a programmer wrote, and not like an id,
// an address or a token. Random letters make many short words, or one long one.
func isCode(name string) bool {
	const longestWord, shortestAverage, fewWords = 18, 3, 3
	words := word.FindAllString(name, -1)
	for _, word := range words {
		if len(word) > longestWord {
			return false
		}
	}
	return identifier.MatchString(name) &&
		(len(words) <= fewWords || len(strings.Join(words, "")) >= shortestAverage*len(words))
}

// Package providertest runs a provider in a test, without a recorder:
//
//	result := providertest.Run(t, cache.Report, providertest.Request{Detail: memcensus.Detailed})
//	if got := result.Nodes["cache/images"].Size; got != 4096 {
//		t.Errorf("the images take %d bytes, want 4096", got)
//	}
package providertest

import (
	"testing"

	memcensus "github.com/memcensus/memcensus/sdk"
	"github.com/memcensus/memcensus/sdk/internal/wire"
)

// Request is what the provider is asked for.
type Request struct {
	Detail    memcensus.Detail
	Anonymize bool
}

// Result is what the provider reported.
type Result struct {
	// Nodes is keyed by path. A slash within a private string appears as a
	// backslash, as it does in a recording. Implied parents are left out.
	Nodes    map[string]Node
	Heaps    []memcensus.Heap
	Profiles []memcensus.Profile
}

// Node is the sum of all that was said about one path.
type Node struct {
	Size    int64
	HasSize bool // false for a group
	Weak    bool
	Private bool // an element of the path is private
	// From is the node's allocator, and Owns is the target of its edge.
	From, Owns string
	Importance int32
	Entries    map[string]Entry
	Ranges     []Range
}

// Entry is a number with a unit, or a text.
type Entry struct {
	Number  int64
	Unit    string
	Text    string
	Private bool
}

// Range is a span of addresses.
type Range struct {
	Address uintptr
	Size    int64
}

// Run calls provider with the test's context and returns its report. It fails the
// test if the provider returns an error, or makes a claim that a recorder refuses:
// a malformed path or name of a heap, a negative size, a reserved name for an entry, a second edge,
// or a sample that frees more than it allocated.
func Run(t testing.TB, provider memcensus.Provider, request Request) Result {
	t.Helper()
	section := wire.NewSection(nil, int(request.Detail), request.Anonymize)
	if err := provider(t.Context(), (*memcensus.Report)(section)); err != nil {
		t.Fatalf("the provider failed: %v", err)
	}
	records, err := section.Close()
	if err != nil {
		t.Fatalf("the report is refused: %v", err)
	}
	result, err := decode(string(records))
	if err != nil {
		t.Fatalf("the report is refused: %v", err)
	}
	return result
}

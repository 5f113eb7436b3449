package webmemory

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/model"
)

// drawPage gives every URL, id and src a text of its own, which no other contains.
func drawPage(t *rapid.T) *model.WebPage {
	page := &model.WebPage{}
	for number, count := 1, rapid.IntRange(1, 25).Draw(t, "contexts"); number <= count; number++ {
		c := model.Context{
			Scope: model.ScopeWindow, URL: fmt.Sprintf("(url %d)", number),
			Origin: rapid.SampledFrom([]string{"https://a", "https://a", "https://a:8", "https://b", ""}).Draw(t, "origin"),
		}
		c.Parent = rapid.IntRange(0, number-1).Draw(t, "parent")
		switch parent, isWorker := page.Context(c.Parent), number > 1 && rapid.IntRange(0, 3).Draw(t, "kind") == 0; {
		case parent == nil && isWorker:
			c.Scope = rapid.SampledFrom([]string{model.ScopeSharedWorker, model.ScopeServiceWorker}).Draw(t, "scope")
		case parent == nil:
		case isWorker || parent.Scope != model.ScopeWindow:
			c.Scope = model.ScopeDedicatedWorker
		default:
			c.Contained, c.ContainerID, c.ContainerSrc = true, fmt.Sprintf("(id %d)", number), fmt.Sprintf("(src %d)", number)
		}
		page.Contexts = append(page.Contexts, c)

		// Some contexts cannot be told from earlier ones, and some are not measured.
		if len(page.Entries) > 0 && rapid.IntRange(0, 3).Draw(t, "joins") == 0 {
			entry := &page.Entries[rapid.IntRange(0, len(page.Entries)-1).Draw(t, "entry")]
			entry.Contexts = append(entry.Contexts, number)
			continue
		}
		entry := model.WebPageEntry{Type: model.MemoryJavaScript, Contexts: []int{number}, Missing: c.URL}
		if bytes := rapid.Int64Range(-1, 1<<30).Draw(t, "bytes"); bytes >= 0 {
			entry.Bytes = model.Known(bytes)
		}
		page.Entries = append(page.Entries, entry)
	}
	return page
}

func TestNoHiddenURLOrIDOrSrcEscapes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		page := drawPage(t)
		text, _ := json.Marshal(AsPage(page))
		// A page can read the documents of its own origin, and nothing else.
		canRead := func(number int) bool {
			return number == 1 || page.Contexts[0].Origin != "" && page.Context(number).Origin == page.Contexts[0].Origin
		}
		for i, c := range page.Contexts {
			var secrets []string
			if !canRead(i + 1) {
				secrets = append(secrets, c.URL)
			}
			if c.Contained && !canRead(c.Parent) {
				secrets = append(secrets, c.ContainerID, c.ContainerSrc)
			}
			for _, secret := range append(secrets, "https://") {
				if strings.Contains(string(text), secret) {
					t.Fatalf("%s is in %s", secret, text)
				}
			}
		}
	})
}

func TestEveryMeasuredByteOfThePagesFramesIsShownOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		page := drawPage(t)
		isInAWindow := func(number int) bool {
			for page.Context(number).Parent != 0 {
				number = page.Context(number).Parent
			}
			return page.Context(number).Scope == model.ScopeWindow
		}
		var want, sum int64
		for _, entry := range page.Entries {
			if slices.ContainsFunc(entry.Contexts, isInAWindow) {
				want += entry.Bytes.OrZero()
			}
		}
		result := AsPage(page)
		for _, entry := range result.Breakdown {
			sum += entry.Bytes
		}
		if result.Bytes != want || sum != want {
			t.Fatalf("the total is %d and the entries sum to %d, want %d", result.Bytes, sum, want)
		}
	})
}

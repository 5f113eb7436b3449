package webpage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	// collectionWait is how long the browser's API may wait for a garbage collection.
	collectionWait = time.Minute
	// stuckTracing is how long a hung renderer can hold up the end of a trace.
	stuckTracing = 30 * time.Second
)

// entry is a model.WebPageEntry in the making.
type entry struct {
	kind, method string
	bytes        model.Amount
	realms       []*realm
	pid          int
	missing      string
}

// Measure measures every frame and worker. procs gives the ProcessID of a pid.
func (t *Tab) Measure(ctx context.Context, procs map[int]model.ProcessID) (model.WebPage, error) {
	tr, err := t.discover(ctx)
	if err != nil {
		return model.WebPage{}, err
	}
	defer tr.release(ctx)
	if len(tr.realms) == 0 {
		return model.WebPage{}, errors.New("the page has closed itself")
	}
	top := tr.realms[0]
	if top.unreachable {
		return model.WebPage{}, fmt.Errorf("the page went on to %s, which did not load", top.URL)
	}
	var page model.WebPage
	for _, r := range tr.realms {
		page.Contexts = append(page.Contexts, r.Context)
	}
	tr.findProcesses(ctx)
	fromAPI := tr.askAPI(ctx, &page)
	entries := combine(fromAPI, tr.measureRest(ctx, fromAPI))
	if ctx.Err() != nil {
		return model.WebPage{}, context.Cause(ctx)
	}

	for _, e := range append(entries, tr.unmeasured(entries)...) {
		finished := model.WebPageEntry{Proc: procs[e.pid], Bytes: e.bytes, Type: e.kind, Method: e.method, Missing: e.missing}
		for _, r := range e.realms {
			finished.Contexts = append(finished.Contexts, r.number)
		}
		slices.Sort(finished.Contexts)
		page.Entries = append(page.Entries, finished)
	}
	slices.SortStableFunc(page.Entries, func(a, b model.WebPageEntry) int {
		return cmp.Compare(b.Bytes.OrZero(), a.Bytes.OrZero())
	})
	return page, nil
}

// measureRest measures each heap that has a realm with no size of its own yet.
func (tr *tree) measureRest(ctx context.Context, known []entry) (entries []entry) {
	heaps := map[string][]*realm{}
	for _, r := range tr.realms {
		if r.failure == nil {
			heaps[r.isolate] = append(heaps[r.isolate], r)
		}
	}
	for _, r := range tr.realms {
		realms := heaps[r.isolate]
		if r.failure != nil || realms == nil || hasOwnSize(known, r) {
			continue
		}
		delete(heaps, r.isolate)
		measured, err := tr.measureIsolate(ctx, realms)
		for _, r := range realms {
			r.failure = err
		}
		entries = append(entries, measured...)
	}
	return entries
}

func hasOwnSize(entries []entry, r *realm) bool {
	return slices.ContainsFunc(entries, func(e entry) bool {
		return e.kind == model.MemoryJavaScript && len(e.realms) == 1 && e.realms[0] == r
	})
}

// combine prefers the API's sizes, except where it runs together realms that we
// have told apart. No byte is taken from both.
func combine(fromAPI, ours []entry) (entries []entry) {
	settled := map[*realm]bool{}
	for _, e := range fromAPI {
		lacksSize := func(r *realm) bool { return !hasOwnSize(ours, r) }
		if e.kind == model.MemoryJavaScript && (len(e.realms) == 1 || slices.ContainsFunc(e.realms, lacksSize)) {
			for _, r := range e.realms {
				settled[r] = true
			}
		}
	}
	isSettled := func(r *realm) bool { return settled[r] }
	for _, e := range fromAPI {
		if len(e.realms) == 0 || slices.ContainsFunc(e.realms, isSettled) {
			entries = append(entries, e)
		}
	}
	for _, e := range ours {
		repeats := func(o entry) bool { return len(o.realms)+len(e.realms) == 0 && o.kind == e.kind && o.pid == e.pid }
		if !slices.ContainsFunc(e.realms, isSettled) && !slices.ContainsFunc(fromAPI, repeats) {
			entries = append(entries, e)
		}
	}
	return entries
}

// unmeasured returns an entry without bytes for each realm that has none.
func (tr *tree) unmeasured(entries []entry) (rest []entry) {
	measured := map[*realm]bool{}
	for _, e := range entries {
		for _, r := range e.realms {
			measured[r] = measured[r] || e.kind == model.MemoryJavaScript
		}
	}
	for _, r := range tr.realms {
		if !measured[r] {
			missing := "it came, went or navigated during the measurement"
			if r.failure != nil {
				missing = reason(r.failure)
			}
			rest = append(rest, entry{kind: model.MemoryJavaScript, realms: []*realm{r}, pid: r.pid, missing: missing})
		}
	}
	return rest
}

func isCrash(err error) bool {
	refusal, refused := errors.AsType[*devtools.Refusal](err)
	return errors.Is(err, devtools.ErrDetached) || refused && strings.Contains(refusal.Message, "crashed")
}

package owners

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/tracker"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/target"
)

// stackOf makes a stack of frames such as "libc.so.6!malloc", innermost first.
func stackOf(frames ...string) *model.Stack {
	stack := &model.Stack{}
	for _, text := range frames {
		path, function, _ := strings.Cut(text, "!")
		frame := &model.Frame{Module: &model.Module{Path: "/usr/lib/" + path}}
		if function != "" {
			frame.Lines = []model.Line{{Function: function}}
		}
		stack.Frames = append([]*model.Frame{frame}, stack.Frames...)
	}
	return stack
}

func TestRowIsNamedByTheModuleAndItsFirstRealFunction(t *testing.T) {
	for want, frames := range map[string][]string{
		"libruby/heap_page_allocate":       {"libruby-3.1.so.3.1.2!heap_page_allocate", "ruby!main"},
		"libruby/(no symbol)":              {"libruby-3.1.so.3.1", "libruby-3.1.so.3.1!rb_ary_new"},
		"libpython3.13/arena_map_new":      {"libpython3.13.so.1.0!arena_map_new"},
		"_speedups/load":                   {"_speedups.cpython-311-x86_64-linux-gnu.so!load"},
		"beam.smp/erts_mseg_alloc":         {"beam.smp!os_mmap", "beam.smp!erts_mseg_alloc"},
		"app/Arena::grow":                  {"app!GCToOSInterface::VirtualCommit", "app!Arena<std::pair<A, B>>::grow"},
		"app/do_mmap_leak":                 {"app!do_mmap_leak", "app!serve"},
		"app/map_pages":                    {"app!xmmap", "app!map_pages", "app!main"},
		"app/main":                         {"app!main", "libc.so.6!__libc_start_main"},
		"libwrap/safe_mmap":                {"libwrap.so!safe_mmap", "app!load"},
		"app/b.(*T).Open":                  {"app!example.com/a/b.(*T).Open"},
		"app/<Pool as Source>::grow":       {"app!<Pool as Source>::grow"},
		"(no module)/(no symbol)":          {},
		"app/…" + strings.Repeat("x", 120): {"app!" + strings.Repeat("x", 500)},
	} {
		if row := nameOf(stackOf(frames...)); row.module+"/"+row.function != want {
			t.Errorf("%q is called %v, want %s", frames, row, want)
		}
	}
}

func TestRowsAreBoundedAndKeepTheirNames(t *testing.T) {
	var names Names
	rows := map[name]bool{}
	for i := range 10 * maxNames {
		rows[names.of(stackOf(fmt.Sprintf("lib%d.so!load", i)))] = true
	}
	if first := names.of(stackOf("lib0.so!load")); len(rows) > 2*maxNames+1 || first != (name{"lib0", "load"}) {
		t.Errorf("there are %d rows, and the first is %v", len(rows), first)
	}
}

// fakePages holds the pages that are not absent, by their numbers. It cannot pass over the others.
type fakePages struct {
	states   map[uint64]target.PageState
	examined int
}

func (f *fakePages) PageStates(address uint64, into []target.PageState) error {
	for i := range into {
		into[i] = f.states[address/target.PageSize+uint64(i)]
	}
	f.examined += len(into)
	return nil
}

func (*fakePages) NextOccupied(_, _ uint64) (uint64, error) { return 0, errors.ErrUnsupported }

func (f *fakePages) fill(first, count uint64, state target.PageState) *fakePages {
	if f.states == nil {
		f.states = map[uint64]target.PageState{}
	}
	for n := range count {
		f.states[first+n] = state
	}
	return f
}

func pages(count int64) int64 { return count * int64(target.PageSize) }

// merged returns one mapping from page 0 on, in which each of some sites has so many pages.
func merged(m model.Mapping, from target.Pages, sizes ...int64) Subject {
	heap := tracker.New(0).NewHeap("main")
	for i, size := range sizes {
		heap.Apply(&wire.Event{Kind: wire.Map, Thread: uint32(i), Address: m.Size, Size: uint64(pages(size))})
		m.Size += uint64(pages(size))
	}
	m.Category, m.RSS = model.CategoryAnonymous, m.Anonymous
	return Subject{Maps: []model.Mapping{m}, Layout: heap.Layout(), Pages: func() target.Pages { return from }}
}

func private(count int64) model.Mapping {
	return model.Mapping{Anonymous: pages(count), PSS: pages(count), PrivateDirty: pages(count)}
}

func expectAmounts(t *testing.T, s *Survey, want ...amounts) {
	t.Helper()
	for i, inPages := range want {
		if got := s.pieces[i].amounts; got != (amounts{pages(inPages.whole), pages(inPages.share), pages(inPages.swapped)}) {
			t.Errorf("piece %d has %+v bytes, want %+v pages", i, got, inPages)
		}
	}
}

func TestSharedAndSwappedPagesCountInProportion(t *testing.T) {
	from := new(fakePages).fill(0, 10, target.Private).fill(10, 8, target.Swapped).fill(100, 40, target.Shared)
	m := model.Mapping{
		Anonymous: pages(50), PrivateDirty: pages(10), PSS: pages(20), Swap: pages(8), SwapPSS: model.Known(pages(4)),
	}
	expectAmounts(t, NewSurvey(merged(m, from, 100, 100), nil), amounts{18, 14, 4}, amounts{40, 10, 0})
}

func TestAPieceTooLongToExamineGetsTheRest(t *testing.T) {
	from := new(fakePages).fill(0, 10, target.Private).fill(1<<27, 30, target.Private)
	expectAmounts(t, NewSurvey(merged(private(40), from, 100, 1<<28), nil), amounts{10, 10, 0}, amounts{30, 30, 0})
	if from.examined > windowPages {
		t.Errorf("%d pages were examined", from.examined)
	}
}

func TestWithoutPagesEachPieceIsAsFullAsItWas(t *testing.T) {
	subject := merged(private(40), new(fakePages).fill(0, 8, target.Private).fill(128, 32, target.Private), 128, 128)
	before := NewSurvey(subject, nil).Density
	subject.Pages = func() target.Pages { return nil }
	expectAmounts(t, NewSurvey(subject, before), amounts{8, 8, 0}, amounts{32, 32, 0})
}

func TestACallThatAWalkHasConfirmedStaysMallocs(t *testing.T) {
	var names Names
	first, other := stackOf("app", "app"), stackOf("app")
	later := &model.Stack{Frames: first.Frames[1:]}
	names.noteMallocs(first)
	names.noteMallocs(stackOf())
	if !names.isMallocs(later) || names.isMallocs(other) || names.isMallocs(stackOf()) {
		t.Errorf("the calls of malloc are %v", names.mallocs)
	}
}

func TestWhatASourceExplainsIsNotCharged(t *testing.T) {
	survey := NewSurvey(merged(private(300), nil, 100, 100, 100), nil)
	claim := model.Range{Size: uint64(pages(40)), Category: model.CategoryAnonymous, Resident: model.Known(pages(40))}
	sample := &model.ProcessSample{Maps: survey.Maps}
	sample.Nodes = []model.Node{{Ranges: []model.Range{claim, claim}}}
	regions := []source.Region{{Start: uint64(pages(100)), Size: uint64(pages(100)), Category: "toy"}}
	owners := Sum(survey.Charges(sample, regions, &Names{}))
	if len(owners) != 1 || owners[0].Bytes != pages(160) || !owners[0].MapsForHeap {
		t.Errorf("the owners are %+v, want one with 160 pages", owners)
	}
}

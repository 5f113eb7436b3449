package tracker

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

const pageBytes = 4096

// plainPage is what the manual pages say of one page.
type plainPage struct {
	owner                                 string // the name of its thread, which stands for its site here
	maker                                 *plainSpace
	isClosed, wasOpen, isFile, isUnforked bool
}

// plainSpace is the obvious way to track an address space.
type plainSpace struct {
	heap  *Heap
	pages map[uint64]plainPage
}

func (s *plainSpace) send(kind wire.Kind, owner string, first, count uint64, traits wire.Traits) {
	s.heap.Apply(&wire.Event{Kind: wire.ThreadName, Payload: []byte(owner)})
	s.heap.Apply(&wire.Event{Kind: kind, Address: first*pageBytes | uint64(traits), Size: count * pageBytes})
}

// edit changes the mapped pages of a range, and removes those for which change returns false.
func (s *plainSpace) edit(first, count uint64, change func(*plainPage) bool) {
	for n := first; n < first+count; n++ {
		if page, isMapped := s.pages[n]; isMapped && change(&page) {
			s.pages[n] = page
		} else {
			delete(s.pages, n)
		}
	}
}

func (s *plainSpace) step(t *rapid.T) {
	const pages = 2000
	first := rapid.Uint64Range(1, pages).Draw(t, "first")
	count := rapid.OneOf(rapid.Uint64Range(1, 4), rapid.Uint64Range(1, pages/2)).Draw(t, "count")
	owner := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "owner")
	unmap := func(*plainPage) bool { return false }
	switch call := rapid.SampledFrom([]string{
		"mmap", "mmap", "many", "munmap", "failed munmap", "open", "close", "dontfork", "dofork", "mremap", "failed mremap",
	}).Draw(t, "call"); call {
	case "mmap":
		traits := rapid.SampledFrom([]wire.Traits{0, wire.Closed, wire.OfFile}).Draw(t, "traits")
		s.send(wire.Map, owner, first, count, traits)
		for n := first; n < first+count; n++ {
			s.pages[n] = plainPage{owner, s, traits == wire.Closed, traits != wire.Closed, traits == wire.OfFile, false}
		}
	case "many": // enough to fill several chunks
		for n := first; n < first+count; n++ {
			s.send(wire.Map, owner, n, 1, 0)
			s.pages[n] = plainPage{owner: owner, maker: s, wasOpen: true}
		}
	case "munmap":
		s.send(wire.Unmap, owner, first, count, 0)
		s.edit(first, count, unmap)
	case "failed munmap":
		s.send(wire.Unmap, owner, first, count, 0)
		s.send(wire.UnmapFailed, owner, first, count, 0)
	case "failed mremap":
		s.send(wire.Remapping, owner, first, count, rapid.SampledFrom([]wire.Traits{0, wire.Stays}).Draw(t, "traits"))
		s.send(wire.RemapFailed, owner, first, 1, 0)
	case "open":
		s.send(wire.Open, owner, first, count, 0)
		s.edit(first, count, func(p *plainPage) bool {
			if !p.wasOpen {
				p.owner, p.maker = owner, s
			}
			p.isClosed, p.wasOpen = false, true
			return true
		})
	case "close":
		s.send(wire.Close, owner, first, count, 0)
		s.edit(first, count, func(p *plainPage) bool { p.isClosed = true; return true })
	case "dontfork", "dofork":
		s.send(wire.Advise, owner, first, count, map[string]wire.Traits{"dontfork": wire.DontFork, "dofork": wire.DoFork}[call])
		s.edit(first, count, func(p *plainPage) bool { p.isUnforked = call == "dontfork"; return true })
	case "mremap":
		var old []plainPage // the kernel refuses a range with a hole
		for n := first; n < first+count && s.pages[n].maker != nil; n++ {
			old = append(old, s.pages[n])
		}
		if len(old) == 0 {
			return
		}
		to, size := rapid.Uint64Range(1, pages).Draw(t, "to"), rapid.Uint64Range(1, 2*count).Draw(t, "size")
		traits := rapid.SampledFrom([]wire.Traits{0, wire.Stays}).Draw(t, "traits")
		s.send(wire.Remapping, owner, first, uint64(len(old)), traits)
		s.send(wire.Remapped, owner, to, size, 0)
		if traits != wire.Stays {
			s.edit(first, uint64(len(old)), unmap)
		}
		for n := range size {
			page := old[min(int(n), len(old)-1)]
			page.owner, page.maker = owner, s
			s.pages[to+n] = page
		}
	}
}

// check compares the owner of each page, and the mapped bytes of each owner. It returns the sum of those.
func (s *plainSpace) check(t *rapid.T) (mapped int64) {
	wantOwners, wantMapped := map[uint64]string{}, map[string]int64{}
	for n, page := range s.pages {
		wantOwners[n] = page.owner
		if page.maker == s && !page.isClosed && !page.isFile {
			wantMapped[page.owner] += pageBytes
			mapped += pageBytes
		}
	}
	owners, gotMapped, count, reached := map[uint64]string{}, map[string]int64{}, 0, uint64(0)
	for region := range s.heap.Layout().Within(everywhere) {
		if region.Start < reached || region.Size == 0 {
			t.Fatalf("%+v comes after %#x", region, reached)
		}
		count, reached = count+1, region.End()
		for at := region.Start; at < region.End(); at += pageBytes {
			owners[at/pageBytes] = region.Site.thread
		}
	}
	for _, profile := range s.heap.Now().Profiles() {
		for _, sample := range profile.Samples {
			if (sample.LiveBytes() > 0) != (sample.LiveCount() > 0) {
				t.Fatalf("%d bytes are live in %d mappings", sample.LiveBytes(), sample.LiveCount())
			} else if sample.LiveBytes() != 0 {
				gotMapped[sample.Thread] += sample.LiveBytes()
			}
		}
	}
	if !maps.Equal(owners, wantOwners) || !maps.Equal(gotMapped, wantMapped) || count != s.heap.regions.count {
		t.Fatalf("%d pages and %v mapped, want %d and %v", len(owners), gotMapped, len(wantOwners), wantMapped)
	}
	return mapped
}

func TestRegionsAgreeWithPlainPages(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tracker := New(0)
		spaces := []*plainSpace{{tracker.NewHeap("main"), map[uint64]plainPage{}}}
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			s := rapid.SampledFrom(spaces).Draw(t, "space")
			if rapid.IntRange(0, 9).Draw(t, "fork") < 9 {
				s.step(t)
				continue
			}
			child := &plainSpace{s.heap.Fork(), maps.Clone(s.pages)}
			maps.DeleteFunc(child.pages, func(_ uint64, page plainPage) bool { return page.isUnforked })
			spaces = append(spaces, child)
		}
		var mapped int64
		for _, s := range spaces {
			mapped += s.check(t)
		}
		if tracker.Live() != mapped {
			t.Fatalf("the tracker holds %d bytes, want %d", tracker.Live(), mapped)
		}
	})
}

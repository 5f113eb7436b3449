package jemalloc

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/live"
	"github.com/memcensus/memcensus/internal/testenv"
)

// image is a copy of the written pages of a process, which a test may change.
type image struct {
	target.Memory // the walk calls only the methods below
	maps          allocator.Mappings
	pages         map[uint64][]byte
	swapped       uint64 // one page
	heap          heap
	// faults counts the pages that a real read would have faulted in.
	faults int
}

// capture copies a Perl that holds small and large strings, and has freed some.
func capture(t testing.TB) *image {
	t.Helper()
	command := exec.Command(testenv.Program(t, "perl"), "-e",
		`@a = map { "x" x ($_ % 40 ? $_ % 900 : 20 * $_) } 1..3000;
		undef $a[3 * $_] for 0..999; $| = 1; print "\n"; <>`)
	library, _ := filepath.Glob("/usr/lib/*/libjemalloc.so.2")
	if library == nil {
		testenv.Unavailable(t, "needs libjemalloc.so.2")
	}
	command.Env = []string{"LD_PRELOAD=" + library[0]}
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	must(t, inputErr, outputErr, command.Start())
	defer func() { _, _ = input.Close(), command.Wait() }()
	_, readErr := bufio.NewReader(output).ReadByte()
	info, infoErr := procfs.Identify(command.Process.Pid)
	process := live.New(info)
	mappings, mapsErr := procfs.ReadMapsWithSizes(info.PID)
	memory, memoryErr := process.OpenMemory()
	must(t, readErr, infoErr, mapsErr, memoryErr)
	defer memory.Close()

	w := &walker{Allocator: new(Allocator), process: process}
	if _, isPresent := w.Detect(mappings); !isPresent {
		t.Fatal("jemalloc was not detected")
	}
	m := &image{maps: mappings, pages: map[uint64][]byte{}, heap: *w.present[0]}
	for _, mapping := range mappings {
		for page := mapping.Start; page < mapping.End() && mapping.Anonymous > 0; page += target.PageSize {
			data := make([]byte, target.PageSize)
			if resident, _, _ := target.ReadSparse(memory, data, page); resident > 0 {
				m.pages[page] = data
			}
		}
	}
	return m
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func (m *image) PageStates(address uint64, into []target.PageState) error {
	for i := range into {
		page := allocator.AlignDown(address, target.PageSize) + uint64(i)*target.PageSize
		switch {
		case m.pages[page] == nil:
			into[i] = target.Absent
		case page == m.swapped:
			into[i] = target.Swapped
		default:
			into[i] = target.Private
		}
	}
	return nil
}

func (m *image) ReadResident(into []byte, address uint64, _ target.PageState) error {
	for len(into) > 0 {
		page := allocator.AlignDown(address, target.PageSize)
		if m.pages[page] == nil || page == m.swapped {
			m.faults++
			return target.ErrUnmapped
		}
		n := copy(into, m.pages[page][address-page:])
		into, address = into[n:], address+uint64(n)
	}
	return nil
}

func (m *image) word(address uint64) []byte {
	page := allocator.AlignDown(address, target.PageSize)
	if m.pages[page] == nil {
		m.pages[page] = make([]byte, target.PageSize)
	}
	return m.pages[page][address-page:][:wordSize]
}

func (m *image) get(address uint64) uint64 { return allocator.Word(m.word(address), 0) }

func (m *image) put(address, value uint64) { binary.NativeEndian.PutUint64(m.word(address), value) }

// patience is far more than any walk of an image needs.
const patience = 20 * time.Second

func (m *image) newWalk(ctx context.Context) *allocator.Walk {
	return &allocator.Walk{Context: ctx, Memory: m, Maps: m.maps, Attempts: 2}
}

func (m *image) measure(t testing.TB) (allocator.Usage, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	h := m.heap
	w := walker{process: target.Remote{Identity: model.ProcessInfo{}}, present: []*heap{&h}}
	usage, err := w.Measure(m.newWalk(ctx))
	if m.faults > 0 || ctx.Err() != nil {
		t.Errorf("%d pages were faulted in, and the deadline says %v", m.faults, ctx.Err())
	}
	return usage, err
}

// survey returns the tree, its entries and the blocks.
func (m *image) survey(t testing.TB) (at *location, entries []entry, blocks []span) {
	t.Helper()
	w := newWalk(m.newWalk(context.Background()))
	at, err := w.locate(&m.heap)
	must(t, err)
	visit := func(e entry) error {
		entries = append(entries, e)
		return nil
	}
	tree := traversal{walk: w, geometry: at.geometry, visit: visit}
	must(t, tree.table(at.root, at.levels(), 0))
	return at, entries, w.blocks
}

// replant replaces the tree with one for addresses of 57 bits, and puts its tables at the end of the largest block.
func (m *image) replant(at *location, entries []entry, blocks []span) {
	levels := geometry{57, at.pageBits}.levels()
	unused := slices.MaxFunc(blocks, func(a, b span) int { return cmp.Compare(a.Size(), b.Size()) }).End
	for _, e := range entries {
		m.put(at.root+e.page>>(at.addressBits-at.levels()[0])*wordSize, 0)
	}
	for _, e := range entries {
		table, shift := at.root, uint(57)
		for depth, bits := range levels[:2] {
			shift -= bits
			slot := table + e.page>>shift%(1<<bits)*wordSize
			if m.get(slot) == 0 {
				unused -= wordSize << depth << levels[depth+1]
				m.put(slot, unused)
			}
			table = m.get(slot)
		}
		const flagBits = 5
		slot := table + e.page>>at.pageBits%(1<<levels[2])*2*wordSize
		m.put(slot, e.record)
		m.put(slot+wordSize, e.tag>>packedBits<<flagBits|e.tag%(1<<flagBits))
	}
}

func TestAWideTreeGivesTheSameSizes(t *testing.T) {
	m := capture(t)
	narrow, narrowErr := m.measure(t)
	m.replant(m.survey(t))
	wide, wideErr := m.measure(t)
	must(t, narrowErr, wideErr)
	at, _, _ := m.survey(t)
	if at.addressBits != 57 || narrow.Live == 0 || !slices.Equal(wide.Classes, narrow.Classes) {
		t.Errorf("a tree of %d bits gave %+v, want %+v", at.addressBits, wide, narrow)
	}
}

func TestUnsoundHeaps(t *testing.T) {
	eachRecord := func(entries []entry, change func(record uint64)) {
		for _, e := range slices.CompactFunc(entries, func(a, b entry) bool { return a.record == b.record }) {
			change(e.record)
		}
	}
	isDamage := func(err error) bool { return errors.As(err, new(allocator.Damage)) }
	for name, c := range map[string]struct {
		spoil   func(m *image, at *location, entries []entry)
		isRight func(error) bool
	}{
		"records of another release": {
			func(m *image, _ *location, entries []entry) {
				eachRecord(entries, func(r uint64) { m.put(r, m.get(r)%(2*slabBit)|m.get(r)>>14<<16) })
			},
			func(err error) bool { return errors.Is(err, errUnknown) },
		},
		"overwritten records": {
			func(m *image, _ *location, entries []entry) {
				eachRecord(entries, func(r uint64) { m.put(r+atSize, 1<<40) })
			},
			isDamage,
		},
		"one leaf in every slot": {
			func(m *image, at *location, entries []entry) {
				leaf := m.get(at.root + entries[0].page>>(at.addressBits-at.levels()[0])*wordSize)
				for slot := range uint64(1) << at.levels()[0] {
					m.put(at.root+slot*wordSize, leaf)
				}
			},
			func(err error) bool { return err != nil },
		},
		"a record in swap": {
			func(m *image, _ *location, entries []entry) {
				m.swapped = allocator.AlignDown(entries[len(entries)/2].record, target.PageSize)
			},
			func(err error) bool { return errors.Is(err, allocator.ErrSwapped) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := capture(t)
			at, entries, _ := m.survey(t)
			c.spoil(m, at, entries)
			if usage, err := m.measure(t); !c.isRight(err) {
				t.Errorf("got %d live bytes and the error %v", usage.Live, err)
			}
		})
	}
}

func TestExtentsMidChangeGiveAnEstimate(t *testing.T) {
	m := capture(t)
	exact, exactErr := m.measure(t)
	_, entries, _ := m.survey(t)
	for _, e := range entries {
		if e.record%(10*2*recordAlignment) == 0 {
			m.put(e.record+atSize, 0)
		}
	}
	got, err := m.measure(t)
	must(t, exactErr, err)
	if exact.IsEstimate || !got.IsEstimate || got.Resident() != exact.Resident() || got.Live < exact.Live ||
		got.Live > exact.Live+exact.Stranded {
		t.Errorf("got %+v, and at rest %+v", got, exact)
	}
}

// FuzzWalk changes the tables of a real process. Its input is triples of words: which of the written words
// to change, the bits of it to keep, and those to flip.
func FuzzWalk(f *testing.F) {
	m := capture(f)
	at, entries, blocks := m.survey(f)
	written := []uint64{at.firstBlock, at.firstBlock + atBlockLink, entries[0].record, entries[0].record + atSize}
	for _, page := range slices.Sorted(maps.Keys(m.pages)) {
		isTable := m.heap.variables.Holds(page) ||
			slices.ContainsFunc(blocks, func(s span) bool { return s.Holds(page) })
		for address := page; isTable && address < page+target.PageSize; address += wordSize {
			if m.get(address) != 0 {
				written = append(written, address)
			}
		}
	}
	const all = ^uint64(0)
	for _, seed := range [][]uint64{{}, {0, all, 1 << 30}, {1, all, blockAlignment}, {2, all, slabBit, 3, 0, all}} {
		input, _ := binary.Append(nil, binary.LittleEndian, seed)
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for ; len(input) >= 3*wordSize; input = input[3*wordSize:] {
			address := written[allocator.Word(input, 0)%uint64(len(written))]
			defer m.put(address, m.get(address))
			m.put(address, m.get(address)&allocator.Word(input, wordSize)^allocator.Word(input, 2*wordSize))
		}
		u, err := m.measure(t)
		var classes uint64
		for _, class := range u.Classes {
			classes += uint64(class.Bytes)
		}
		if err == nil && (u.Untouched > u.Live || u.FreeResident > u.Free || classes != u.Live ||
			u.Releasable+u.Stranded > u.FreeResident || u.ReleasableShared > u.Releasable) {
			t.Errorf("got %+v", u)
		}
	})
}

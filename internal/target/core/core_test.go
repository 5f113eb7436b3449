package core

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
)

// The pages of the sample: two of a file, of which the core has the first, one anonymous, and one
// anonymous that the core lacks.
const sampleStart = 1 << 30

func encode(values ...any) (data []byte) {
	for _, value := range values {
		data, _ = binary.Append(data, binary.LittleEndian, value)
	}
	return data
}

func pageOf(letter string) []byte { return bytes.Repeat([]byte(letter), int(target.PageSize)) }

func sample(change func(header *elf.Header64, segments []elf.Prog64)) []byte {
	page := target.PageSize
	note := func(kind uint32, content []byte) []byte {
		return encode([]uint32{5, uint32(len(content)), kind}, []byte("CORE\x00\x00\x00\x00"), content)
	}
	notes := slices.Concat(
		note(uint32(elf.NT_PRSTATUS), nil),
		note(noteAuxv, encode([]uint64{procfs.AuxEntry, sampleStart, procfs.AuxPageSize, page})),
		note(noteFiles, encode([]uint64{1, page, sampleStart, sampleStart + 2*page, 0}, []byte("/../app\x00"))))
	header := elf.Header64{Type: uint16(elf.ET_CORE), Phoff: 64, Phnum: 4}
	copy(header.Ident[:], "\x7fELF\x02\x01")
	const notesAt, load = 64 + 4*56, uint32(elf.PT_LOAD)
	pagesAt := notesAt + uint64(len(notes))
	segments := []elf.Prog64{
		{Type: uint32(elf.PT_NOTE), Off: notesAt, Filesz: uint64(len(notes))},
		{Type: load, Flags: 4, Off: pagesAt, Vaddr: sampleStart, Filesz: page, Memsz: 2 * page},
		{Type: load, Flags: 6, Off: pagesAt + page, Vaddr: sampleStart + 2*page, Filesz: page, Memsz: page},
		{Type: load, Flags: 6, Vaddr: sampleStart + 3*page, Memsz: page},
	}
	change(&header, segments)
	return encode(header, segments, notes, pageOf("a"), pageOf("c"))
}

func unchanged(*elf.Header64, []elf.Prog64) {}

func read(data []byte, root string) (*Process, error) {
	return Read(bytes.NewReader(data), int64(len(data)), root)
}

func TestPagesThatWereLeftOutComeOnlyFromTheSameFile(t *testing.T) {
	root, page := t.TempDir(), int(target.PageSize)
	p, err := read(sample(unchanged), root)
	if err != nil {
		t.Fatal(err)
	}
	memory, _ := p.OpenMemory()
	for first, want := range map[string][]byte{
		"a": slices.Concat(pageOf("a"), pageOf("b"), pageOf("c")),
		"x": pageOf("a"),
	} {
		if err := os.WriteFile(filepath.Join(root, "app"), append(pageOf(first), pageOf("b")...), 0o600); err != nil {
			t.Fatal(err)
		}
		got := make([]byte, 4*page)
		if n, err := memory.ReadAt(got, sampleStart); !bytes.Equal(got[:n], want) || !errors.Is(err, target.ErrNotResident) {
			t.Errorf("with a file that begins with %s, read %d bytes, and then: %v", first, n, err)
		}
	}
	if _, err := memory.ReadAt(make([]byte, 1), sampleStart-1); !errors.Is(err, target.ErrUnmapped) {
		t.Errorf("a read before the first mapping gave %v", err)
	}
	if got := target.Resident(memory, sampleStart+1, 5*target.PageSize).OrZero(); got != int64(2*page-1) {
		t.Errorf("%d bytes are resident", got)
	}
	if _, err := target.OpenWritable(p); !errors.Is(err, target.ErrUnsupported) {
		t.Errorf("opening it for writing gave %v", err)
	}
}

func TestABadCoreIsRefusedWithTheReason(t *testing.T) {
	whole := sample(unchanged)
	for name, bad := range map[string]struct {
		data []byte
		want string
	}{
		"text":       {[]byte("hello"), "not the core file"},
		"a program":  {sample(func(h *elf.Header64, _ []elf.Prog64) { h.Type = uint16(elf.ET_DYN) }), "not the core file"},
		"32 bits":    {sample(func(h *elf.Header64, _ []elf.Prog64) { h.Ident[elf.EI_CLASS] = 1 }), "64-bit"},
		"cut":        {whole[:len(whole)-1], "ulimit -c"},
		"an overlap": {sample(func(_ *elf.Header64, s []elf.Prog64) { s[1].Memsz *= 2 }), "damaged"},
		"a cut note": {sample(func(_ *elf.Header64, s []elf.Prog64) { s[0].Filesz-- }), "damaged"},
		"too many mappings": {
			append(sample(func(h *elf.Header64, _ []elf.Prog64) { h.Phnum, h.Shoff = 0xffff, uint64(len(whole)) }),
				encode(elf.Section64{Info: maxMappings + 1})...),
			"limit of 1048576 mappings",
		},
	} {
		if _, err := read(bad.data, t.TempDir()); err == nil || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("%s: got %v, want %q", name, err, bad.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample(unchanged))
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := read(data, root)
		if err != nil {
			return
		}
		_, _ = p.OpenExecutable() // the root is empty
		maps, _ := p.Mappings()
		memory, _ := p.OpenMemory()
		for i, m := range maps {
			if i > 0 && m.Start < maps[i-1].End() || m.RSS > int64(len(data)) {
				t.Fatalf("the mappings are %+v", maps)
			}
			if _, err := memory.ReadAt(make([]byte, m.RSS), int64(m.Start)); err != nil {
				t.Fatalf("what the core holds of %+v cannot be read: %v", m, err)
			}
			_, _ = memory.ReadAt(make([]byte, 16), int64(m.End()-8))
		}
	})
}

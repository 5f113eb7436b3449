package tracker

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/memcensus/memcensus/internal/format/hprof"
	"github.com/memcensus/memcensus/internal/model"
)

// maxContextBytes bounds what the recorder keeps of one JVM's names and stacks.
const (
	maxContextBytes = 256 << 20
	entryBytes      = 128 // about what a map's entry and a small struct cost
)

// Binary names the addresses of one library.
type Binary interface {
	Frame(address uint64) *model.Frame
}

type class struct{ name, loader string }

type method struct {
	name, file string
	lines      []uint64 // the first bytecode index << 32 | the line
}

// place is a line of a method, or an address in a library.
type place struct {
	method *method
	binary Binary
	at     uint64
}

// frame and stack get their model's form when it is first asked for, and outside any
// lock: a library's symbols take time to read.
type frame struct {
	place
	naming sync.Once
	named  *model.Frame
}

type stack struct {
	frames []*frame // innermost first
	cut    bool
	naming sync.Once
	named  *model.Stack
}

type contexts struct {
	open    func(path string, address uint64) Binary
	bytes   int
	threads map[uint64]string
	classes map[uint64]class
	methods map[uint64]*method
	modules map[uint64]Binary
	frames  map[place]*frame
	// Stacks that differ only within a line are one, and byContent finds it.
	stacks, byContent map[uint64]*stack
	seed              maphash.Seed
	unknown           *stack
}

func newContexts(open func(string, uint64) Binary) contexts {
	return contexts{
		open: open, threads: map[uint64]string{}, classes: map[uint64]class{}, methods: map[uint64]*method{},
		modules: map[uint64]Binary{}, frames: map[place]*frame{}, stacks: map[uint64]*stack{},
		byContent: map[uint64]*stack{}, seed: maphash.MakeSeed(), unknown: &stack{cut: true},
	}
}

func (c *contexts) isFull() bool { return c.bytes > maxContextBytes }

// enter adds a context, unless it is known: the agent repeats those that it has forgotten.
func enter[T any](c *contexts, table map[uint64]T, r Record, build func() T) {
	if _, known := table[r.word(0)]; !known && !c.isFull() {
		c.bytes += entryBytes + len(r.words)/2 + len(r.texts)
		table[r.word(0)] = build()
	}
}

func (c *contexts) define(r Record) {
	switch r.kind {
	case kindThread:
		enter(c, c.threads, r, func() string { return r.name(0) })
	case kindClass:
		enter(c, c.classes, r, func() class { return class{className(r.name(0)), loaderName(r.name(1), r.word(1))} })
	case kindMethod:
		enter(c, c.methods, r, func() *method { return newMethod(r) })
	case kindModule:
		enter(c, c.modules, r, func() Binary {
			c.bytes += 1 << 16 // opening one is dear
			return c.open(r.text(0), r.word(1))
		})
	case kindStack:
		enter(c, c.stacks, r, func() *stack { return c.newStack(r) })
	}
}

// name returns a text that came from JVMTI, whose UTF-8 is the JVM's modified one.
func (r Record) name(i int) string { return hprof.DecodeName([]byte(r.text(i))) }

func newMethod(r Record) *method {
	m := &method{name: className(r.name(0)) + "." + r.name(1), file: r.name(2)}
	for i := 1; i < r.wordCount(); i++ {
		m.lines = append(m.lines, r.word(i))
	}
	slices.Sort(m.lines)
	return m
}

// line returns 0 for a native method, and for one that was compiled without lines.
func (m *method) line(index uint64) uint64 {
	after, _ := slices.BinarySearch(m.lines, (index+1)<<32)
	if after == 0 {
		return 0
	}
	return m.lines[after-1] & (1<<31 - 1)
}

func (c *contexts) newStack(r Record) *stack {
	s := &stack{cut: r.word(1) != 0, frames: make([]*frame, 0, r.wordCount()/2)}
	var hash maphash.Hash
	hash.SetSeed(c.seed)
	for i := 2; i+1 < r.wordCount(); i += 2 {
		p := place{c.methods[r.word(i)], c.modules[r.word(i)], r.word(i + 1)}
		if p.method != nil {
			p.at = p.method.line(p.at)
		} else if p.binary == nil {
			s.cut = true
			break
		}
		if c.frames[p] == nil {
			c.frames[p] = &frame{place: p}
			c.bytes += entryBytes
		}
		s.frames = append(s.frames, c.frames[p])
		maphash.WriteComparable(&hash, c.frames[p])
	}
	maphash.WriteComparable(&hash, s.cut)
	if same := c.byContent[hash.Sum64()]; same != nil {
		return same
	}
	c.byContent[hash.Sum64()] = s
	return s
}

func (f *frame) model() *model.Frame {
	f.naming.Do(func() {
		if f.method == nil {
			f.named = f.binary.Frame(f.at)
		} else {
			line := model.Line{Function: f.method.name, File: f.method.file, Number: int(f.at)}
			f.named = &model.Frame{Kind: model.FrameManaged, Lines: []model.Line{line}}
		}
	})
	return f.named
}

func (s *stack) model() *model.Stack {
	s.naming.Do(func() {
		s.named = &model.Stack{Cut: s.cut, Frames: make([]*model.Frame, len(s.frames))}
		for i, f := range s.frames {
			s.named.Frames[len(s.frames)-1-i] = f.model()
		}
	})
	return s.named
}

var primitives = map[string]string{
	"Z": "boolean", "B": "byte", "C": "char", "S": "short", "I": "int", "J": "long", "F": "float", "D": "double",
}

// className turns "[Ljava/lang/String;" into "java.lang.String[]".
func className(signature string) string {
	element := strings.TrimLeft(signature, "[")
	name, isPrimitive := primitives[element]
	if !isPrimitive {
		name = strings.TrimSuffix(strings.TrimPrefix(element, "L"), ";")
		// A hidden class, such as a lambda's, ends in an address that differs from run to run.
		name, _, _ = strings.Cut(name, ".")
		name = strings.ReplaceAll(name, "/", ".")
	}
	return name + strings.Repeat("[]", len(signature)-len(element))
}

func loaderName(signature string, number uint64) string {
	if number == 0 {
		return "bootstrap"
	}
	return fmt.Sprintf("%s #%d", className(signature), number)
}

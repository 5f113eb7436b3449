package tracker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/hprof"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
)

// maxContextBytes bounds what the recorder keeps of one JVM's names and stacks.
const (
	maxContextBytes = 256 << 20
	entryBytes      = 128      // about what a map's entry and a small struct cost
	moduleBytes     = 64 << 10 // and what an open library does
)

type class struct{ name, loader string }

type method struct {
	name, file string
	lines      []uint64 // the first bytecode index << 32 | the line
}

// location is a line of a method, or an address in a library.
type location struct {
	method *method
	binary agent.Binary
	at     uint64
}

// contexts holds the threads, classes, methods, libraries and stacks that the agent has defined, by its ids.
type contexts struct {
	open    func(path string, address uint64) agent.Binary
	bytes   int
	threads map[uint64]string
	classes map[uint64]class
	methods map[uint64]*method
	modules map[uint64]agent.Binary
	stacks  map[uint64]*agent.Stack
	table   *agent.StackTable[location]
}

func newContexts(open func(string, uint64) agent.Binary) contexts {
	return contexts{
		open: open, threads: map[uint64]string{}, classes: map[uint64]class{}, methods: map[uint64]*method{},
		modules: map[uint64]agent.Binary{}, stacks: map[uint64]*agent.Stack{}, table: agent.NewStackTable[location](),
	}
}

func (c *contexts) isFull() bool {
	return c.bytes+entryBytes*c.table.Locations() > maxContextBytes || c.table.IsFull()
}

// addContext adds a context, unless it is known: the agent repeats those that it has forgotten.
func addContext[T any](c *contexts, table map[uint64]T, r Record, build func() T) {
	if _, known := table[r.word(0)]; !known && !c.isFull() {
		c.bytes += entryBytes + len(r.words)/2 + len(r.texts)
		table[r.word(0)] = build()
	}
}

func (c *contexts) define(r Record) {
	switch r.kind {
	case kindThread:
		addContext(c, c.threads, r, func() string { return r.name(0) })
	case kindClass:
		addContext(c, c.classes, r, func() class {
			return class{className(r.name(0)), loaderName(r.name(1), r.word(1))}
		})
	case kindMethod:
		addContext(c, c.methods, r, func() *method { return newMethod(r) })
	case kindModule:
		addContext(c, c.modules, r, func() agent.Binary {
			c.bytes += moduleBytes
			return c.open(r.text(0), r.word(1))
		})
	case kindStack:
		addContext(c, c.stacks, r, func() *agent.Stack { return c.newStack(r) })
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

// line returns the source line of a bytecode index. It is 0 for a native method, and for one
// that was compiled without lines.
func (m *method) line(index uint64) uint64 {
	after, _ := slices.BinarySearch(m.lines, (index+1)<<32)
	if after == 0 {
		return 0
	}
	return m.lines[after-1] & (1<<31 - 1)
}

// newStack interns a stack by its lines, so those that differ only within a line are one.
func (c *contexts) newStack(r Record) *agent.Stack {
	indexes := make([]uint32, 0, r.wordCount()/2)
	for i := 2; i+1 < r.wordCount(); i += 2 {
		l := location{c.methods[r.word(i)], c.modules[r.word(i)], r.word(i + 1)}
		if l.method != nil {
			l.at = l.method.line(l.at)
		} else if l.binary == nil {
			return c.table.Intern(indexes, true)
		}
		index := c.table.Index(l)
		if index == 0 {
			return c.table.Intern(indexes, true)
		}
		indexes = append(indexes, index)
	}
	return c.table.Intern(indexes, r.word(1) != 0)
}

// Frame implements agent.Location.
func (l location) Frame() *model.Frame {
	if l.method == nil {
		return l.binary.Frame(l.at)
	}
	line := model.Line{Function: l.method.name, File: l.method.file, Number: int(l.at)}
	return &model.Frame{Kind: model.FrameManaged, Lines: []model.Line{line}}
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

// Package hprof reads the heap dumps of Java virtual machines and of Android.
//
// The file is read twice. The first pass finds the classes and where each object
// lies; the second, on several cores, turns fields into edges. Primitive values
// stay in the file, and are fetched when someone asks for them.
package hprof

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// Limits, far above what real dumps hold.
const (
	MaxClasses    = 1 << 22
	MaxClassDepth = 4096
	maxNameBytes  = 4096 // longer names are cut
	maxWarnings   = 8
)

var cost = heapgraph.Cost{PerObject: 40, PerReference: 8}

var traits = heapgraph.Traits{
	Runtime: "Java", Family: "HPROF",
	WhyNoNewObjects: "a Java object's id changes when it moves, so new objects cannot be told from old ones",
	WhyNoSpaces:     "only Android dumps have several heaps",
	WhyNoContexts:   "only V8 snapshots have native contexts",
}

const magic = "JAVA PROFILE 1.0"

// Sniff reports whether a file that starts with head is a heap dump.
func Sniff(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

// dump is an open HPROF file, and what has been read from it so far.
type dump struct {
	file    io.ReaderAt
	size    int64
	idSize  int
	version string
	graph   *heapgraph.Graph

	offsets heapgraph.Column // of each object's record
	classes []*class         // by ClassID
	byID    map[uint64]*class
	names   nameTable
}

// Read returns the object graph of a dump. A cut or damaged file gives what is
// intact, with warnings. The file must stay open while the graph is in use.
func Read(file io.ReaderAt, size int64, options heapgraph.Options) (*heapgraph.Graph, error) {
	layout, err := ParseLayout(options.Layout)
	if err != nil && options.Layout != "" {
		return nil, err
	}
	d := &dump{file: file, size: size, graph: &heapgraph.Graph{Traits: traits}, byID: map[uint64]*class{}}
	d.graph.Details = d
	scan := newScanner(d, options)
	if err := d.readHeader(scan.cursor); err != nil {
		return nil, err
	}
	if err := scan.records(); err != nil {
		return nil, err
	}
	if err := d.resolveClasses(scan); err != nil {
		return nil, err
	}
	slots := scan.arraySlots + d.fieldSlots()
	// Many slots are null, so for now only the objects can rule a dump out.
	if objects := int64(d.graph.Len()); options.Admit(objects, 0, cost) != nil {
		return nil, options.Admit(objects, slots, cost)
	}

	options.Report("indexing objects", 0, 0)
	index := newIndex(&d.graph.IDs)
	layout = d.chooseLayout(index, layout)
	if err := d.link(index, layout, slots, options); err != nil {
		return nil, err
	}
	d.describeClasses(index)
	d.addRoots(scan, index)
	if d.isAndroid() {
		d.addNativeSizes()
		d.addSuspects()
	}
	return d.graph, nil
}

func (d *dump) readHeader(c *cursor) error {
	const longest = len(magic) + 3
	name, _, ended := bytes.Cut(c.take(int(min(int64(longest), d.size))), []byte{0})
	if !Sniff(name) && c.err == nil {
		return errors.New("this is not an HPROF heap dump")
	}
	d.version = strings.TrimPrefix(string(name), "JAVA PROFILE ")
	c.seek(int64(len(name)) + 1)
	d.idSize = int(c.u4())
	millis := int64(c.u8())
	switch {
	case c.err != nil:
		return c.err
	case c.cut:
		return errors.New("the dump ends inside its header; copy or take it again")
	case !ended || d.version < "1.0.1" || d.version > "1.0.3":
		return fmt.Errorf("HPROF version %q is not supported; memcensus reads 1.0.1 to 1.0.3", d.version)
	case d.idSize != 4 && d.idSize != 8:
		return fmt.Errorf("the header gives ids of %d bytes, not 4 or 8; copy the file again, as binary", d.idSize)
	}
	c.idSize = d.idSize
	d.graph.Format = "HPROF " + d.version
	if taken := time.UnixMilli(millis).UTC(); millis > 0 && taken.Year() < 10000 {
		d.graph.Taken = taken
	}
	return nil
}

func (d *dump) warn(format string, args ...any) {
	switch warnings := &d.graph.Warnings; {
	case len(*warnings) < maxWarnings:
		*warnings = append(*warnings, fmt.Sprintf(format, args...))
	case len(*warnings) == maxWarnings:
		*warnings = append(*warnings, "further damage is not listed")
	}
}

// warnOfLoss marks the graph as partial, and says which part could not be read.
func (d *dump) warnOfLoss(format string, args ...any) {
	d.graph.Partial = true
	d.warn(format, args...)
}

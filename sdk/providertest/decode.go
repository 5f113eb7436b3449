package providertest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	memcensus "github.com/memcensus/memcensus/sdk"
	"github.com/memcensus/memcensus/sdk/internal/wire"
)

// decoder reads the records that the SDK wrote, so it trusts their form and
// checks only what a provider can get wrong.
type decoder struct {
	Result
	path string // of the latest node
	// byDefault holds the paths whose edge gives way to another.
	byDefault map[string]bool
	frames    []memcensus.Frame
	faults    []error
}

func decode(records string) (Result, error) {
	d := decoder{Result: Result{Nodes: map[string]Node{}}, byDefault: map[string]bool{}}
	for line := range strings.Lines(records) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		switch verb, fields := fields[0], fields[1:]; verb {
		case "node":
			d.readNode(fields[0], fields[1:])
		case "segment":
			d.readNode("shared_memory/"+fields[0]+"-"+fields[1], fields[2:])
		case "heap", "part":
			d.readHeap(verb, fields)
		case "profile", "frame", "sample":
			d.readProfile(verb, fields)
		default:
			node := d.Nodes[d.path]
			d.readDetail(&node, verb, fields)
			d.Nodes[d.path] = node
		}
	}
	return d.Result, errors.Join(d.faults...)
}

func (d *decoder) refuse(format string, args ...any) {
	d.faults = append(d.faults, fmt.Errorf(format, args...))
}

// number reads a field or the value of an option.
func number(field string) int64 {
	n, _ := strconv.ParseInt(field[strings.IndexByte(field, '=')+1:], 10, 64)
	return n
}

func text(field string) string {
	plain, _ := wire.Unescape(field)
	return plain
}

func (d *decoder) readPath(field string) (path string, private bool) {
	const maxDepth = 63
	elements := strings.Split(field, "/")
	for i, escaped := range elements {
		element, isPrivate := wire.Unescape(escaped)
		elements[i], private = strings.ReplaceAll(element, "/", `\`), private || isPrivate
	}
	path = strings.Join(elements, "/")
	if slices.Contains(elements, "") || len(elements) > maxDepth || path == "global" {
		d.refuse(`the path %q has an empty element or more than %d, or is "global" itself`, path, maxDepth)
	}
	return path, private
}

func (d *decoder) readNode(field string, size []string) {
	const maxSize = 1 << 48
	path, private := d.readPath(field)
	node := d.Nodes[path]
	node.Private = node.Private || private
	if len(size) > 0 {
		bytes := number(size[0])
		if bytes < 0 || bytes > maxSize {
			d.refuse("%s has the impossible size %d", path, bytes)
		}
		node.Size, node.HasSize = combine(path, node.Size, bytes), true
	}
	d.path, d.Nodes[path] = path, node
}

// combine joins two mentions, which for something shared mean the same bytes.
func combine(path string, a, b int64) int64 {
	if strings.HasPrefix(path, "global/") || strings.HasPrefix(path, "shared_memory/") {
		return max(a, b)
	}
	return a + b
}

func (d *decoder) readDetail(node *Node, verb string, fields []string) {
	switch verb {
	case "weak":
		node.Weak = true
	case "range":
		address, _ := strconv.ParseUint(fields[0], 10, 64)
		node.Ranges = append(node.Ranges, Range{uintptr(address), number(fields[1])})
		if number(fields[1]) < 0 {
			d.refuse("a range of %s has a negative size", d.path)
		}
	case "from":
		allocator, _ := d.readPath(fields[0])
		d.addEdge(node, Node{From: allocator}, false)
	case "owns":
		target, _ := d.readPath(fields[0])
		d.addEdge(node, Node{Owns: target, Importance: int32(number(fields[1]))}, len(fields) > 2)
	case "number":
		d.addEntry(node, text(fields[0]), Entry{Number: number(fields[1]), Unit: text(fields[2])})
	case "text":
		var entry Entry
		entry.Text, entry.Private = wire.Unescape(fields[1])
		d.addEntry(node, text(fields[0]), entry)
	}
}

func (d *decoder) addEdge(node *Node, edge Node, byDefault bool) {
	switch first := node.From == "" && node.Owns == ""; {
	case first || d.byDefault[d.path] && !byDefault:
		node.From, node.Owns, node.Importance = edge.From, edge.Owns, edge.Importance
		d.byDefault[d.path] = byDefault
	case byDefault:
	case node.From == edge.From && node.Owns == edge.Owns:
		node.Importance = max(node.Importance, edge.Importance)
	default:
		d.refuse("%s has edges to both %s and %s; give each part a node of its own",
			d.path, node.From+node.Owns, edge.From+edge.Owns)
	}
}

func (d *decoder) addEntry(node *Node, name string, entry Entry) {
	const maxEntries = 64
	if name == "" || name == "size" || name == "effective_size" {
		d.refuse("an entry of %s cannot be named %q", d.path, name)
	}
	if node.Entries == nil {
		node.Entries = map[string]Entry{}
	}
	if earlier, known := node.Entries[name]; known {
		if earlier.Unit == entry.Unit {
			earlier.Number = combine(d.path, earlier.Number, entry.Number)
		}
		entry = earlier
	}
	node.Entries[name] = entry
	if len(node.Entries) > maxEntries {
		d.refuse("%s has more than %d entries", d.path, maxEntries)
	}
}

// option returns the value of key=value among fields, or "".
func option(fields []string, key string) string {
	for _, field := range fields {
		if value, found := strings.CutPrefix(field, key+"="); found {
			return text(value)
		}
	}
	return ""
}

var heapName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

func (d *decoder) readHeap(verb string, fields []string) {
	usage := memcensus.Usage(option(fields, "usage"))
	if verb == "part" {
		heap := &d.Heaps[len(d.Heaps)-1]
		path, _ := d.readPath(fields[0])
		part := memcensus.Part{Path: path, Usage: usage}
		if role := text(fields[1]); role != "live" {
			part.Role = memcensus.Role(role)
		}
		heap.Parts = append(heap.Parts, part)
		return
	}
	heap := memcensus.Heap{Name: text(fields[0]), Parent: option(fields, "parent"), Usage: usage}
	heap.Collected = option(fields, "collected") == "1"
	if !heapName.MatchString(heap.Name) {
		d.refuse(`%q is no name for a heap; use a letter and up to 63 more letters, digits, "_" and "-"`, heap.Name)
	}
	d.Heaps = append(d.Heaps, heap)
}

func (d *decoder) readProfile(verb string, fields []string) {
	switch verb {
	case "profile":
		d.frames = nil
		d.Profiles = append(d.Profiles, memcensus.Profile{Heap: text(fields[0]), Interval: number(fields[1])})
	case "frame":
		d.frames = append(d.frames, memcensus.Frame{
			Function: text(fields[0]), File: text(fields[1]), Line: int(number(fields[2])),
		})
	case "sample":
		s := memcensus.Sample{
			AllocatedBytes: number(fields[0]), AllocatedCount: number(fields[1]),
			FreedBytes: number(fields[2]), FreedCount: number(fields[3]),
			Cut: len(fields) > 5,
		}
		for _, frame := range strings.FieldsFunc(fields[4], func(r rune) bool { return r == ',' }) {
			s.Stack = append(s.Stack, d.frames[number(frame)])
		}
		profile := &d.Profiles[len(d.Profiles)-1]
		if min(s.FreedBytes, s.FreedCount) < 0 || s.FreedBytes > s.AllocatedBytes || s.FreedCount > s.AllocatedCount {
			d.refuse("a sample of the heap %q frees less than nothing, or more than it allocated", profile.Heap)
		}
		profile.Samples = append(profile.Samples, s)
	}
}

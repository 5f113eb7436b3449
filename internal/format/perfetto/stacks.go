package perfetto

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/memcensus/memcensus/internal/format/protowalk"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol"
)

// stackNames says what the ids in a sequence's heap samples mean, until the
// sequence is cleared. A definition may follow its first use.
type stackNames struct {
	stacks   map[uint64]*model.Stack
	tasks    map[uint64]thread
	counters map[uint64]string // the heap, or empty if it does not count bytes
	isUsed   bool
	// defined holds the entries that stacks are made from, by their field in InternedData.
	defined map[definition][]byte
}

type definition struct {
	table protowire.Number
	id    uint64
}

func (n *stackNames) count() int {
	if n == nil {
		return 0
	}
	return len(n.defined) + len(n.tasks) + len(n.counters)
}

func (s *sequence) stackNames() *stackNames {
	if s.names == nil {
		s.names = &stackNames{defined: map[definition][]byte{}}
	}
	return s.names
}

func (s *sequence) define(table protowire.Number, entry protowalk.Message) {
	switch table {
	case internedTasks:
		define(&s.stackNames().tasks, entry.Number(internedID), threadOf(entry))
	case internedCounters:
		define(&s.stackNames().counters, entry.Number(internedID), heapOf(entry))
	case internedFunctions, internedFrames, internedCallstacks,
		internedBuildIDs, internedPaths, internedSourcePaths, internedMappings:
		s.stackNames().defined[definition{table, entry.Number(internedID)}] = slices.Clone(entry.Data)
	}
}

func (n *stackNames) entry(table protowire.Number, id uint64) protowalk.Message {
	return protowalk.Parse(n.defined[definition{table, id}], new(bool))
}

func (n *stackNames) text(table protowire.Number, id uint64) string {
	return n.entry(table, id).TextOf(internedText)
}

// unknownStack stands for a callstack that the trace does not define.
var unknownStack = &model.Stack{Cut: true}

func (n *stackNames) stack(id uint64) *model.Stack { return cmp.Or(n.stacks[id], unknownStack) }

// resolve turns the definitions into stacks, once no more can come.
func (h *heaps) resolve(n *stackNames) {
	if n == nil || !n.isUsed {
		return
	}
	frames, modules := map[uint64]*model.Frame{}, map[uint64]*model.Module{}
	frameOf := func(id uint64) *model.Frame {
		if frames[id] == nil {
			m := n.entry(internedFrames, id)
			mapping := m.Number(frameMapping)
			if _, seen := modules[mapping]; !seen {
				modules[mapping] = h.module(n, mapping)
			}
			frames[id] = h.stacks.Frame(modules[mapping], m.Number(frameAddress), model.Line{
				Function: demangled(n.text(internedFunctions, m.Number(frameFunction))),
				File:     n.text(internedSourcePaths, m.Number(frameSource)),
				Number:   int(uint32(m.Number(frameLine))),
			})
		}
		return frames[id]
	}
	for key := range n.defined {
		if key.table != internedCallstacks {
			continue
		}
		var stack []*model.Frame
		for _, id := range numbersOf(n.entry(key.table, key.id), callstackFrames) {
			stack = append(stack, frameOf(id))
		}
		cut := len(stack) > 0 && len(stack[0].Lines) > 0 && stack[0].Lines[0].Function == model.CutName
		if cut {
			stack = stack[1:]
		}
		define(&n.stacks, key.id, h.stacks.Stack(stack, cut))
	}
	n.defined = nil
}

// demangled returns the readable form of a symbol of C++ or Rust, and any other name as it is.
func demangled(name string) string {
	if strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R") {
		return symbol.ReadableName(name)
	}
	return name
}

func numbersOf(m protowalk.Message, field protowire.Number) (numbers []uint64) {
	for m.NextOf(field) {
		numbers = m.AppendNumbers(numbers)
	}
	return numbers
}

// maxPathParts bounds what a mapping can make of a few bytes of ids.
const maxPathParts = 64

func (h *heaps) module(n *stackNames, id uint64) *model.Module {
	m := n.entry(internedMappings, id)
	var parts []string
	for _, part := range numbersOf(m, mappingPath) {
		if len(parts) < maxPathParts {
			parts = append(parts, n.text(internedPaths, part))
		}
	}
	module := model.Module{Path: strings.Join(parts, "/"), BuildID: buildID(n.text(internedBuildIDs, m.Number(mappingBuildID)))}
	if len(parts) > 1 && !strings.HasPrefix(module.Path, "/") {
		module.Path = "/" + module.Path
	}
	if module == (model.Module{}) {
		return nil
	}
	key := moduleKey(module)
	switch known := h.modules[key]; {
	case known == nil:
		h.modules[key] = &module
	// Chromium's children overwrite their name with their command line.
	case strings.Contains(known.Path, " ") && !strings.Contains(module.Path, " ") && module.Path != "":
		known.Path = module.Path
	}
	return h.modules[key]
}

func moduleKey(module model.Module) string { return cmp.Or(module.BuildID, module.Path) }

// buildID returns lower-case hex. heapprofd writes the bytes. Chromium writes the first
// 16 as a Windows GUID, whose first three groups are reversed, and then a 0.
func buildID(text string) string {
	if strings.Trim(text, "0123456789abcdefABCDEF") != "" {
		return hex.EncodeToString([]byte(text))
	}
	if len(text) == 33 && text[32] == '0' {
		id, _ := hex.DecodeString(text[:32])
		slices.Reverse(id[:4])
		slices.Reverse(id[4:6])
		slices.Reverse(id[6:8])
		return hex.EncodeToString(id)
	}
	return strings.ToLower(text)
}

type symbolKey struct {
	module  string
	address uint64
}

func (h *heaps) noteSymbols(m protowalk.Message) {
	module := moduleKey(model.Module{Path: m.TextOf(symbolsPath), BuildID: buildID(m.TextOf(symbolsBuildID))})
	for m.NextOf(symbolsAddresses) {
		var lines []model.Line
		for symbols := m.Inner(); symbols.NextOf(symbolLines); {
			line := symbols.Inner()
			lines = append(lines, model.Line{
				Function: line.TextOf(lineFunction), File: line.TextOf(lineFile), Number: int(uint32(line.Number(lineNumber))),
			})
		}
		slices.Reverse(lines) // the innermost comes first
		h.symbols[symbolKey{module, m.Inner().Number(symbolAddress)}] = lines
	}
}

func (h *heaps) applySymbols() {
	h.stacks.EachFrame(func(frame *model.Frame) {
		if frame.Module == nil {
			return
		}
		if lines := h.symbols[symbolKey{moduleKey(*frame.Module), frame.Address}]; len(lines) > 0 {
			frame.Lines = lines
		}
	})
	h.stacks, h.symbols = nil, nil
}

// Package zebra is the source of a made-up runtime, and the worked example of docs/architecture.md.
package zebra

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

var heap = model.Heap{
	Name: "zebra", Title: "Zebra", Objects: []string{"objects"}, Collected: true, Usage: model.UsageManaged, Colour: 6,
	Parts: []model.Part{{Path: "spare", Role: model.RoleFree}},
}

// Factory declares the source.
var Factory = source.Factory{
	Name: heap.Name, Rank: source.Runtime, Heaps: model.Heaps{heap},
	New: func(source.Host, source.Options) (source.Source, error) { return zebraSource{}, nil },
}

type zebraSource struct{}

func (zebraSource) Close() error { return nil }

// Open takes the programs that export the runtime's state.
func (zebraSource) Open(process target.Process) (source.Instance, bool) {
	program, err := target.OpenProgram(process)
	if err != nil {
		return nil, false
	}
	defer program.Close()
	address, isZebra := program.Lookup("zebra_state")
	return &instance{process, address}, isZebra
}

type instance struct {
	process target.Process
	address uint64
}

// state is the runtime's own account of its heap.
type state struct{ Arena, ArenaSize, Objects, Collections, LiveAfterCollection int64 }

func (*instance) Close() {}

func (i *instance) Collect(context.Context, source.Subject, source.Request) (result source.Result) {
	s, err := i.read()
	if err != nil {
		result.Problems = []model.Problem{{Source: heap.Name, Text: "its heap cannot be read: " + err.Error()}}
		return result
	}
	result.Nodes = []model.Node{
		model.NewNode("zebra/objects", model.Known(s.Objects),
			model.NumberEntry(model.CyclesEntry, model.UnitCount, s.Collections),
			model.BytesEntry(model.LiveAfterGCEntry, s.LiveAfterCollection)),
		model.NewNode("zebra/spare", model.Known(s.ArenaSize-s.Objects)),
	}
	result.Regions = []source.Region{{Start: uint64(s.Arena), Size: uint64(s.ArenaSize), Category: heap.Name}}
	return result
}

func (i *instance) read() (s state, err error) {
	memory, err := i.process.OpenMemory()
	if err != nil {
		return s, err
	}
	defer memory.Close()
	err = binary.Read(io.NewSectionReader(memory, int64(i.address), int64(binary.Size(s))), binary.NativeEndian, &s)
	return s, err
}

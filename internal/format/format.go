// Package format opens the files that memcensus reads. Each format is a package
// below this one, and is recognised by a file's content, never by its name.
package format

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/format/aboutmemory"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/format/chrometrace"
	"github.com/memcensus/memcensus/internal/format/dmd"
	"github.com/memcensus/memcensus/internal/format/hprof"
	"github.com/memcensus/memcensus/internal/format/meminfo"
	"github.com/memcensus/memcensus/internal/format/perfetto"
	"github.com/memcensus/memcensus/internal/format/pprof"
	"github.com/memcensus/memcensus/internal/format/smaps"
	"github.com/memcensus/memcensus/internal/format/v8heap"
	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/model"
)

// reader reads one file format. It has read for a recording, or readGraph for a heap dump.
type reader struct {
	name      string // plural, for messages
	sniff     func(head []byte) bool
	read      func(*Input) (*model.Recording, error)
	readGraph graphReader
}

type graphReader func(*Input, heapgraph.Options) (*heapgraph.Graph, error)

// readers lists every format, in the order in which they are tried. Heap dumps come first.
var readers = []reader{
	{name: "HPROF files of Java and Android", sniff: hprof.Sniff, readGraph: randomAccessGraph(hprof.Read)},
	{name: "V8 heap snapshots", sniff: v8heap.Sniff, readGraph: streamingGraph(v8heap.Read)},
	{name: "memcensus recordings", sniff: census.Sniff, read: randomAccess(census.Read)},
	{name: "Perfetto traces", sniff: perfetto.Sniff, read: randomAccess(perfetto.Read)},
	{name: "Chromium's JSON traces", sniff: chrometrace.Sniff, read: randomAccess(chrometrace.Read)},
	{name: "pprof heap profiles", sniff: pprof.Sniff, read: streaming(pprof.Read)},
	{name: "Firefox's DMD files", sniff: dmd.Sniff, read: streaming(dmd.Read)},
	{name: "Android's dumpsys meminfo", sniff: meminfo.Sniff, read: streaming(meminfo.Read)},
	{name: "copies of /proc/PID/smaps", sniff: smaps.Sniff, read: streaming(smaps.Read)},
	// Last, because it searches any JSON object for a report.
	{name: "Firefox's memory reports", sniff: aboutmemory.Sniff, read: streaming(aboutmemory.Read)},
}

func streaming(read func(io.Reader) (*model.Recording, error)) func(*Input) (*model.Recording, error) {
	return func(input *Input) (*model.Recording, error) { return read(input) }
}

func randomAccess(read func(io.ReaderAt, int64) (*model.Recording, error)) func(*Input) (*model.Recording, error) {
	return func(input *Input) (*model.Recording, error) {
		file, size, err := input.RandomAccess()
		if err != nil {
			return nil, err
		}
		return read(file, size)
	}
}

func streamingGraph(read func(io.Reader, heapgraph.Options) (*heapgraph.Graph, error)) graphReader {
	return func(input *Input, options heapgraph.Options) (*heapgraph.Graph, error) { return read(input, options) }
}

func randomAccessGraph(read func(io.ReaderAt, int64, heapgraph.Options) (*heapgraph.Graph, error)) graphReader {
	return func(input *Input, options heapgraph.Options) (*heapgraph.Graph, error) {
		options.Report("unpacking", 0, 0)
		file, size, err := input.RandomAccess()
		if err != nil {
			return nil, err
		}
		return read(file, size, options)
	}
}

// Read returns the recording in a file of any format that we know, with its secrets masked.
// The input must stay open for as long as dumps are loaded.
func Read(input *Input) (*model.Recording, error) {
	if IsHeapDump(input) {
		return nil, errors.New(input.Name + " is a heap dump; read it with `memcensus heap`")
	}
	var names []string
	for _, reader := range readers {
		if reader.read == nil {
			continue
		}
		names = append(names, reader.name)
		if !reader.sniff(input.Head) {
			continue
		}
		recording, err := reader.read(input)
		if errors.Is(err, aboutmemory.ErrNoReport) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", input.Name, err)
		}
		if input.Damage != nil && len(recording.Warnings) == 0 {
			recording.Warnings = []string{"the compressed file is cut or damaged; what is intact is shown"}
		}
		return recording.Rewritten(secret.Masker{}), nil
	}
	return nil, errors.New(input.Name + " is in no format that memcensus knows; it reads " + strings.Join(names, ", "))
}

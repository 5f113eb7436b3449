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
	"github.com/memcensus/memcensus/internal/format/meminfo"
	"github.com/memcensus/memcensus/internal/format/perfetto"
	"github.com/memcensus/memcensus/internal/format/pprof"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// readers lists the formats that hold a recording.
var readers = []struct {
	name  string
	sniff func(head []byte) bool
	read  func(*Input) (*model.Recording, error)
}{
	{"memcensus recordings", census.Sniff, randomAccess(census.Read)},
	{"Perfetto traces", perfetto.Sniff, randomAccess(perfetto.Read)},
	{"Chromium's JSON traces", chrometrace.Sniff, randomAccess(chrometrace.Read)},
	{"pprof heap profiles", pprof.Sniff, streaming(pprof.Read)},
	{"Firefox's DMD files", dmd.Sniff, streaming(dmd.Read)},
	{"Android's dumpsys meminfo", meminfo.Sniff, streaming(meminfo.Read)},
	{"copies of /proc/PID/smaps", procfs.SniffSmaps, streaming(procfs.ReadSmaps)},
	// Last, because it searches any JSON object for a report.
	{"Firefox's memory reports", aboutmemory.Sniff, streaming(aboutmemory.Read)},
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

// Read returns the recording in a file of any format that we know, with its secrets masked.
// The input must stay open for as long as dumps are loaded.
func Read(input *Input) (*model.Recording, error) {
	if IsHeapDump(input) {
		return nil, errors.New(input.Name + " is a heap dump; read it with `memcensus heap`")
	}
	var names []string
	for _, reader := range readers {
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

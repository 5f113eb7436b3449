package hotspot

import (
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/memcensus/memcensus/internal/format/hsperf"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

// ErrNoCounters reports a JVM that keeps none, or has not made them yet.
var ErrNoCounters = errors.New("it keeps no performance counters; start it without -XX:-UsePerfData")

// Counters are a JVM's performance counters as of the last Refresh. They are copied
// and not mapped, since a file that its owner shortens would kill whoever maps it.
type Counters struct {
	*hsperf.Counters
	source io.ReaderAt // their file, or the JVM's memory
	close  func()
	offset int64
	buffer []byte
}

// OpenCounters reads the counters from their file or, if there is none, from the JVM's memory.
func OpenCounters(process target.Process, maps []model.Mapping) (*Counters, error) {
	c := &Counters{}
	var size uint64
	if m := findCountersFile(maps); m != nil {
		if file, err := process.OpenMapped(m); err == nil {
			c.source, c.close, size = file, func() { _ = file.Close() }, m.Size
		}
	}
	if c.source == nil {
		r, err := openReader(process, maps, nil)
		if err != nil {
			return nil, fmt.Errorf("its performance counters are in no file that can be read, and %w", err)
		}
		c.source, c.close = r.memory, r.memory.Close
		c.offset, size = int64(r.static("PerfMemory::_start")), r.static("PerfMemory::_capacity")
		if r.err != nil {
			c.Close()
			return nil, fmt.Errorf("read its performance counters: %w", r.err)
		}
	}
	err := ErrNoCounters
	if size > 0 {
		c.buffer = make([]byte, min(size, hsperf.MaxSize))
		err = c.Refresh()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// findCountersFile returns the mapping of the JVM's own counters, or nil. Going by the mappings, it
// never takes a file that a dead JVM of the same pid left behind.
func findCountersFile(maps []model.Mapping) *model.Mapping {
	const own = model.PermRead | model.PermWrite | model.PermShared // tools map other JVMs' files to read
	for i := range maps {
		if m := &maps[i]; m.Perms == own && strings.HasPrefix(path.Base(path.Dir(m.Path)), "hsperfdata_") {
			return m
		}
	}
	return nil
}

// Refresh reads the counters again. After an error they must not be used.
func (c *Counters) Refresh() error {
	if _, err := c.source.ReadAt(c.buffer, c.offset); errors.Is(err, io.EOF) {
		return errors.New("its performance counters have been cut short")
	} else if err != nil {
		return fmt.Errorf("read its performance counters: %w", err)
	}
	if c.Counters == nil || c.Outdated() {
		parsed, err := hsperf.Parse(c.buffer)
		if err != nil {
			return err
		}
		c.Counters = parsed
	}
	if end, _ := c.Number("sun.rt.createVmEndTime"); end == 0 {
		return ErrStarting
	}
	return nil
}

// Close lets go of the file or the memory.
func (c *Counters) Close() { c.close() }

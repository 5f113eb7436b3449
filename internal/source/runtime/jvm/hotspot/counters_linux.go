package hotspot

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/memcensus/memcensus/internal/format/hsperf"
	"github.com/memcensus/memcensus/internal/model"
)

// ErrNoCounters reports a JVM that keeps none, or has not made them yet.
var ErrNoCounters = errors.New("it keeps no performance counters; start it without -XX:-UsePerfData")

// Counters are a JVM's performance counters as of the last Refresh. They are copied
// and not mapped, since a file that its owner shortens would kill whoever maps it.
type Counters struct {
	*hsperf.Counters
	file   *os.File
	offset int64
	buffer []byte
}

// OpenCounters reads the counters from their file or, if there is none, from the
// JVM's memory.
func OpenCounters(pid int, maps []model.Mapping) (*Counters, error) {
	c := &Counters{}
	var size uint64
	var err error
	if m := findCountersFile(maps); m != nil {
		c.file, _ = openMapped(pid, m) // failing that, its memory is read
		size = m.Size
	}
	if c.file == nil {
		structs, structsErr := OpenStructs(pid, maps)
		if structsErr != nil {
			return nil, fmt.Errorf("its performance counters are in no file that can be read, and %w", structsErr)
		}
		c.file, c.offset, size = structs.memory, int64(structs.static("PerfMemory::_start")), structs.static("PerfMemory::_capacity")
	}
	if err = ErrNoCounters; size > 0 {
		c.buffer = make([]byte, min(size, hsperf.MaxSize))
		err = c.Refresh()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Refresh reads the counters again. After an error they must not be used.
func (c *Counters) Refresh() error {
	if _, err := c.file.ReadAt(c.buffer, c.offset); errors.Is(err, io.EOF) {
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
		return hsperf.ErrNotReady
	}
	return nil
}

// Close lets go of the file.
func (c *Counters) Close() { _ = c.file.Close() }

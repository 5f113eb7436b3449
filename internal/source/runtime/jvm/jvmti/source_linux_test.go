//go:build amd64 || arm64

package jvmti

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"testing"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
)

// The kinds of record, from agents/jvmti/src/wire.h.
const kindHello, kindStatus, kindAllocate = 1, 3, 9

func record(kind byte, text string, words ...uint64) []byte {
	data := binary.NativeEndian.AppendUint16([]byte{kind, 0}, uint16(len(words)))
	data = binary.NativeEndian.AppendUint32(data, uint32(8*len(words)+len(text)))
	data, _ = binary.Append(data, binary.NativeEndian, words)
	return append(data, text...)
}

// playAgent connects as an agent in this process would. It allocates 100 bytes for each command that
// has tracking on, and passes on the command's interval.
func playAgent(t *testing.T, p *profiler) <-chan int64 {
	t.Helper()
	conn, err := net.Dial("unix", p.listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	intervals := make(chan int64, 16)
	go func() {
		defer close(intervals)
		defer conn.Close()
		_, _ = conn.Write(record(kindHello, p.token+"\x00", 1))
		for command := make([]byte, 16); ; {
			if _, err := io.ReadFull(conn, command); err != nil {
				return
			}
			serial, interval := binary.NativeEndian.Uint64(command), int64(binary.NativeEndian.Uint64(command[8:]))
			if interval >= 0 {
				_, _ = conn.Write(record(kindAllocate, "", 0, serial, 0, 0, 0, 100, 0, 0))
			}
			_, _ = conn.Write(record(kindStatus, "", serial))
			intervals <- interval
		}
	}()
	return intervals
}

func TestAnAgentFollowsTheTrackingAndADumpWaitsForIt(t *testing.T) {
	started, err := newProfiler(sourcetest.NewHost(), source.Options{Heap: &source.HeapOptions{Paused: true}})
	if err != nil {
		t.Fatal(err)
	}
	p, driver := started.(*profiler), sourcetest.Driver{Source: started}
	intervals := playAgent(t, p)
	if first := <-intervals; first != -1 {
		t.Errorf("a paused agent is told %d", first)
	}
	if change := p.SetTracking(t.Context(), 0, true); change.Outcome != source.Changed || <-intervals != DefaultInterval {
		t.Errorf("starting gave %+v", change)
	}

	self, _ := procfs.Identify(os.Getpid())
	subject := source.Subject{Proc: self, Sample: &model.ProcessSample{}}
	result := driver.Collect(t.Context(), subject, source.Request{Detail: model.Detailed, Explicit: true})
	if len(result.Profiles) != 1 || result.Profiles[0].Samples[0].LiveBytes() != 200 {
		t.Errorf("got %+v", result.Profiles)
	}
	if !result.Covers.Has(wellknown.Java, source.Collections) {
		t.Error("the counters' source would repeat its collections")
	}
	if err := driver.Close(); err != nil {
		t.Error(err)
	}
	// This ends once the agent has seen the hang-up.
	for interval := range intervals {
		if interval != DefaultInterval {
			t.Errorf("a dump set the interval to %d", interval)
		}
	}
}

func TestNativeMemoryCategoriesBecomeNodesWithoutASize(t *testing.T) {
	nodes := parseNMT(`Total: reserved=5693, committed=372
-                 Java Heap (reserved=4096, committed=256)
                            (mmap: reserved=4096, committed=256)
-    Native Memory Tracking (reserved=12, committed=11)
`)
	if len(nodes) != 2 || nodes[0].Path != "java/nmt/java-heap" || nodes[0].Size.IsKnown() ||
		nodes[1].Entries[0].Number != 11 || nodes[1].Entries[1].Number != 12 {
		t.Errorf("got %+v", nodes)
	}
}

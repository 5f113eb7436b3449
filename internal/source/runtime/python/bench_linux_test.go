package python

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/format/mapped"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target/live"
	"github.com/memcensus/memcensus/internal/testenv"
)

// BenchmarkCensus gives the CPU time for each GiB, on heaps of about that size.
func BenchmarkCensus(b *testing.B) {
	for _, heap := range []struct{ name, expression string }{
		{"instances", "[Order(n) for n in range(3_400_000)]"},
		{"floats", "[n + 0.5 for n in range(26_000_000)]"},
		{"records", "[{'id': n, 'name': f'name {n}', 'tags': [n]} for n in range(2_900_000)]"},
		{"large-strings", "[str(n) * 150 for n in range(1_050_000)]"},
		{"large-instances", "[Wide() for n in range(1_250_000)]"},
		{"large-dicts", "[dict.fromkeys(range(30)) for n in range(850_000)]"},
	} {
		b.Run(heap.name, func(b *testing.B) {
			command := exec.Command(testenv.Program(b, "/usr/bin/python3"), "-c", `
import gc, sys
gc.disable()
class Wide: __slots__ = [f"field{n}" for n in range(100)]
class Order:
    def __init__(self, n): self.number, self.note, self.lines = n, f"order {n}", [n + 0.5]
held = `+heap.expression+`
print(flush=True)
sys.stdin.read()`)
			_, _ = command.StdinPipe()
			output, _ := command.StdoutPipe()
			if err := command.Start(); err != nil {
				b.Fatal(err)
			}
			defer func() { _, _ = command.Process.Kill(), command.Wait() }()
			_, _ = bufio.NewReader(output).ReadString('\n')
			process := live.New(model.ProcessInfo{Image: model.Image{PID: command.Process.Pid}})
			maps := readMaps(command.Process.Pid)
			layout := new(finder).find(process, maps).objects
			var cpu time.Duration
			var bytes uint64
			for b.Loop() {
				cpu += pace.CPUCost(func() {
					found, err := countObjects(b.Context(), process, maps, layout)
					if err != nil {
						b.Fatal(err)
					}
					for _, row := range found.rows {
						bytes += row.bytes
					}
				})
			}
			b.ReportMetric(float64(bytes>>20)/float64(b.N), "MiB")
			b.ReportMetric(cpu.Seconds()/float64(bytes)*(1<<30), "cpu-s/GiB")
		})
	}
}

func readMaps(pid int) (maps []model.Mapping) {
	text, _ := os.ReadFile(procfs.Path(pid, "smaps"))
	for line := range bytes.SplitSeq(bytes.TrimSpace(text), []byte("\n")) {
		if m, path, isNew := procfs.ParseMapping(line); isNew {
			m.Path = string(path)
			maps = append(maps, m)
		} else {
			procfs.SetMappingField(&maps[len(maps)-1], line)
		}
	}
	mapped.Categorize(maps)
	return maps
}

package headroom

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/memcensus/memcensus/internal/model"
)

const mib = 1 << 20

func TestEveryLimitIsHeldAgainstTheCost(t *testing.T) {
	type files = map[string]string
	size := func(mebibytes int) string { return fmt.Sprintln(mebibytes * mib) }
	const pod, app = "cg/pod/", "cg/pod/app/"
	roomy := files{
		"proc/7/limits": "Max data size  unlimited  unlimited  bytes\n", "proc/7/status": "VmSize: 102400 kB\nVmData: 102400 kB\n",
		"proc/7/cgroup": "0::/pod/app\n", "proc/8/cgroup": "0::/other\n",
		"proc/meminfo":        "MemAvailable: 9999999 kB\nCommitLimit: 204800 kB\nCommitted_AS: 153600 kB\n",
		"proc/self/mountinfo": "1 0 0:1 / /cg rw - cgroup2 none rw\n",
		app + "memory.max":    "max\n", app + "memory.current": size(100), pod + "memory.current": size(900),
	}
	version1 := func(file string) files {
		return files{
			"proc/7/cgroup": "4:memory:/pod/app\n", "proc/self/mountinfo": "1 0 0:1 /pod/app /cg rw - cgroup none rw,memory\n",
			"cg/memory.usage_in_bytes": size(100), "cg/memory.stat": "hierarchical_memory_limit " + file,
		}
	}
	inMemory := func(writer int) []file { return []file{{dir: "/tmp", writer: writer, inMemory: true}} }
	for name, c := range map[string]struct {
		changes files
		copies  []file
		want    string
	}{
		"no limit":          {},
		"data":              {changes: files{"proc/7/limits": "Max data size " + size(199)}, want: "(ulimit -d) leaves 99.0 MiB"},
		"data, just enough": {changes: files{"proc/7/limits": "Max data size " + size(200)}},
		"address space":     {changes: files{"proc/7/limits": "Max address space " + size(150)}, want: "(ulimit -v) leaves 50.0 MiB"},
		"the machine":       {changes: files{"proc/meminfo": "MemAvailable: 51200 kB\n"}, want: "the machine leaves 50.0 MiB"},
		"no overcommit":     {changes: files{"proc/sys/vm/overcommit_memory": "2\n"}, want: "commit limit leaves 50.0 MiB"},
		"memory.high":       {changes: files{app + "memory.high": size(150)}, want: "memory.high of the cgroup /pod/app leaves 50.0 MiB"},
		"siblings":          {changes: files{pod + "memory.max": size(950)}, want: "memory.max of the cgroup /pod leaves 50.0 MiB"},
		"page cache":        {changes: files{pod + "memory.max": size(950), pod + "memory.stat": "inactive_file " + size(50)}},
		"mapped files": {
			changes: files{pod + "memory.max": size(950), pod + "memory.stat": "active_file " + size(50) + "file_mapped " + size(40)},
			want:    "leaves 60.0 MiB",
		},
		"a hidden ancestor":     {changes: version1(size(150)), want: "hierarchical_memory_limit of the cgroup /pod/app leaves 50.0 MiB"},
		"a hidden cgroup":       {changes: files{"proc/self/mountinfo": ""}, want: "cannot be read from here"},
		"its tmpfs":             {changes: files{app + "memory.max": size(220)}, copies: inMemory(7), want: "140 MiB more for it with the file in /tmp"},
		"another's tmpfs":       {changes: files{app + "memory.max": size(220)}, copies: inMemory(8)},
		"one copy on a disk":    {copies: []file{{free: model.Known(50 * mib)}}},
		"two copies on a disk":  {copies: []file{{free: model.Known(50 * mib)}, {free: model.Known(50 * mib)}}, want: "may take 80.0 MiB"},
		"limits out of reading": {changes: files{"proc/7/limits": ""}, want: "its limits cannot be read"},
	} {
		texts, root := maps.Clone(roomy), fstest.MapFS{}
		maps.Copy(texts, c.changes)
		for name, text := range texts {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		cost := Cost{Resident: 100 * mib, Data: 100 * mib, AddressSpace: 100 * mib, File: 40 * mib, Cause: "it"}
		if err := (system{root}).check(7, cost, c.copies); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestAThreadNeedsRoomInEveryCgroup(t *testing.T) {
	for membership, mount := range map[string]string{"0::/pod/app": "cgroup2 none rw", "4:memory:/\n3:pids:/pod/app": "cgroup none rw,pids"} {
		for current, isRefused := range map[string]bool{"98": false, "99": true} {
			root := fstest.MapFS{}
			for name, text := range map[string]string{
				"proc/7/cgroup": membership, "proc/self/mountinfo": "1 0 0:1 / /cg rw - " + mount,
				"cg/pod/app/pids.max": "max", "cg/pod/app/pids.current": "9", "cg/pod/pids.max": "100", "cg/pod/pids.current": current,
			} {
				root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
			}
			if err := (system{root}).checkThread(7, 1); (err != nil) != isRefused {
				t.Errorf("%q with %s of 100 threads: %v", membership, current, err)
			}
		}
	}
}

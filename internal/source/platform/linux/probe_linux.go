package linux

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
)

// Ability is one thing that this machine and user may be able to measure.
type Ability struct {
	Name  string
	Works bool
	// Otherwise says what happens without it, and how to get it.
	Otherwise string
}

// Probe tries each of the kernel's interfaces on this process.
func Probe() []Ability {
	var f files
	self := &member{tid: os.Getpid(), dir: "/proc/self"}
	rollup, _ := f.read("/proc/self/smaps_rollup")
	hasRollup := procfs.ParseRollup(rollup).PSSAnon.IsKnown()
	maps, _ := f.readMaps("/proc/self/smaps", nil)
	followsMapFiles := false
	if len(maps) > 0 {
		_, err := statFile(self.mapFile(&maps[0]))
		followsMapFiles = err == nil
	}
	_, hasKcmp := compareAddressSpaces(self.tid, self.tid)
	var cgroup cgroupReader
	cgroup.locateProcess(&f, self.dir)
	scope, _ := f.read("/proc/sys/kernel/yama/ptrace_scope")
	ptraceScope := strings.TrimSpace(string(scope))
	mayTraceAny := ptraceScope == "" || ptraceScope == "0" || ptraceScope != "3" && hasCapability(unix.CAP_SYS_PTRACE)

	var exits accounts
	exits.open()
	defer exits.close()

	if procfs.IsGVisor() {
		return sandboxAbilities(len(maps) > 0)
	}
	return []Ability{
		{"footprint of your own processes", len(maps) > 0,
			"/proc/PID/smaps is unreadable, so every size is an estimate. Mount /proc, on a kernel with CONFIG_PROC_PAGE_MONITOR."},
		{"exact totals", hasRollup,
			"Totals are summed from mappings, which is slower and a little low. Linux 5.3 has them ready."},
		{"exact polls", machineCounters().isSummed || machineCounters().worstError(1) == 0,
			"This kernel's cheap counters lag on so many CPUs, " +
				"so sizes between dumps are known only within a range. Use Linux 6.16."},
		{"other users' processes", hasCapability(unix.CAP_SYS_PTRACE),
			"They get an estimate from cheap counters. " + fixWith(procfs.SysPtrace)},
		{"unmapped shared memory", followsMapFiles,
			"Shared memory with no name and no descriptor, such as PostgreSQL's, counts only as far as it is mapped. " + fixWith(procfs.SysAdmin)},
		{"memory exclusive to a subtree", hasCapability(unix.CAP_SYS_ADMIN) && unix.Access("/proc/kpagecount", unix.R_OK) == nil,
			"Pages that only the target's own processes share are left out of that size. " + fixWith(procfs.SysAdmin)},
		{"shared address spaces", hasKcmp,
			"vfork children are recognised by their counters instead. Allow kcmp in the seccomp profile."},
		{"quick discovery of children", hasChildrenFiles(),
			"All of /proc is read after each fork. Use a kernel with CONFIG_PROC_CHILDREN."},
		{"exit status of any process", keepsExitStatus(),
			"A killed process goes unnoticed if its parent reaps it between two polls. Use Linux 6.15, or run with --every-process."},
		{"peak of every short process", exits.isWhole(),
			"Of processes shorter than a poll, only the largest under `run` has its peak. Run as root outside any container, on Linux 5.19, or with --every-process."},
		{"--every-process", ptraceScope != "3" && (ptraceScope != "2" || hasCapability(unix.CAP_SYS_PTRACE)),
			fmt.Sprintf("kernel.yama.ptrace_scope is %s. Set it to 1, or at 2 run as root.", ptraceScope)},
		{"the runtime of a running Go program", mayTraceAny,
			fmt.Sprintf("kernel.yama.ptrace_scope is %s, so it stays anonymous memory. At 1 use `memcensus run`; below 3 run as root, with CAP_SYS_PTRACE.", ptraceScope)},
		{"record --heap", (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") && mayTraceAny,
			"Attaching needs amd64 or arm64, and kernel.yama.ptrace_scope at 0, or below 3 for root with CAP_SYS_PTRACE. `memcensus run --heap` needs no permission."},
		{"cgroup usage and limit", cgroup.found && cgroup.location.Read(os.DirFS(cgroup.location.MountPoint)) != nil,
			"No limit or OOM count is shown. Mount /sys/fs/cgroup and enable the memory controller."},
	}
}

// fixWith returns a sentence on how to get a capability.
func fixWith(capability procfs.Capability) string {
	fix := procfs.Remedy(capability, "run as root, with "+capability.String())
	return strings.ToUpper(fix[:1]) + fix[1:] + "."
}

// sandboxAbilities is Probe under gVisor, where no right and no setting helps.
func sandboxAbilities(hasMaps bool) []Ability {
	return []Ability{
		{"footprint of your own processes", hasMaps, "/proc/PID/smaps is unreadable, so every size is an estimate."},
		{"exact totals", false,
			"gVisor does not say which pages are shared or touched. " +
				"Sizes are fitted to the sandbox's total, and have a margin."},
		{"peaks between polls", false,
			"gVisor counts no page faults and keeps no high-water marks. " +
				"Under `run`, the largest process's is still known."},
		{"runtimes and allocators, read from outside", false,
			"gVisor has no pagemap, so a read could make a process grow. `memcensus run --heap` profiles from inside."},
		{"record --heap, heap dumps and SDK clients", false,
			"gVisor does not show what a thread is doing, nor who is behind a socket. Use `memcensus run --heap`."},
	}
}

func hasCapability(capability int) bool {
	var data [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &data[0])
	return err == nil && data[capability/32].Effective&(1<<(capability%32)) != 0
}

// keepsExitStatus starts a child that ends at once, and asks for its status after
// reaping it.
func keepsExitStatus() bool {
	pidfd := -1
	child, err := os.StartProcess("/bin/sh", []string{"sh", "-c", ""}, &os.ProcAttr{Sys: &unix.SysProcAttr{PidFD: &pidfd}})
	if err != nil {
		return false
	}
	_, err = child.Wait()
	defer descriptor(pidfd).close()
	_, kept := reapedStatus(descriptor(pidfd))
	return err == nil && kept
}

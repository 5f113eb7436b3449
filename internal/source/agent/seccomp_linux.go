package agent

import (
	"strconv"

	"github.com/memcensus/memcensus/internal/procfs"
)

// SeccompFilters returns whether seccomp restricts a process, and by how many filters. A filter may
// kill the process for an agent's system calls. Kernels before 5.9 give no count.
func SeccompFilters(pid int) (isFiltered bool, count uint64) {
	status := procfs.ReadAttributes(pid)
	count, _ = strconv.ParseUint(status["Seccomp_filters"], 10, 64)
	return status["Seccomp"] != "" && status["Seccomp"] != "0", count
}

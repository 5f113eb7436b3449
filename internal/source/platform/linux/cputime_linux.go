package linux

import "time"

// CPUTime returns how long a process has run, or 0 if it is gone.
func CPUTime(pid int) time.Duration {
	nanoseconds, _ := cpuTime(pid)
	return time.Duration(nanoseconds)
}

package jvmti

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// settingsVariable holds "AGENT:TOKEN,SOCKET". The heap shim finds it in each process that
	// creates a JVM, and loads the agent; see agents/malloc/src/launch_java.c.
	settingsVariable = "MEMCENSUS_JAVA"
	// launchTimeout is how long a JVM that has the settings is left to the shim.
	launchTimeout = 5 * time.Second
	// firstWarningRelease is the first JDK that prints a warning when an agent is attached.
	firstWarningRelease = 21
	// ampleDescriptors is the limit from which those of the agent are not missed.
	ampleDescriptors = 128
)

const wouldWarn = "the agent did not get in at its start, and attaching might make it print a warning; " +
	"start it with -XX:+EnableDynamicAgentLoading, or use `memcensus record --heap`"

// Prepare implements source.Launcher.
func (p *profiler) Prepare(command *source.Command) error {
	command.Setenv(settingsVariable, fmt.Sprintf("%s:%s,%s", p.path, p.token, p.listener.Addr()))
	return nil
}

// findObstacle returns why an agent could harm a descendant, or "". The shim keeps the agent out for the same reasons.
func findObstacle(pid int) string {
	isFiltered, theirs := agent.SeccompFilters(pid)
	_, ours := agent.SeccompFilters(os.Getpid())
	// Filters are inherited and never removed, so a descendant with as many has ours, under which we use sockets too.
	if isFiltered && (theirs == 0 || theirs != ours) {
		return "its seccomp filter could kill it for the agent's system calls; profile it without the filter"
	}
	var descriptors unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &descriptors) == nil && descriptors.Max < ampleDescriptors {
		return "it has no descriptors to spare for the agent; raise `ulimit -n`"
	}
	return ""
}

// mayAttach reports whether to attach now to a JVM that has no agent. Under `run` its output must
// stay what it would be, and obstacle says why if that rules attaching out.
func (p *profiler) mayAttach(process target.Process, subject source.Subject) (isDue bool, obstacle string) {
	if !p.isLaunching {
		return true, ""
	}
	proc := subject.Proc
	hasSettings := bytes.Contains(procfs.Text(proc.PID, "environ"), []byte(p.token))
	if hasSettings && time.Since(p.host.Start())-proc.Start < launchTimeout {
		return false, ""
	}
	if obstacle := findObstacle(proc.PID); obstacle != "" {
		return false, obstacle
	}
	counters, err := hotspot.OpenCounters(process, subject.Sample.Maps)
	if errors.Is(err, hotspot.ErrStarting) {
		return false, ""
	}
	if err == nil {
		defer counters.Close()
		release, _ := strconv.ParseFloat(counters.Text("java.property.java.vm.specification.version"), 64)
		isInvited := strings.Contains(counters.Text("java.rt.vmArgs"), "-XX:+EnableDynamicAgentLoading")
		if isInvited || release > 0 && release < firstWarningRelease {
			return true, ""
		}
	}
	return false, wouldWarn
}

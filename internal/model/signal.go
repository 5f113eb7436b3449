package model

import (
	"slices"
	"strconv"
	"strings"
)

// signalNames holds Linux's names, whatever system reads the recording.
var signalNames = strings.Fields(`HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
	CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`)

// SignalName returns a name such as "SIGKILL".
func SignalName(signal int) string {
	if signal < 1 || signal > len(signalNames) {
		return "signal " + strconv.Itoa(signal)
	}
	return "SIG" + signalNames[signal-1]
}

// IsPolite reports whether a signal is a routine way to end a program, and no sign of a crash or a kill.
func IsPolite(signal int) bool {
	return slices.Contains([]string{"SIGHUP", "SIGINT", "SIGPIPE", "SIGTERM", "SIGUSR1", "SIGUSR2"}, SignalName(signal))
}

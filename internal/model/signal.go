package model

import (
	"strconv"
	"strings"
)

// Linux's names, whatever system reads the recording.
var signalNames = strings.Fields(`HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
	CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`)

// SignalName returns a name such as "SIGKILL".
func SignalName(signal int) string {
	if signal < 1 || signal > len(signalNames) {
		return "signal " + strconv.Itoa(signal)
	}
	return "SIG" + signalNames[signal-1]
}

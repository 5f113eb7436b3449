package procfs

import (
	"strings"
	"testing"
)

func TestRootIsNotToldToBeRootOrToGetWhatItHas(t *testing.T) {
	const all = 1<<41 - 1
	for own, want := range map[privileges]string{
		{}: "run as root",
		{isRoot: true, capabilities: all &^ (1 << 19)}:           "--cap-add SYS_PTRACE",
		{isRoot: true, capabilities: all, inUserNamespace: true}: "user namespace",
		{isRoot: true, capabilities: all}:                        "security policy",
	} {
		if got := own.remedy(SysPtrace, "run as root"); !strings.Contains(got, want) {
			t.Errorf("%+v is told %q", own, got)
		}
	}
}

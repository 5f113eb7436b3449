package procfs

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Capability is one of root's powers.
type Capability struct {
	name string // without "CAP_"
	bit  int
}

func (c Capability) String() string { return "CAP_" + c.name }

// The capabilities that reading another process may take.
var (
	SysPtrace = Capability{"SYS_PTRACE", 19}
	SysAdmin  = Capability{"SYS_ADMIN", 21}
)

// privileges describes what a process may do.
type privileges struct {
	isRoot bool
	// inUserNamespace is true if its capabilities hold only for what that namespace owns.
	inUserNamespace bool
	capabilities    uint64
}

var ownPrivileges = sync.OnceValue(func() privileges {
	own := privileges{isRoot: os.Geteuid() == 0}
	status, _ := os.ReadFile("/proc/self/status")
	if effective := regexp.MustCompile(`(?m)^CapEff:\s*(\w+)`).FindSubmatch(status); effective != nil {
		own.capabilities, _ = strconv.ParseUint(string(effective[1]), 16, 64)
	}
	users, err := os.ReadFile("/proc/self/uid_map")
	own.inUserNamespace = err == nil && strings.Join(strings.Fields(string(users)), " ") != "0 0 4294967295"
	return own
})

// HasCapability reports whether this process has a capability over the whole machine.
func HasCapability(c Capability) bool {
	own := ownPrivileges()
	return own.has(c) && !own.inUserNamespace
}

func (p privileges) has(c Capability) bool { return p.capabilities&(1<<c.bit) != 0 }

// Remedy returns the advice that follows a refusal for lack of a capability. That is forUsers, unless this
// process is root already.
func Remedy(c Capability, forUsers string) string { return ownPrivileges().remedy(c, forUsers) }

func (p privileges) remedy(c Capability, forUsers string) string {
	switch {
	case !p.isRoot:
		return forUsers
	case p.inUserNamespace:
		return "this root is only that of a user namespace, so run memcensus outside it"
	case !p.has(c):
		return fmt.Sprintf("root lacks %s here, which Docker grants with --cap-add %s", c, c.name)
	}
	return "a security policy or a sandbox refuses it even to root"
}

package node

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/procfs"
)

const (
	optionsVariable = "NODE_OPTIONS"
	defaultPort     = 9229
)

// inspectorFlags are the options of a process that concern its inspector.
type inspectorFlags struct {
	host string // empty for loopback
	port int    // 0 for any
	// openAtStart is true for --inspect.
	openAtStart bool
	// unlisted is true if the port does not tell the address of its WebSocket.
	unlisted bool
}

func readInspectorFlags(pid int) inspectorFlags {
	var options string
	for variable := range strings.SplitSeq(string(procfs.Text(pid, "environ")), "\x00") {
		if value, ok := strings.CutPrefix(variable, optionsVariable+"="); ok {
			options = value
		}
	}
	return parseInspectorFlags(options + " " + string(procfs.Text(pid, "cmdline")))
}

func parseInspectorFlags(words string) inspectorFlags {
	flags := inspectorFlags{port: defaultPort}
	list := strings.FieldsFunc(words, func(r rune) bool { return r == 0 || r == ' ' || r == '"' })
	for i, word := range list {
		name, address, hasValue := strings.Cut(word, "=")
		value := address // of an option that may also take it from the next word
		if !hasValue && i+1 < len(list) {
			value = list[i+1]
		}
		switch strings.ReplaceAll(name, "_", "-") {
		case "--inspect", "--inspect-brk", "--inspect-wait":
			flags.openAtStart = true
		case "--inspect-port", "--debug-port":
			address = value
		case "--inspect-publish-uid":
			flags.unlisted = !strings.Contains(value, "http")
			continue
		default:
			continue
		}
		colon := strings.LastIndexByte(address, ':')
		if port, err := strconv.Atoi(address[colon+1:]); err == nil {
			flags.port, address = port, address[:max(colon, 0)]
		}
		flags.host = cmp.Or(address, flags.host)
	}
	return flags
}

// among returns the port that an open inspector would have, so that the program's
// own servers get no request from us.
func (f inspectorFlags) among(ports []devtools.Port) (devtools.Port, bool) {
	for _, port := range ports {
		// One that opened at the start has the lowest descriptor.
		if int(port.Address.Port()) == f.port || f.port == 0 && f.openAtStart {
			return port, true
		}
	}
	return devtools.Port{}, false
}

// checkReachable refuses to open a port that we could not close, or that other machines could use.
func (f inspectorFlags) checkReachable(pid int) error {
	if f.unlisted {
		return errors.New("its inspector keeps its address secret; " +
			"add http to --inspect-publish-uid, or start it with `memcensus run --heap`")
	}
	if !slices.Contains([]string{"", "localhost", "[::1]"}, f.host) && !strings.HasPrefix(f.host, "127.") {
		return fmt.Errorf("its inspector would listen on %q, beyond this machine; "+
			"leave the host out of --inspect-port", clip(f.host))
	}
	if !mayReachNetworkOf(pid) {
		return errors.New("it is in another network namespace, which only root may enter; " +
			procfs.Remedy(procfs.SysAdmin, "use sudo"))
	}
	return nil
}

// mayReachNetworkOf reports whether we share a process's network namespace, or may enter it.
func mayReachNetworkOf(pid int) bool {
	theirs, _ := os.Readlink(procfs.Path(pid, "ns/net"))
	ours, _ := os.Readlink("/proc/thread-self/ns/net")
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return theirs == ours || err == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}

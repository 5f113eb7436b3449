package devtools

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Ports returns the loopback TCP ports on which the process pid itself listens, in
// the order of their descriptors. A number on its command line proves nothing:
// another program may have taken that port first.
func Ports(pid int) ([]Port, error) {
	dir := "/proc/" + strconv.Itoa(pid)
	descriptors, err := os.ReadDir(dir + "/fd")
	if err != nil {
		return nil, err
	}
	held := map[string]int{} // descriptors by inode
	for _, descriptor := range descriptors {
		link, _ := os.Readlink(dir + "/fd/" + descriptor.Name())
		if inode, ok := strings.CutPrefix(link, "socket:["); ok {
			held[strings.TrimSuffix(inode, "]")], _ = strconv.Atoi(descriptor.Name())
		}
	}
	ports := append(listening(dir, "/net/tcp", held), listening(dir, "/net/tcp6", held)...)
	slices.SortFunc(ports, func(a, b Port) int { return a.descriptor - b.descriptor })
	return ports, nil
}

// listening reads a table of sockets. A kernel without IPv6 has none for that.
func listening(dir, table string, held map[string]int) (ports []Port) {
	file, err := os.Open(dir + table)
	if err != nil {
		return nil
	}
	defer file.Close()
	const localField, stateField, inodeField, listenState = 1, 3, 9, "0A"
	for lines := bufio.NewScanner(file); lines.Scan(); {
		fields := strings.Fields(lines.Text())
		if len(fields) <= inodeField || fields[stateField] != listenState {
			continue
		}
		descriptor, isHeld := held[fields[inodeField]]
		if address, ok := parseLoopback(fields[localField]); ok && isHeld {
			dial := func(ctx context.Context) (net.Conn, error) { return dialBeside(ctx, dir, address) }
			ports = append(ports, Port{address, descriptor, dial})
		}
	}
	return ports
}

// parseLoopback reads an address such as "0100007F:2406", if loopback reaches it.
func parseLoopback(text string) (netip.AddrPort, bool) {
	hostText, portText, _ := strings.Cut(text, ":")
	words, hostErr := hex.DecodeString(hostText)
	port, portErr := strconv.ParseUint(portText, 16, 16)
	for i := 0; i+4 <= len(words); i += 4 {
		binary.NativeEndian.PutUint32(words[i:], binary.BigEndian.Uint32(words[i:]))
	}
	host, _ := netip.AddrFromSlice(words)
	host = host.Unmap()
	switch host {
	case netip.IPv4Unspecified():
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		host = netip.IPv6Loopback()
	}
	return netip.AddrPortFrom(host, uint16(port)), hostErr == nil && portErr == nil && host.IsLoopback()
}

// dialBeside connects from inside a process's network namespace. In any other, the
// same address belongs to someone else.
func dialBeside(ctx context.Context, procDir string, address netip.AddrPort) (net.Conn, error) {
	dial := func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address.String()) }
	theirs, err := os.Open(procDir + "/ns/net")
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	theirInfo, theirErr := theirs.Stat()
	ourInfo, ourErr := os.Stat("/proc/thread-self/ns/net")
	if theirErr == nil && ourErr == nil && os.SameFile(theirInfo, ourInfo) {
		return dial()
	}

	var conn net.Conn
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // and never unlocked, so that the thread ends with this goroutine
		if err = unix.Setns(int(theirs.Fd()), unix.CLONE_NEWNET); err != nil {
			err = fmt.Errorf("its port is in another network namespace, which only root may enter (%w)", err)
			return
		}
		conn, err = dial()
	}()
	<-done
	return conn, err
}

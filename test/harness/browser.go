package harness

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/testenv"
)

// offlineVariable tells the copy of the tests that runs in the namespace where
// memcensus was built, since it could fetch no module there.
const offlineVariable = "MEMCENSUS_TEST_OFFLINE"

// MainOffline is Main for a package that drives a browser. Its tests, with their
// servers and browsers, run in a network namespace that has only loopback. Where
// none may be made, they run as they are.
func MainOffline(m *testing.M) {
	if built := os.Getenv(offlineVariable); built != "" {
		binary = func() (string, error) { return built, nil }
		exitOn(raiseLoopback())
		Main(m)
	}
	dir, err := os.MkdirTemp("", "memcensus-test-")
	exitOn(errors.Join(err, os.Chmod(dir, 0o755)))
	built, err := Build(dir)
	exitOn(err)

	tests := exec.Command("/proc/self/exe", os.Args[1:]...)
	tests.Env, tests.Stdout, tests.Stderr = append(os.Environ(), offlineVariable+"="+built), os.Stdout, os.Stderr
	tests.SysProcAttr = newNetwork()
	if err := tests.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "running without a network namespace:", err)
		_ = os.RemoveAll(dir)
		Main(m)
	}
	_ = tests.Wait()
	_ = os.RemoveAll(dir)
	os.Exit(tests.ProcessState.ExitCode())
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func newNetwork() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attributes.Cloneflags |= unix.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	return attributes
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// Site is a web server on loopback.
type Site struct {
	// Origin is "http://127.0.0.1:PORT". To a browser, OtherSite is another site,
	// though it is the same server.
	Origin, OtherSite string
}

// Serve serves pages until the test ends.
func Serve(t testing.TB, pages http.Handler) Site {
	t.Helper()
	server := httptest.NewServer(pages)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return Site{server.URL, "http://localhost:" + strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port)}
}

// Chromium returns the command line of a headless Chromium with a new profile, that
// keeps to itself. Further switches and a URL go in args.
func Chromium(t testing.TB, args ...string) []string {
	t.Helper()
	return slices.Concat([]string{testenv.Program(t, "chromium")}, ChromiumSwitches(Dir(t)), args)
}

// ChromiumSwitches are the switches of that command line.
func ChromiumSwitches(profile string) []string {
	return []string{
		"--headless", "--no-sandbox", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup", "--user-data-dir=" + profile,
	}
}

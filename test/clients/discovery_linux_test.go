package clients

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/testenv"
)

const otherUser = 12345

func needNamespaces(t *testing.T) {
	t.Helper()
	testenv.Root(t)
	if output, err := exec.Command(testenv.Program(t, "unshare"), "-mnpfU", "true").CombinedOutput(); err != nil {
		testenv.Unavailable(t, "needs to create namespaces: %v: %s", err, output)
	}
}

func TestAClientIsFoundInOtherNamespaces(t *testing.T) {
	t.Parallel()
	needNamespaces(t)
	const container = syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID
	users := []syscall.SysProcIDMap{{ContainerID: 0, HostID: otherUser, Size: 1}}
	empty := t.TempDir()
	if err := os.Link(build(t, "test/clients/subject"), filepath.Join(empty, "subject")); err != nil {
		t.Fatal(err)
	}
	for name, attributes := range map[string]*syscall.SysProcAttr{
		"mount":                  {Cloneflags: syscall.CLONE_NEWNS},
		"mount, network and pid": {Cloneflags: container},
		"user too": {
			Cloneflags: container | syscall.CLONE_NEWUSER, UidMappings: users, GidMappings: users,
			Credential: &syscall.Credential{NoSetGroups: true},
		},
		"nowhere to write": {Cloneflags: syscall.CLONE_NEWNS, Chroot: empty},
	} {
		t.Run(name, func(t *testing.T) {
			command := subjectCommand(t, "start", "provider=cache")
			command.SysProcAttr = attributes
			if attributes.Chroot != "" {
				command.Path = "/subject"
			}
			sizeOf(t, newRecorder(t).dump(t, start(t, command).pid(), model.Light), "cache/images")
		})
	}
}

func TestAClientIsFoundAfterSetuid(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	p := startSubject(t, "start", "provider=cache", fmt.Sprint("setuid=", otherUser))
	sizeOf(t, newRecorder(t).dump(t, p.pid(), model.Light), "cache/images")
}

func TestAClientIsFoundAmongManyDescriptors(t *testing.T) {
	t.Parallel()
	p := startSubject(t, "open=500", "start")
	if link, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/1017", p.pid())); !strings.HasSuffix(link, ".memcensus (deleted)") {
		t.Errorf("the first free slot holds %q, %v; want an unlinked socket", link, err)
	}
	sizeOf(t, newRecorder(t).dump(t, p.pid(), model.Light), "go/heap")
}

func TestAProcessIsSearchedAgainOnlyAfterItHasRun(t *testing.T) {
	t.Parallel()
	r, p := newRecorder(t), startSubject(t)
	subject := r.subject(p.pid())
	found := func() bool { return len(r.Collect(t.Context(), subject, source.Request{}).Nodes) > 0 }
	if found() {
		t.Fatal("it answered before it was a client")
	}
	p.take("start")
	if found() {
		t.Error("it was searched although its activity was the same")
	}
	subject.Activity++
	if !found() {
		t.Error("it was not found after it had run")
	}
}

func TestAClientMayStopAndStartAgain(t *testing.T) {
	t.Parallel()
	r, p := newRecorder(t), startSubject(t, "start", "provider=cache")
	r.dump(t, p.pid(), model.Light)
	p.take("stop")
	eventually(t, "it is silent", func() bool {
		answer := r.ask(p.pid(), timeout, source.Request{})
		return len(answer.Nodes)+len(answer.Problems) == 0
	})
	p.take("start")
	sizeOf(t, r.dump(t, p.pid(), model.Light), "cache/images")
}

// The roles are played by this test binary, since a user is a matter of processes.
func TestAnotherUserIsRefused(t *testing.T) {
	if target := os.Getenv("CLIENTS_TEST_CALL"); target != "" {
		callAsOutsider(t, target)
		return
	}
	t.Parallel()
	testenv.Root(t)
	self, err := os.ReadFile("/proc/self/exe")
	outsider := filepath.Join(binaries, "outsider")
	if err != nil || os.WriteFile(outsider, self, 0o755) != nil {
		t.Fatal("cannot copy the test binary")
	}
	p := startSubject(t, "start", "provider=cache")
	var output []byte
	// A fork by another test may still hold the copy open for writing.
	eventually(t, "the outsider runs", func() bool {
		command := exec.Command(outsider, "-test.run=^TestAnotherUserIsRefused$")
		command.Env = append(os.Environ(), fmt.Sprint("CLIENTS_TEST_CALL=", p.pid()), "TMPDIR=/tmp")
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: otherUser, Gid: otherUser}}
		output, err = command.CombinedOutput()
		return command.Process != nil
	})
	if err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func callAsOutsider(t *testing.T, target string) {
	var pid int
	if _, err := fmt.Sscan(target, &pid); err != nil {
		t.Fatal(err)
	}
	answer := newRecorder(t).ask(pid, timeout, source.Request{})
	if len(answer.Nodes) > 0 || !mentions(answer.Problems, "run memcensus as that user or as root") {
		t.Errorf("another user got %+v", answer)
	}
}

func TestAnIdleClientSaysOnlyItsGreeting(t *testing.T) {
	t.Parallel()
	p := startSubject(t, "start", "mark=unheard", "gc")
	conn, err := net.Dial("unix", fmt.Sprint("@memcensus/", p.pid()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.(*net.UnixConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if said, err := io.ReadAll(conn); string(said) != "memcensus 1 type=worker\n" {
		t.Errorf("it said %q, %v", said, err)
	}
}

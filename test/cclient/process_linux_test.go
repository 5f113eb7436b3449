package cclient

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// clientThreads returns the status of each thread but the main one.
func clientThreads(t *testing.T, pid string) (threads []string) {
	t.Helper()
	tasks, err := os.ReadDir("/proc/" + pid + "/task")
	if err != nil {
		t.Fatal(err)
	}
	for _, task := range tasks {
		if status, err := os.ReadFile("/proc/" + pid + "/task/" + task.Name() + "/status"); err == nil && task.Name() != pid {
			threads = append(threads, string(status))
		}
	}
	return threads
}

func statusField(status, name string) string {
	return regexp.MustCompile(`(?m)^` + name + `:\s*(\S+)`).FindStringSubmatch(status)[1]
}

// openFiles returns what a process's descriptors refer to.
func openFiles(t *testing.T, pid string) (files string) {
	t.Helper()
	links, _ := filepath.Glob("/proc/" + pid + "/fd/*")
	if len(links) == 0 {
		t.Fatalf("pid %s has no descriptors", pid)
	}
	for _, link := range links {
		target, _ := os.Readlink(link)
		files += target + "\n"
	}
	return files
}

var clientFile = regexp.MustCompile(`socket:|eventfd|\.memcensus`)

func TestAnIdleClientNeverWakesAndTakesNoSignal(t *testing.T) {
	t.Parallel()
	s := start(t, plainC)
	snap(t, s.pid)
	var server string
	harness.Eventually(t, "only the server is left, asleep, with its listeners", func() bool {
		if strings.Count(openFiles(t, s.pid), "socket:") != 2 {
			return false
		}
		threads := clientThreads(t, s.pid)
		server = threads[0]
		return len(threads) == 1 && statusField(server, "State") == "S"
	})
	time.Sleep(1500 * time.Millisecond)
	const naps = "voluntary_ctxt_switches"
	before, _ := strconv.Atoi(statusField(server, naps))
	// It may have been on its way back to poll.
	if after, _ := strconv.Atoi(statusField(clientThreads(t, s.pid)[0], naps)); after > before+1 {
		t.Errorf("the server woke %d times", after-before)
	}

	const standard, unblockable = 1<<31 - 1, 1<<(9-1) | 1<<(19-1)
	blocked, _ := strconv.ParseUint(statusField(server, "SigBlk"), 16, 64)
	caught, _ := strconv.ParseUint(statusField(server, "SigCgt"), 16, 64)
	if (blocked|unblockable)&standard != standard || caught&standard != 0 {
		t.Errorf("the server blocks the signals %#x, and the process catches %#x", blocked, caught)
	}
	s.finish()
}

func TestAChildIsNoClientUntilItStarts(t *testing.T) {
	inEachBuild(t, func(t *testing.T, build string) {
		s, recording := record(t, build)
		quiet, client := s.do("fork"), s.do("fork-client")
		if files := openFiles(t, quiet); clientFile.MatchString(files) {
			t.Errorf("the child keeps its parent's descriptors:\n%s", files)
		}
		file, _ := snap(t, s.pid)
		processes, nodes := harness.Table(t, file, "processes"), harness.Table(t, file, "nodes")
		for pid, role := range map[string]string{s.pid: "subject", quiet: "", client: "child"} {
			number, _ := strconv.Atoi(pid)
			process, cache := processes.Where("pid", number).One(t), nodes.Where("pid", number).Under("cache")
			if process.Text("type") != role || process.Text("missing") != "" || (len(cache) > 0) != (role != "") {
				t.Errorf("want the type %q; got %v with the nodes %v", role, process, cache)
			}
		}
		if shared := nodes.Where("path", "catalog/photos").Sum("effective_size"); shared != 2*mib {
			t.Errorf("the segment that two clients share counts as %d bytes", shared)
		}
		s.finish()
		if marks := harness.Table(t, recording, "events").Where("name", "unheard"); len(marks) > 0 {
			t.Errorf("a child spoke through its parent's socket: %v", marks)
		}
	}, plainC, musl)
}

// The sanitizers' own locks do not survive a fork beside running threads.
func TestForkIsSafeWhileThreadsAndProvidersRun(t *testing.T) {
	inEachBuild(t, func(t *testing.T, build string) {
		s, _ := record(t, build, "--interval", "20ms")
		s.do("storm")
		nodesOf(t, s.pid).Where("path", "cache").One(t)
		s.finish()
	}, plainC, musl)
}

func TestStopLeavesNothingAndStartBringsTheProvidersBack(t *testing.T) {
	t.Parallel()
	s := start(t, sanitized)
	snap(t, s.pid)
	s.do("stop")
	harness.Eventually(t, "the client's threads end", func() bool { return len(clientThreads(t, s.pid)) == 0 })
	if files, nodes := openFiles(t, s.pid), nodesOf(t, s.pid).Under("cache"); clientFile.MatchString(files) || len(nodes) > 0 {
		t.Errorf("a stopped client reports %v, and keeps\n%s", nodes, files)
	}
	s.do("start")
	nodesOf(t, s.pid).Where("path", "cache").One(t)
	s.finish()
}

func TestDescriptorsThatTheProgramReusedAreLeftAlone(t *testing.T) {
	t.Parallel()
	s := start(t, plainC)
	s.do("reuse")
	s.finish()
}

func TestAClientIsFoundInAnotherNetworkNamespace(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	unshare := testenv.Program(t, "unshare")
	if exec.Command(unshare, "--net", "true").Run() != nil {
		testenv.Unavailable(t, "needs network namespaces")
	}
	s := launch(t, exec.Command(unshare, "--net", subjectBinary(t, plainC)))
	nodesOf(t, s.pid).Where("path", "cache").One(t)
	s.finish()
}

func TestAnotherUserIsRefused(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	s := start(t, plainC)
	// Such a user may not even read the process's sizes, so memcensus would not get as far as asking.
	const ask = `import socket, sys
s = socket.socket(socket.AF_UNIX)
s.connect("\0memcensus/" + sys.argv[1])
print(s.makefile().read())`
	reply := harness.Run(t, harness.Unprivileged(exec.Command(testenv.Program(t, "/usr/bin/python3"), "-c", ask, s.pid))).Stdout
	if !strings.HasPrefix(reply, "refused it%20belongs%20to%20another%20user") {
		t.Errorf("the client said %q", reply)
	}
	s.finish()
}

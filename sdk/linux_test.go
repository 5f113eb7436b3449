//go:build linux

package memcensus

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestBothSocketsAnswerUntilStop(t *testing.T) {
	if err := Start("web server"); err != nil {
		t.Fatal(err)
	}
	defer Stop()
	addresses := []string{fmt.Sprint("@memcensus/", os.Getpid()), "/proc/self/fd/57"}
	for _, address := range addresses {
		conn, err := net.Dial("unix", address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if greeting, err := bufio.NewReader(conn).ReadString('\n'); greeting != "memcensus 1 type=web%20server\n" {
			t.Errorf("%s says %q, %v", address, greeting, err)
		}
	}
	if litter, _ := filepath.Glob(fmt.Sprintf("/dev/shm/%d-*.memcensus", os.Getpid())); len(litter) > 0 {
		t.Errorf("a kill would leave %v behind", litter)
	}
	Stop()
	for _, address := range addresses {
		if conn, err := net.Dial("unix", address); err == nil {
			conn.Close()
			t.Errorf("%s still answers", address)
		}
	}
}

func TestSegmentOfAgreesWithStat(t *testing.T) {
	file, err := os.CreateTemp("/dev/shm", "segment")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	os.Remove(file.Name())
	var stat syscall.Stat_t
	memory, err := syscall.Mmap(int(file.Fd()), 0, 8192, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil || syscall.Fstat(int(file.Fd()), &stat) != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Munmap(memory) }()
	if got, err := SegmentOf(memory); got != (Segment{stat.Dev, stat.Ino, 8192}) {
		t.Errorf("got %+v, %v; want device %d and inode %d", got, err, stat.Dev, stat.Ino)
	}
	if _, err := SegmentOf(make([]byte, 8192)); err == nil {
		t.Error("the Go heap passed for shared memory")
	}
}

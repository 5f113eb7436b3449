package malloc

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/target/live"
)

func TestOnlyTheSameProgramsArenaIsWrittenTo(t *testing.T) {
	stat := procfs.StatOf(os.Getpid())
	self := model.ProcessInfo{Image: model.Image{PID: os.Getpid(), StartStack: stat.StartStack}, StartTicks: stat.StartTicks}
	beforeExec, earlierOwner := self, self
	beforeExec.StartStack++
	earlierOwner.StartTicks--
	for name, c := range map[string]struct {
		proc      model.ProcessInfo
		file      string
		isWritten bool
	}{
		"its arena":            {self, "memcensus-heap", true},
		"other memory":         {self, "database", false},
		"after an exec":        {beforeExec, "memcensus-heap", false},
		"a pid that is reused": {earlierOwner, "memcensus-heap", false},
	} {
		t.Run(name, func(t *testing.T) {
			file, err := unix.MemfdCreate(c.file, 0)
			if err != nil || unix.Ftruncate(file, 4096) != nil {
				t.Fatal(err)
			}
			defer unix.Close(file)
			memory, err := unix.Mmap(file, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
			if err != nil {
				t.Fatal(err)
			}
			isClosed := closeIfAbandoned(live.New(c.proc), uint64(uintptr(unsafe.Pointer(&memory[0]))))
			if isWritten := memory[wire.ClosedOffset] != 0; isWritten != c.isWritten || isClosed != c.isWritten {
				t.Errorf("written: %t, closed: %t", isWritten, isClosed)
			}
		})
	}
}

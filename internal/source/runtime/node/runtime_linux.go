package node

import (
	"os"
	"sync"
	"syscall"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	// startSymbol is node::Start, which Node's executable has or takes from libnode.
	startSymbol = "\x00_ZN4node5StartEiPPc\x00"
	// maxSymbolBytes is ten times what Node has.
	maxSymbolBytes = 32 << 20
	maxRemembered  = 1 << 12
)

// statOf fails if the pid no longer runs the program.
func statOf(proc model.ProcessInfo) (procfs.Stat, bool) {
	stat, err := procfs.ReadStat(proc.PID)
	return stat, err == nil && !stat.Exiting() && isSameProgram(proc.Image, model.Image{PID: proc.PID, StartStack: stat.StartStack})
}

func isSameProgram(a, b model.Image) bool {
	return a.PID == b.PID && (a.StartStack == b.StartStack || a.StartStack == 0 || b.StartStack == 0)
}

// executables tells Node from other programs, whatever they are called.
type executables struct {
	mutex sync.Mutex
	known map[executable]bool
}

type executable struct {
	file    model.FileID
	changed syscall.Timespec
}

func (e *executables) isNode(pid int) bool {
	file, err := untrusted.Open("", procfs.Path(pid, "exe"))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	var stat syscall.Stat_t
	if syscall.Fstat(int(file.Fd()), &stat) != nil {
		return false
	}
	key := executable{model.FileID{Device: stat.Dev, Inode: stat.Ino}, stat.Ctim}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	verdict, ok := e.known[key]
	if !ok {
		if e.known == nil || len(e.known) == maxRemembered {
			e.known = map[executable]bool{}
		}
		verdict = namesStart(file)
		e.known[key] = verdict
	}
	return verdict
}

func namesStart(file *os.File) bool {
	program, err := elffile.Glance(file)
	return err == nil && program.WordSize == 8 && program.Section(".dynstr").Search(maxSymbolBytes, startSymbol) >= 0
}

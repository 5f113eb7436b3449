package supervise

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
)

const (
	firstExtraFile = 3
	timerKinds     = 3 // real, virtual and profiling
)

// child is the command between its fork and its exec. syscall.ForkExec would not do, since
// it hands on the Go runtime's signal state and cannot hold the child for a tracer.
type child struct {
	pid int
	// link is our end of a socket. The child says when it has shed, goes on once that is shut for
	// writing, and answers with an error number, or by closing its end in a successful exec.
	link *os.File
	// startRSS is the most that its ru_maxrss can be before it runs.
	startRSS model.Amount
}

// execPlan is all that the child needs, in a form that takes no Go runtime to use. It lies
// in an arena, with all that it points to.
type execPlan struct {
	path, shell          *byte
	args, shellArgs, env []*byte
	files                []int // none of them is among the descriptors that they become
	link, parentsLink    int
	actions              [lastSignal + 1]action
	blocked              signalSet
	openFiles            unix.Rlimit
	timers               [timerKinds]unix.Itimerval
	reply                byte
	shedding
}

func forkChild(command Command, in inheritance) (*child, error) {
	plan, memory, err := newExecPlan(command, in)
	if err != nil {
		return nil, err
	}
	defer unix.Munmap(memory) //nolint:errcheck // it fails only for a bad range
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	c := &child{link: os.NewFile(uintptr(pair[0]), "command")}
	var copies []int
	for _, file := range append(slices.Clone(command.Files), os.NewFile(uintptr(pair[1]), "recorder")) {
		fd, copyErr := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, firstExtraFile+len(command.Files))
		defer unix.Close(fd) //nolint:errcheck // nothing was written
		copies, err = append(copies, fd), errors.Join(err, copyErr, file.Close())
	}
	plan.link, plan.parentsLink = copies[copy(plan.files, copies)], pair[0]
	if err == nil {
		// An alarm that was set before our exec is the command's, to cancel as well.
		for kind := range plan.timers {
			plan.timers[kind], _ = unix.Setitimer(unix.ItimerWhich(kind), unix.Itimerval{})
		}
		withSignalsBlocked(func() { c.pid, err = forkAndExec(plan) })
	}
	if err != nil {
		_ = c.link.Close()
		return nil, err
	}
	_, _ = c.link.Read(make([]byte, 1))
	c.startRSS = resetPeak(c.pid)
	return c, nil
}

func newExecPlan(command Command, in inheritance) (plan *execPlan, memory []byte, err error) {
	// As execvp does, the shell gets a script that has no "#!" line.
	shellArgs := append([]string{"/bin/sh", command.Path}, command.Args[1:]...)
	planSize, filesSize := int(unsafe.Sizeof(*plan)), 8*(len(command.Files)+1)
	size := planSize + 8 + filesSize + roomFor(shellArgs) + roomFor(command.Args) + roomFor(command.Env)
	size += -size & (os.Getpagesize() - 1)
	memory, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, nil, err
	}
	a := &arena{memory: memory}
	plan = (*execPlan)(a.take(planSize))
	plan.files = unsafe.Slice((*int)(a.take(filesSize)), len(command.Files))
	plan.shellArgs, plan.args, plan.env = a.texts(shellArgs), a.texts(command.Args), a.texts(command.Env)
	plan.shell, plan.path, plan.blocked, plan.openFiles = plan.shellArgs[0], plan.shellArgs[1], in.blocked, in.openFiles
	start := uintptr(unsafe.Pointer(plan))
	plan.findSpans(span{start, start + uintptr(size)})
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		plan.actions[s] = in.action(s)
	}
	return plan, memory, nil
}

// proceed lets the child go on to its exec.
func (c *child) proceed() { _ = unix.Shutdown(int(c.link.Fd()), unix.SHUT_WR) }

// execError waits for the exec, and returns why it failed.
func (c *child) execError() error {
	reply := make([]byte, 1)
	if n, _ := c.link.Read(reply); n == 0 {
		return nil
	}
	return syscall.Errno(reply[0])
}

// discard ends a child that has not become the command.
func (c *child) discard() {
	_ = unix.Kill(c.pid, unix.SIGKILL)
	_, _ = unix.Wait4(c.pid, nil, 0, nil)
}

// forkAndExec returns only in the parent. The child makes nothing but raw system calls.
//
//go:nosplit
//go:norace
func forkAndExec(plan *execPlan) (int, error) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	if pid != 0 {
		return int(pid), nil
	}
	plan.shed()
	plan.exec()
	return 0, nil
}

// exec sets the child up as the plan says, and becomes the command. It never returns.
//
//go:nosplit
//go:norace
func (plan *execPlan) exec() {
	link, reply, env := uintptr(plan.link), unsafe.Pointer(&plan.reply), unsafe.Pointer(unsafe.SliceData(plan.env))
	rawCall(unix.SYS_CLOSE, uintptr(plan.parentsLink), 0, 0, 0)
	rawCall(unix.SYS_WRITE, link, uintptr(reply), 1, 0)
	rawCall(unix.SYS_READ, link, uintptr(reply), 1, 0)
	for i, fd := range plan.files {
		rawCall(unix.SYS_DUP3, uintptr(fd), uintptr(firstExtraFile+i), 0, 0)
	}
	rawCall(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, uintptr(unsafe.Pointer(&plan.openFiles)), 0)
	for s := range plan.actions {
		rawCall(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&plan.actions[s])), 0, signalSetSize)
	}
	for kind := range plan.timers {
		rawCall(unix.SYS_SETITIMER, uintptr(kind), uintptr(unsafe.Pointer(&plan.timers[kind])), 0, 0)
	}
	rawCall(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&plan.blocked)), 0, signalSetSize)
	args, shellArgs := unsafe.Pointer(unsafe.SliceData(plan.args)), unsafe.Pointer(unsafe.SliceData(plan.shellArgs))
	failure := rawCall(unix.SYS_EXECVE, uintptr(unsafe.Pointer(plan.path)), uintptr(args), uintptr(env), 0)
	if failure == uintptr(unix.ENOEXEC) {
		failure = rawCall(unix.SYS_EXECVE, uintptr(unsafe.Pointer(plan.shell)), uintptr(shellArgs), uintptr(env), 0)
	}
	plan.reply = byte(failure)
	rawCall(unix.SYS_WRITE, link, uintptr(reply), 1, 0)
	for {
		rawCall(unix.SYS_EXIT, CodeCannotExecute, 0, 0, 0)
	}
}

// rawCall makes a system call in a child that has no Go runtime, and returns its error number.
//
//go:nosplit
//go:norace
func rawCall(number, a, b, c, d uintptr) uintptr {
	_, _, errno := syscall.RawSyscall6(number, a, b, c, d, 0, 0)
	return uintptr(errno)
}

//go:build amd64 || arm64

package inject

import "golang.org/x/sys/unix"

// syscallNumbers has the calls that filters are asked about, less those in olderSyscalls.
var syscallNumbers = map[string]int{
	"accept": unix.SYS_ACCEPT, "accept4": unix.SYS_ACCEPT4, "bind": unix.SYS_BIND, "brk": unix.SYS_BRK,
	"clock_gettime": unix.SYS_CLOCK_GETTIME, "clone": unix.SYS_CLONE, "clone3": unix.SYS_CLONE3,
	"close": unix.SYS_CLOSE, "connect": unix.SYS_CONNECT, "epoll_create1": unix.SYS_EPOLL_CREATE1,
	"eventfd2": unix.SYS_EVENTFD2, "faccessat": unix.SYS_FACCESSAT,
	"fcntl": unix.SYS_FCNTL, "fstat": unix.SYS_FSTAT, "ftruncate": unix.SYS_FTRUNCATE,
	"futex": unix.SYS_FUTEX, "getpid": unix.SYS_GETPID, "getppid": unix.SYS_GETPPID, "getrandom": unix.SYS_GETRANDOM,
	"getsockname": unix.SYS_GETSOCKNAME, "getsockopt": unix.SYS_GETSOCKOPT, "gettid": unix.SYS_GETTID,
	"listen": unix.SYS_LISTEN, "madvise": unix.SYS_MADVISE, "membarrier": unix.SYS_MEMBARRIER,
	"memfd_create": unix.SYS_MEMFD_CREATE, "mmap": unix.SYS_MMAP, "mprotect": unix.SYS_MPROTECT,
	"munlock": unix.SYS_MUNLOCK, "munmap": unix.SYS_MUNMAP, "newfstatat": unix.SYS_NEWFSTATAT,
	"openat": unix.SYS_OPENAT, "pipe2": unix.SYS_PIPE2, "prctl": unix.SYS_PRCTL,
	"pread64": unix.SYS_PREAD64, "prlimit64": unix.SYS_PRLIMIT64, "read": unix.SYS_READ,
	"rt_sigaction": unix.SYS_RT_SIGACTION, "rt_sigpending": unix.SYS_RT_SIGPENDING,
	"rt_sigprocmask": unix.SYS_RT_SIGPROCMASK, "rt_sigreturn": unix.SYS_RT_SIGRETURN,
	"sched_getaffinity": unix.SYS_SCHED_GETAFFINITY, "sendmsg": unix.SYS_SENDMSG, "setsockopt": unix.SYS_SETSOCKOPT,
	"shutdown": unix.SYS_SHUTDOWN, "socket": unix.SYS_SOCKET, "tgkill": unix.SYS_TGKILL,
	"write": unix.SYS_WRITE,
}

func numberOf(name string) int {
	if number, ok := olderSyscalls[name]; ok {
		return number
	}
	number, ok := syscallNumbers[name]
	if !ok {
		panic("inject: unknown system call " + name)
	}
	return number
}

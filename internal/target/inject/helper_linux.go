//go:build amd64 || arm64

package inject

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/helper"
)

// resultFD is the helper's socket for a Result, whose File goes along as a descriptor.
const resultFD = 3

// request is the helper's work. With no Function it only checks the seccomp filters.
type request struct {
	Image          model.Image
	StartTicks     uint64
	IgnoresSeccomp bool
	Call
}

var traceTask = helper.Define("attach", serve)

// Run makes a process carry out a call. Its errors say, of "it", what is in the way
// and what to do.
func Run(ctx context.Context, proc model.ProcessInfo, call Call) (Result, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return Result{}, fmt.Errorf("memcensus cannot make a socket (%w); raise its limits", err)
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "result")
	process, err := traceTask.Start(request{proc.Image, proc.StartTicks, ignoresSeccomp(), call}, theirs)
	if _ = theirs.Close(); err != nil {
		return Result{}, err
	}
	defer process.Stop()
	// After a cancellation the report comes soon, and says that no thread is borrowed any more.
	defer context.AfterFunc(ctx, process.Stop)()
	if err := process.Wait(context.WithoutCancel(ctx)); err != nil {
		named := []error{target.ErrExited, ErrBorrowed, context.Canceled}
		if i := slices.IndexFunc(named, func(e error) bool { return e.Error() == err.Error() }); i >= 0 {
			return Result{}, named[i]
		}
		return Result{}, err
	}
	return receive(pair[0], len(call.Argument))
}

// send writes the Code, which is an error number, in one byte before the Argument.
func send(result Result) error {
	var rights []byte
	if result.File != nil {
		defer result.File.Close()
		rights = unix.UnixRights(int(result.File.Fd()))
	}
	return unix.Sendmsg(resultFD, append([]byte{byte(-result.Code)}, result.Argument...), rights, nil, unix.MSG_NOSIGNAL)
}

func receive(socket, argumentBytes int) (Result, error) {
	message, control := make([]byte, 1+argumentBytes), make([]byte, unix.CmsgSpace(4))
	_, controlBytes, flags, _, err := unix.Recvmsg(socket, message, control, unix.MSG_CMSG_CLOEXEC|unix.MSG_DONTWAIT)
	if err != nil || flags&unix.MSG_CTRUNC != 0 {
		return Result{}, errors.New("memcensus could not take its answer; raise the limit on open files of memcensus")
	}
	result := Result{Code: -int(message[0]), Argument: message[1:]}
	if messages, _ := unix.ParseSocketControlMessage(control[:controlBytes]); len(messages) > 0 {
		if descriptors, _ := unix.ParseUnixRights(&messages[0]); len(descriptors) > 0 {
			result.File = os.NewFile(uintptr(descriptors[0]), "result")
		}
	}
	return result, nil
}

// serve is the helper. When the recorder hangs up it stops no further thread, but it
// always stays until the thread that it has borrowed is back where it was.
func serve(ctx context.Context, work request, report func(error)) {
	if work.IgnoresSeccomp {
		_ = os.Setenv(ignoreVariable, "1")
	}
	var once sync.Once
	answer := func(err error) { once.Do(func() { report(err) }) }
	s := newSearch(work)
	s.overdue = time.AfterFunc(2*work.Timeout, func() {
		answer(fmt.Errorf("it did not finish loading within %v, because another thread holds a lock or it "+
			"is paused; it will carry on by itself, so try again later", work.Timeout))
	})
	result, err := s.run(ctx)
	if err == nil {
		err = send(result)
	}
	answer(err)
}

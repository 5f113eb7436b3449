//go:build amd64 || arm64

package inject

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/kernel"
)

// HelperName is the name of the process that does the tracing. It is not "memcensus",
// so that pkill does not reach it.
const HelperName = "attach-helper"

// request is the helper's work. With no Function it only checks the seccomp filters.
type request struct {
	Image      model.Image
	StartTicks uint64
	// IsRehearsal has the helper make the Syscalls itself.
	IsRehearsal bool
	Call
}

// reply is a Result or an error. The Result's File comes with it as a descriptor.
type reply struct {
	Code     int
	Argument []byte
	Error    string
}

// Any program that links this package can be its helper, a test included.
func init() {
	if len(os.Args) == 1 && os.Args[0] == HelperName {
		serve()
		os.Exit(0)
	}
}

// Run makes a process carry out a call. Its errors say, of "it", what is in the way
// and what to do.
func Run(ctx context.Context, proc model.Proc, call Call) (Result, error) {
	return ask(ctx, request{Image: proc.Image, StartTicks: proc.StartTicks, Call: call})
}

func ask(ctx context.Context, work request) (Result, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return Result{}, helperFailure(err)
	}
	theirs := os.NewFile(uintptr(pair[1]), HelperName)
	// Its own session keeps Ctrl-Z, and signals to our process group, away from it.
	helper := &exec.Cmd{Path: "/proc/self/exe", Args: []string{HelperName}, Stdin: theirs}
	helper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	forget, startErr := kernel.StartHelper(helper)
	if _ = theirs.Close(); startErr == nil {
		go func() {
			_ = helper.Wait() // the reply tells all
			forget()
		}()
	}
	connection, err := socketOf(os.NewFile(uintptr(pair[0]), HelperName))
	if err != nil {
		return Result{}, helperFailure(err)
	}
	defer connection.Close()
	if startErr != nil {
		return Result{}, helperFailure(startErr)
	}

	if err := gob.NewEncoder(connection).Encode(work); err != nil {
		return Result{}, helperFailure(err)
	}
	defer context.AfterFunc(ctx, func() { _ = connection.CloseWrite() })()
	return receive(connection)
}

func helperFailure(err error) error {
	return fmt.Errorf("the helper process that attaches has failed (%w); check the recorder's limits, and try again", err)
}

func socketOf(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	connection, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return connection.(*net.UnixConn), nil
}

func receive(connection *net.UnixConn) (result Result, err error) {
	first, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4))
	_, controlBytes, _, _, err := connection.ReadMsgUnix(first, control)
	var answer reply
	if err == nil {
		err = gob.NewDecoder(io.MultiReader(bytes.NewReader(first), connection)).Decode(&answer)
	}
	if err != nil {
		return Result{}, helperFailure(err)
	}
	if answer.Error != "" {
		named := []error{ErrGone, ErrBorrowed, context.Canceled}
		if i := slices.IndexFunc(named, func(e error) bool { return e.Error() == answer.Error }); i >= 0 {
			return Result{}, named[i]
		}
		return Result{}, errors.New(answer.Error)
	}
	result.Code, result.Argument = answer.Code, answer.Argument
	if messages, _ := unix.ParseSocketControlMessage(control[:controlBytes]); len(messages) > 0 {
		if descriptors, _ := unix.ParseUnixRights(&messages[0]); len(descriptors) > 0 {
			result.File = os.NewFile(uintptr(descriptors[0]), "result")
		}
	}
	return result, nil
}

// serve is the helper. When the recorder hangs up it stops no further thread, but it
// always stays until the thread that it has borrowed is back where it was.
func serve() {
	signal.Ignore(unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGTSTP)
	_ = os.WriteFile("/proc/self/comm", []byte(HelperName), 0)
	connection, err := socketOf(os.Stdin)
	var work request
	if err != nil || gob.NewDecoder(connection).Decode(&work) != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, connection)
		cancel()
	}()

	var once sync.Once
	answer := func(result Result, err error) { once.Do(func() { send(connection, result, err) }) }
	s := newSearch(work)
	s.overdue = time.AfterFunc(2*work.Timeout, func() {
		answer(Result{}, fmt.Errorf("it did not finish loading within %v, because another thread holds a lock or it "+
			"is paused; it will carry on by itself, so try again later", work.Timeout))
	})
	if work.IsRehearsal {
		go func() {
			makeCalls(work.Syscalls)
			answer(Result{}, nil)
		}()
		<-ctx.Done() // a filter may have killed only that thread
		return
	}
	answer(s.run(ctx))
}

func send(connection *net.UnixConn, result Result, err error) {
	answer := reply{Code: result.Code, Argument: result.Argument}
	var rights []byte
	if err != nil {
		answer.Error = err.Error()
	} else if result.File != nil {
		defer result.File.Close() // until then, no finalizer may
		rights = unix.UnixRights(int(result.File.Fd()))
	}
	var message bytes.Buffer
	_ = gob.NewEncoder(&message).Encode(answer)
	// This fails only if the recorder has gone. An idle socket has room for the whole reply.
	_, _, _ = connection.WriteMsgUnix(message.Bytes(), rights, nil)
}

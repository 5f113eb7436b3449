//go:build amd64 || arm64

package inject

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// betweenTries lets a thread move on, and keeps the search from slowing it much.
	betweenTries = 200 * time.Microsecond
	// surveyLife is how long the list of threads and mappings is trusted.
	surveyLife = 100 * time.Millisecond
)

// Run makes the process pid carry out a call. Its errors say, of "it", what is
// in the way and what to do.
func Run(ctx context.Context, pid int, call Call) (result Result, err error) {
	onDisposableThread(func() {
		wakePromptly()
		result, err = run(ctx, pid, call)
	})
	return result, err
}

// onDisposableThread runs work on a thread that then ends. That is the only way
// to let go of a tracee that will not stop.
func onDisposableThread(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			work()
			return
		}
		// The main thread cannot end. While it is held here, the next try gets another.
		defer runtime.UnlockOSThread()
		onDisposableThread(work)
	}()
	<-done
}

// wakePromptly asks the scheduler to run this thread soon after it wakes, since a
// stopped thread of the target waits for it. Any of it may be refused.
func wakePromptly() {
	const shortestSlice, highestPriority = 100 * time.Microsecond, -20
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(time.Microsecond), 0, 0, 0)
	if attributes, err := unix.SchedGetAttr(0, 0); err == nil && attributes.Policy == unix.SCHED_NORMAL {
		attributes.Runtime = uint64(shortestSlice)
		_ = unix.SchedSetAttr(0, attributes, 0)
	}
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), highestPriority)
}

func run(ctx context.Context, pid int, call Call) (Result, error) {
	began := time.Now()
	obstacle := errors.New("it kept changing")
	for time.Since(began) < call.Patience {
		p, err := openProcess(pid, call.Function)
		if err == nil {
			// A stack with no trace of a signal is the surest, but a trace may lie there for good.
			p.trustsMasks = time.Since(began) > surveyLife
			var result Result
			result, err = p.tryThreads(ctx, call)
			p.close()
			if err == nil {
				return result, nil
			}
		}
		if _, passing := errors.AsType[notNow](err); !passing {
			return Result{}, err
		}
		obstacle = err
		time.Sleep(10 * betweenTries)
	}
	return Result{}, fmt.Errorf("no thread reached a safe point in %v (%w); try again, or start it with `memcensus run --heap`", call.Patience, obstacle)
}

// notNow is an obstacle that may pass.
type notNow string

func (n notNow) Error() string { return string(n) }

// tryThreads looks at each thread in turn, until one can make the call or the survey is stale.
func (p *process) tryThreads(ctx context.Context, call Call) (result Result, err error) {
	job, err := p.prepare(call)
	if err != nil {
		return Result{}, err
	}
	for turn, began := 0, time.Now(); turn < len(p.threads) || time.Since(began) < surveyLife; turn++ {
		if err := ctx.Err(); err != nil {
			return Result{}, err
		}
		result, err = p.tryThread(p.threads[turn%len(p.threads)], job)
		if _, passing := errors.AsType[notNow](err); !passing {
			break
		}
		nap(betweenTries)
	}
	return result, err
}

func (p *process) tryThread(tid int, job *job) (Result, error) {
	status, err := readStatus(tid)
	if err != nil {
		return Result{}, errThreadEnded
	}
	if err := status.obstacle(); err != nil {
		return Result{}, err
	}
	t, err := seize(tid, job.Patience)
	if err != nil {
		return Result{}, err
	}
	defer t.release()
	if err := p.checkSafePoint(t); err != nil {
		return Result{}, err
	}
	if err := checkSeccomp(tid, status, job.syscalls()); err != nil {
		return Result{}, err
	}
	return p.execute(t, job)
}

// nap is finer than time.Sleep, and does not wait for Go's scheduler.
func nap(length time.Duration) {
	spec := unix.NsecToTimespec(length.Nanoseconds())
	_ = unix.Nanosleep(&spec, nil)
}

//go:build amd64 || arm64

package inject

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
)

const (
	// betweenTries lets a thread move on, and keeps the search from slowing it much.
	betweenTries = 200 * time.Microsecond
	// betweenScans passes before the process is examined anew.
	betweenScans = 10 * betweenTries
	// scanLifetime is how long the list of threads and mappings is trusted.
	scanLifetime = 100 * time.Millisecond
)

// notNow is an obstacle that may pass.
type notNow string

func (n notNow) Error() string { return string(n) }

func mayPass(err error) bool {
	_, ok := errors.AsType[notNow](err)
	return ok
}

// search is the helper's state while it looks for a thread to borrow.
type search struct {
	request
	// overdue tells the recorder that a stopped thread is taking too long.
	overdue   *time.Timer
	sightings map[int]sighting
	// rejections holds the threads that were found at an unsafe point.
	rejections map[int]rejection
	// cleared holds the threads whose seccomp filters are known to allow the call, and
	// verdicts the verdict on each filter.
	cleared  map[int]bool
	verdicts map[string]error
}

// rejection is the last time that a thread was stopped at an unsafe point.
type rejection struct {
	at    time.Time
	regs  unix.PtraceRegs
	cause error
	// pause is how long the thread is then left alone, if it stays in the same wait or in none.
	pause  time.Duration
	waitSP uint64
}

// reject gives a thread time to move on. A stop can add a millisecond to a timeout, and on a
// busy machine a thread may get no turn between two stops.
func (s *search) reject(t *tracee, cause error) {
	last, next := s.rejections[t.tid], rejection{at: time.Now(), regs: t.regs, cause: cause}
	if t.isWaiting {
		next.pause, next.waitSP = scanLifetime, t.call.sp
	} else if last.regs == t.regs {
		next.pause = min(2*last.pause+betweenTries, scanLifetime)
	}
	s.rejections[t.tid] = next
}

func newSearch(r request) *search {
	return &search{
		request: r, sightings: map[int]sighting{}, rejections: map[int]rejection{},
		cleared: map[int]bool{}, verdicts: map[string]error{},
	}
}

func (s *search) run(ctx context.Context) (Result, error) {
	began := time.Now()
	obstacle := errors.New("it kept changing")
	for time.Since(began) < s.Timeout {
		p, err := openProcess(model.ProcessInfo{Image: s.Image, StartTicks: s.StartTicks}, s.Function)
		if err == nil {
			// A stack with no trace of a signal is the surest, but a trace may lie there for good.
			p.trustsMasks = time.Since(began) > scanLifetime
			var result Result
			result, err = s.enter(ctx, p)
			p.close()
			if err == nil {
				return result, nil
			}
		}
		if !mayPass(err) {
			return Result{}, err
		}
		obstacle = err
		time.Sleep(betweenScans)
	}
	return Result{}, fmt.Errorf("no thread reached a safe point in %v (%w); try again, or start it with "+
		"`memcensus run --heap`", s.Timeout, obstacle)
}

// enter looks at each thread in turn, until one can make the call or the list of threads is stale.
func (s *search) enter(ctx context.Context, p *process) (result Result, err error) {
	if s.Function == "" {
		return Result{}, s.clearThreads(ctx, p, s.Syscalls)
	}
	main, _ := readStatus(p.pid)
	if err := main.obstacle(); err != nil && !mayPass(err) {
		return Result{}, err
	}
	job, err := p.prepare(s.Call)
	if err != nil {
		return Result{}, err
	}
	if err := s.clearThreads(ctx, p, job.syscalls()); err != nil {
		return Result{}, err
	}
	threads := p.candidates()
	for try, began := 0, time.Now(); try < len(threads) || time.Since(began) < scanLifetime; try++ {
		if err := ctx.Err(); err != nil {
			return Result{}, err
		}
		err = s.withThread(p, threads[try%len(threads)], func(t *tracee) error {
			// The thread may have added a filter since it was cleared.
			if err := s.judge(t, job.syscalls()); err != nil {
				return err
			}
			if err := p.checkSafePoint(t); err != nil {
				s.reject(t, err)
				return err
			}
			var err error
			result, err = p.execute(t, job)
			return err
		})
		if !mayPass(err) {
			break
		}
		nap(betweenTries)
	}
	if mayPass(err) && len(threads) < len(p.threads) {
		err = notNow(err.Error() + "; its main thread is left alone, since another would then get its signals")
	}
	return result, err
}

// candidates returns the threads that may be borrowed. The kernel gives a process's signals
// to its main thread if it can, and programs come to rely on that. While that thread is
// borrowed they would go to another, so it is left alone unless no other accepts them.
func (p *process) candidates() []int {
	main, err := readStatus(p.pid)
	if err != nil {
		return p.threads
	}
	others := slices.DeleteFunc(slices.Clone(p.threads), func(tid int) bool { return tid == p.pid })
	for _, tid := range others {
		if other, err := readStatus(tid); err == nil && main.accepted()&other.accepted() != 0 {
			return others
		}
	}
	return p.threads
}

// withThread stops a thread if that does it no harm, and lets it go on after visit.
func (s *search) withThread(p *process, tid int, visit func(*tracee) error) error {
	seen, err := p.look(tid, s.sightings[tid])
	seen.obstacle = err
	s.sightings[tid] = seen
	if err != nil {
		return err
	}
	if last := s.rejections[tid]; last.waitSP == seen.call.sp && time.Since(last.at) < last.pause {
		return last.cause
	}
	s.overdue.Reset(s.Timeout)
	onDisposableThread(func() {
		wakePromptly()
		var t *tracee
		t, err = p.stop(tid, seen)
		if err == nil {
			defer t.release()
			err = visit(t)
		}
	})
	return err
}

// onDisposableThread runs work on a thread that then ends. That is the only way
// to let go of a tracee without interrupting it.
func onDisposableThread(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The helper runs while packages are initialized, which keeps the main thread to itself.
		runtime.LockOSThread()
		work()
	}()
	<-done
}

// wakePromptly asks the scheduler to run this thread soon after it wakes, since a
// stopped thread of the target waits for it. Any of it may be refused.
func wakePromptly() {
	const shortestSlice, highestPriority = 100 * time.Microsecond, -20
	if attributes, err := unix.SchedGetAttr(0, 0); err == nil && attributes.Policy == unix.SCHED_NORMAL {
		attributes.Runtime = uint64(shortestSlice)
		_ = unix.SchedSetAttr(0, attributes, 0)
	}
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), highestPriority)
}

// nap is finer than time.Sleep, and does not wait for Go's scheduler.
func nap(length time.Duration) {
	spec := unix.NsecToTimespec(length.Nanoseconds())
	_ = unix.Nanosleep(&spec, nil)
}

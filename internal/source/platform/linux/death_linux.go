package linux

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// deathTimeout is how long a process that has closed its sockets may take to end.
const deathTimeout = 500 * time.Millisecond

// deathWatch tells whether and how a process ended during a request.
type deathWatch struct {
	proc     model.ProcessInfo
	pidfd    descriptor // -1 without one
	oomKills int64
}

// WatchDeath implements source.Guard.
func (*Group) WatchDeath(ctx context.Context, proc model.ProcessInfo, during string, enter func() error) (death, err error) {
	w := &deathWatch{proc: proc, pidfd: openPidfd(proc.PID), oomKills: countOOMKills()}
	defer w.pidfd.close()
	err = enter()
	if err == nil || errors.As(err, new(headroom.Risk)) {
		return nil, err
	}
	if how := w.await(ctx); how != "" {
		death = fmt.Errorf("the process %s during the %s", how, during)
	}
	return death, err
}

// countOOMKills asks the machine, since a cgroup is often removed with its last process.
func countOOMKills() (count int64) {
	text, _ := os.ReadFile("/proc/vmstat")
	_, rest, _ := strings.Cut(string(text), "\noom_kill ")
	_, _ = fmt.Sscan(rest, &count)
	return count
}

// await returns "" if the process lives on, and otherwise says how it ended. It looks once
// even if ctx is done, since the death may be what ended the recording.
func (w *deathWatch) await(ctx context.Context) string {
	const pause = 10 * time.Millisecond
	for deadline := time.Now().Add(deathTimeout); ; time.Sleep(pause) {
		stat, err := procfs.ReadStat(w.proc.PID)
		switch {
		case err != nil || stat.StartTicks != w.proc.StartTicks:
			return w.describe(reapedStatus(w.pidfd))
		case stat.Dead() || stat.Exiting() && time.Now().After(deadline):
			return w.describe(unix.WaitStatus(stat.WaitStatus), stat.WaitStatus != 0)
		case time.Now().After(deadline) || ctx.Err() != nil && !stat.Exiting():
			return ""
		}
	}
}

func (w *deathWatch) describe(status unix.WaitStatus, known bool) string {
	mayBeOOM := !known || status.Signal() == unix.SIGKILL
	switch {
	case mayBeOOM && countOOMKills() > w.oomKills:
		return "was killed for lack of memory"
	case !known:
		return "ended"
	case status.Signal() == unix.SIGABRT:
		return "died of SIGABRT, as a runtime does that cannot get memory,"
	case status.Signaled():
		return "died of " + unix.SignalName(status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}

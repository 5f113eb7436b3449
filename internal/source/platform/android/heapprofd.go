package android

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/format/perfetto"
	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	// defaultInterval is heapprofd's own default, in bytes.
	defaultInterval = 4096
	// longestSampling ends a session that has no duration, in case we are gone by then.
	longestSampling = time.Hour
	defaultBuffer   = 8 << 20
	// heapprofd takes a power of two of pages, up to 500 MiB.
	smallestBuffer, largestBuffer = 64 << 10, 256 << 20
)

// sampling holds the settings of a session of heapprofd.
type sampling struct {
	// Interval is the mean number of bytes between samples.
	Interval int64
	// BufferSize is that of the memory shared with each process; 0 for the default.
	BufferSize int64
	// Period is the time between profiles, and Longest that after which the session ends by itself.
	Period, Longest time.Duration
}

// CheckBuffer refuses a buffer that the device would not take.
func CheckBuffer(size int64) error {
	if size != 0 && (size < smallestBuffer || size > largestBuffer || size&(size-1) != 0) {
		return errors.New("for an Android app, give --heap-buffer a power of two from 64 KiB to 256 MiB")
	}
	return nil
}

const samplerConfig = `buffers { size_kb: 65536 } write_into_file: true flush_timeout_ms: 30000 duration_ms: %d ` +
	`data_sources { config { name: "android.heapprofd" heapprofd_config { sampling_interval_bytes: %d shmem_size_bytes: %d %s` +
	`continuous_dump_config { dump_phase_ms: %[5]d dump_interval_ms: %[5]d } } } }`

// sampler is a session of the device's heapprofd, which the program perfetto runs.
type sampler struct {
	app   *App
	pid   string
	trace string
}

var lastNumber = regexp.MustCompile(`(?m)^(\d{1,9})\s*\z`)

// startSampler samples the processes with the names of those that run now.
func (a *App) startSampler(ctx context.Context, running []string, sampling sampling) (*sampler, error) {
	names := append([]string{a.name}, running...)
	var targets strings.Builder
	for _, name := range slices.Compact(names) {
		fmt.Fprintf(&targets, "process_cmdline: %q ", name)
	}
	milliseconds := func(length time.Duration) int64 { return min(length.Milliseconds(), 1<<32-1) }
	config := fmt.Sprintf(samplerConfig, milliseconds(sampling.Longest), max(1, sampling.Interval),
		cmp.Or(sampling.BufferSize, defaultBuffer), targets.String(), milliseconds(sampling.Period))
	s := &sampler{app: a, trace: "/data/misc/perfetto-traces/memcensus-" + rand.Text()}
	// An interruption here would leave a session that we could not stop.
	said, err := a.shell(context.WithoutCancel(ctx), "echo '"+config+"' | perfetto --txt -c - -o "+s.trace+" --background")
	if pid := lastNumber.FindSubmatch(said); pid != nil {
		s.pid = string(pid[1])
		return s, nil
	}
	if errors.Is(err, errDevice) {
		return nil, err
	} else if err == nil {
		err = errors.New(gist(said))
	}
	return nil, fmt.Errorf("the device cannot start its heap profiler (%w); it needs Android 10 or later, or leave out --heap", err)
}

// errNoProfile is what becomes of an app that heapprofd may not enter.
var errNoProfile = errors.New("the device's heap profiler sampled nothing; the app must be debuggable, or profileable from the shell")

// stop ends the session, and hands on its trace.
func (s *sampler) stop(ctx context.Context, use func(*model.Recording) error) error {
	defer s.app.remove(ctx, s.trace)
	// The session may have run out, and its pid have gone to another program.
	isRunning := func() (bool, error) {
		command, err := s.app.shell(ctx, "cat", "/proc/"+s.pid+"/cmdline")
		if errors.Is(err, errDevice) {
			return false, err
		}
		return strings.Contains(string(command), s.trace), nil
	}
	running, err := isRunning()
	if running {
		_, _ = s.app.shell(ctx, "kill", "-INT", s.pid)
	}
	for deadline := time.Now().Add(commandTimeout); running && time.Now().Before(deadline) && pause(ctx, 200*time.Millisecond); {
		running, err = isRunning()
	}
	if err != nil {
		return err
	}
	return s.app.withCopy(ctx, s.trace, func(file *os.File, size int64) error {
		recording, err := perfetto.Read(file, size)
		if errors.Is(err, trace.ErrNoDumps) {
			return errNoProfile
		} else if err != nil {
			return err
		}
		return use(recording)
	})
}

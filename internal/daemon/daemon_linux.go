package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/daemon/gateway"
	"github.com/memcensus/memcensus/internal/daemon/metrics"
	"github.com/memcensus/memcensus/internal/daemon/programs"
	"github.com/memcensus/memcensus/internal/daemon/shipper"
	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
	"github.com/memcensus/memcensus/internal/store/archive"
	"github.com/memcensus/memcensus/internal/store/clickhouse"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	// cpuShare is the CPU budget of the recorder, as a part of one core.
	cpuShare = 0.005
	// gcPercent is low, since the heap is mostly tables of numbers, which cost little to collect.
	gcPercent = 40
	// dumpsPerBatch is a minute's worth by default; ClickHouse prefers few, large inserts.
	dumpsPerBatch = 4
	// repeatInterval keeps a lasting failure from filling the log.
	repeatInterval = time.Minute
	tokenVariable  = "MEMCENSUS_TOKEN"
)

// daemon is the state of `serve` that lasts through changes of its configuration.
type daemon struct {
	Config
	log     *slog.Logger
	archive *archive.Archive
	metrics *metrics.Metrics
	gateway *gateway.Gateway
	// watcher is that of the present configuration.
	watcher       atomic.Pointer[programs.Watcher]
	writeFailures rate.Sometimes
}

// newLog returns a logger that writes lines of text, with no secret in an error.
func newLog(out io.Writer) *slog.Logger {
	mask := func(_ []string, attribute slog.Attr) slog.Attr {
		if err, ok := attribute.Value.Any().(error); ok {
			return slog.String(attribute.Key, console.MaskedLine(err.Error()))
		}
		return attribute
	}
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{ReplaceAttr: mask}))
}

// Serve watches the host until ctx is done or SIGINT or SIGTERM arrives, and reloads at SIGHUP. It prints
// its address on standard output once it answers, and logs to standard error.
func Serve(ctx context.Context, config Config) error {
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	current, err := config.load()
	if err != nil {
		return console.UsageError{Err: err}
	} else if config.CheckOnly {
		return nil
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	d := &daemon{Config: config, log: newLog(os.Stderr), writeFailures: rate.Sometimes{Interval: repeatInterval}}
	lock, err := d.open(current)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer d.gateway.Close()
	if current.ClickHouse != "" {
		stopShipping, err := d.ship(current)
		if err != nil {
			return err
		}
		defer stopShipping()
	}
	return d.run(ctx, current, reloads)
}

// run watches under one configuration after another, until ctx is done.
func (d *daemon) run(ctx context.Context, current *loaded, reloads <-chan os.Signal) error {
	rec, end, err := d.watch(ctx, current, programs.Target(&current.Config, d.PIDs))
	if err != nil {
		return err
	}
	fmt.Println(d.gateway.URL())
	for {
		select {
		case <-ctx.Done():
			return end()
		case <-reloads:
		}
		next, err := d.reload(current)
		if err != nil {
			d.metrics.Count(metrics.FailedConfig)
			d.log.Error("cannot reload; the running configuration stays", "error", err)
			continue
		}
		d.gateway.Renew(next.certificate)
		if !reflect.DeepEqual(next.Config, current.Config) {
			d.failed(end())
			// A pid is good for one process only, and that may have gone since the start.
			running, selection := rec.Status().PIDs, programs.Target(&next.Config, slices.Clone(d.PIDs))
			selection.PIDs = slices.DeleteFunc(selection.PIDs, func(pid int) bool {
				return !slices.Contains(running, pid)
			})
			rec, end, err = d.watch(ctx, next, selection)
			if err != nil {
				return err
			}
		}
		current = next
		d.log.Info("the configuration was read again")
	}
}

// open takes the folder and the port. Closing lock gives the folder back.
func (d *daemon) open(config *loaded) (lock io.Closer, err error) {
	token := strings.TrimSpace(os.Getenv(tokenVariable))
	_ = os.Unsetenv(tokenVariable) // no helper program needs it
	if isPublic := !gateway.IsLoopback(config.Listen); isPublic && token == "" {
		const fix = "set " + tokenVariable + " to a long secret first"
		return nil, console.Usagef("%s can be reached from other machines; %s", config.Listen, fix)
	} else if isPublic && config.certificate == nil {
		d.log.Warn("without --tls-cert and --tls-key, the token crosses the network in the clear")
	}
	d.archive, err = archive.Open(config.Dir)
	if err != nil {
		return nil, err
	}
	if untrusted.OthersControl(config.Dir) {
		d.log.Warn("another user can change the folder, and so the token and where root writes; "+
			"give --dir a folder of root's", "dir", config.Dir)
	}
	lock, err = lockDir(config.Dir)
	if err != nil {
		return nil, err
	}
	if token == "" {
		path := filepath.Join(config.Dir, "token")
		token, err = storedToken(path)
		if err != nil {
			return nil, errors.Join(err, lock.Close())
		}
		d.log.Info("the token is in a file", "path", path)
	}
	d.metrics = metrics.New(d.Version, func() programs.Status { return d.watcher.Load().Status() })
	d.gateway, err = gateway.Listen(gateway.Options{
		Address: config.Listen, Token: token, Metrics: d.metrics,
		OpenHeap: files.HeapOptions{}.Opener(d.archive.HeapDumpDir()),
	}, config.certificate)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// ship sends the recordings to ClickHouse until the function that it returns is called.
func (d *daemon) ship(config *loaded) (stop func(), err error) {
	client, err := clickhouse.NewClient(config.ClickHouse)
	if err != nil {
		return nil, err
	}
	_ = os.Unsetenv(clickhouse.PasswordVariable) // no helper program needs it
	host, _ := os.Hostname()
	failures := rate.Sometimes{Interval: repeatInterval}
	sender := shipper.New(d.archive, client, cmp.Or(config.Host, host), func(err error) {
		failures.Do(func() { d.log.Error("cannot send to ClickHouse; the data waits on disk", "error", err) })
	})
	sender.WithArguments = config.WithArguments
	d.metrics.AddShipper(sender)
	return measure.InBackground(context.Background(), func(ctx context.Context) {
		sender.Run(ctx, dumpsPerBatch*config.Interval.Duration)
	}), nil
}

// watch records under one configuration, until end is called.
func (d *daemon) watch(
	ctx context.Context, config *loaded, selection linux.Selection,
) (rec *recorder.Recorder, end func() error, err error) {
	c := recorder.DefaultConfig()
	c.DumpInterval, c.PollInterval = config.Interval.Duration, min(config.Poll.Duration, config.Interval.Duration)
	c.CPUShare, c.Options.Heap, c.Info.Version = cpuShare, d.Heap, d.Version
	rec, err = measure.NewRecorder(measure.Target{Selection: selection}, c)
	if err != nil {
		return nil, nil, err
	}
	watcher := programs.New(&config.Config, d.archive, d.failed)
	if err := rec.Begin(watcher); err != nil {
		return nil, nil, errors.Join(err, rec.Close())
	}
	ctx, stop := context.WithCancel(ctx)
	if err := rec.Attach(ctx); err != nil {
		d.log.Warn("cannot attach to the targets", "error", err)
	}
	local, err := api.ServeHost(rec, watcher)
	if err != nil {
		d.log.Warn("there is no control socket", "error", err)
	}
	var running sync.WaitGroup
	running.Go(func() { rec.Run(ctx, d.failed) })
	d.watcher.Store(watcher)
	d.gateway.Show(rec, watcher)
	return rec, func() error {
		stop()
		running.Wait()
		if local != nil {
			defer local.Close()
		}
		return rec.End(model.End{})
	}, nil
}

// failed counts and logs a failure to record, unless err is nil.
func (d *daemon) failed(err error) {
	if err != nil {
		d.metrics.Count(metrics.FailedWrite)
		d.writeFailures.Do(func() { d.log.Error("cannot record; watching goes on", "error", err) })
	}
}

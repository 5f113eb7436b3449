package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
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

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/daemon/gateway"
	"github.com/memcensus/memcensus/internal/daemon/metrics"
	"github.com/memcensus/memcensus/internal/daemon/programs"
	"github.com/memcensus/memcensus/internal/daemon/shipper"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/store/archive"
	"github.com/memcensus/memcensus/internal/store/clickhouse"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// agent is what lasts while `serve` runs, through changes of its configuration.
type agent struct {
	*serveFlags
	archive *archive.Archive
	metrics *metrics.Metrics
	gateway *gateway.Gateway
	host    atomic.Pointer[api.Host]
	// These keep a lasting failure from filling the log.
	diskComplaints, engineComplaints rate.Sometimes
}

func (f *serveFlags) serve(ctx context.Context) error {
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	settings, err := f.readSettings()
	if err != nil {
		return exitError{codeUsage, err}
	}
	a := &agent{serveFlags: f, diskComplaints: rate.Sometimes{Interval: time.Minute}, engineComplaints: rate.Sometimes{Interval: time.Minute}}
	if _, err := a.measureFlags(settings); err != nil || f.check {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(serveGCPercent)
	}
	closeAll, err := a.open(settings)
	if err != nil {
		return err
	}
	defer closeAll()
	if settings.ClickHouse != "" {
		stopShipping, err := a.ship(settings)
		if err != nil {
			return err
		}
		defer stopShipping()
	}
	end, err := a.watch(ctx, settings)
	if err != nil {
		return err
	}
	fmt.Println(a.gateway.URL())
	for {
		select {
		case <-ctx.Done():
			return end()
		case <-reloads:
		}
		next, err := a.reload(settings)
		if err != nil {
			a.metrics.Count(metrics.FailedConfig)
			complain(fmt.Errorf("%w (the running configuration stays)", err))
			continue
		}
		if !reflect.DeepEqual(next.Config, settings.Config) {
			a.failed(end())
			end, err = a.watch(ctx, next)
			if err != nil {
				return err
			}
		}
		settings = next
		complain(errors.New("the configuration was read again"))
	}
}

// open takes the folder and the port.
func (a *agent) open(settings *serveSettings) (closeAll func(), err error) {
	token := strings.TrimSpace(os.Getenv("MEMCENSUS_TOKEN"))
	_ = os.Unsetenv("MEMCENSUS_TOKEN") // no helper program needs it
	if !gateway.IsLoopback(settings.Listen) && token == "" {
		return nil, usageError("%s can be reached from other machines; set MEMCENSUS_TOKEN to a long secret first", settings.Listen)
	} else if !gateway.IsLoopback(settings.Listen) && settings.certificate == nil {
		printWarnings([]string{"without --tls-cert and --tls-key, the token crosses the network in the clear"})
	}
	a.archive, err = archive.Open(settings.Dir)
	if err != nil {
		return nil, err
	}
	if untrusted.OthersControl(settings.Dir) {
		printWarnings([]string{"another user can change " + settings.Dir + ", and so the token and where root writes; give --dir a folder of root's"})
	}
	lock, err := os.Open(settings.Dir)
	if err != nil {
		return nil, err
	}
	if errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("another `memcensus serve` uses %s; stop it, or give --dir another folder", settings.Dir)
	}
	if token == "" {
		token, err = storedToken(filepath.Join(settings.Dir, "token"))
		if err != nil {
			return nil, err
		}
	}
	a.metrics = metrics.New(version(), a.host.Load)
	a.gateway, err = gateway.Listen(gateway.Options{
		Address: settings.Listen, Token: token, Metrics: a.metrics, OpenHeap: (&heapFileFlags{}).opener(a.archive.HeapDumpDir()),
	}, settings.certificate)
	return func() {
		a.gateway.Close()
		_ = lock.Close()
	}, err
}

// storedToken is made once, so that a scraper's setting outlasts a restart.
func storedToken(path string) (string, error) {
	const maxTokenBytes = 4 << 10
	var stored []byte
	file, err := untrusted.OpenOutput(path, os.O_RDONLY, 0)
	if err == nil {
		stored, err = io.ReadAll(io.LimitReader(file, maxTokenBytes))
		_ = file.Close()
	}
	token := strings.TrimSpace(string(stored))
	if token == "" && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		token = rand.Text()
		file, err = untrusted.OpenOutput(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err == nil {
			_, err = file.WriteString(token + "\n")
			err = errors.Join(err, file.Close())
		}
	}
	if err == nil {
		complain(errors.New("the token is in " + path))
	}
	return token, err
}

// dumpsPerBatch is a minute's worth by default; the engine prefers few, large inserts.
const dumpsPerBatch = 4

// ship sends the recordings to ClickHouse until the function that it returns is called.
func (a *agent) ship(settings *serveSettings) (stop func(), err error) {
	client, err := newClickHouse(settings.ClickHouse)
	if err != nil {
		return nil, err
	}
	_ = os.Unsetenv(clickhouse.PasswordVariable) // no helper program needs it
	host, _ := os.Hostname()
	sender := shipper.New(a.archive, client, cmp.Or(settings.Host, host), func(err error) {
		a.engineComplaints.Do(func() { complain(fmt.Errorf("%w (the data waits on disk)", err)) })
	})
	sender.WithArguments = settings.WithArguments
	a.metrics.AddShipper(sender)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { sender.Run(ctx, dumpsPerBatch*settings.Interval.Duration) })
	return func() {
		cancel()
		running.Wait()
	}, nil
}

func (a *agent) reload(first *serveSettings) (*serveSettings, error) {
	next, err := a.readSettings()
	if err != nil {
		return nil, err
	}
	if next.Listen != first.Listen || next.Dir != first.Dir || next.ClickHouse != first.ClickHouse || next.Host != first.Host ||
		next.WithArguments != first.WithArguments || (next.certificate == nil) != (first.certificate == nil) {
		return nil, errors.New("listen, dir, clickhouse, host, with-arguments and whether there is TLS change only with a restart")
	}
	if _, err := a.measureFlags(next); err != nil {
		return nil, err
	}
	a.gateway.Renew(next.certificate)
	return next, nil
}

const (
	// serveCostShare is the part of a core that deep reads may take.
	serveCostShare = 0.005
	// serveGCPercent is low, since the heap is mostly tables of numbers, which cost little to collect.
	serveGCPercent = 40
)

func (a *agent) measureFlags(settings *serveSettings) (*measureFlags, error) {
	flags := newMeasureFlags()
	config := &flags.config
	flags.target = programs.Target(&settings.Config, a.target.PIDs)
	if a.host.Load() != nil {
		// A pid is good for one process only, and that may have gone since the start.
		flags.target.PIDs = slices.DeleteFunc(slices.Clone(a.target.PIDs), func(pid int) bool { return !slices.Contains(a.host.Load().Recorder.Status().PIDs, pid) })
	}
	config.DumpInterval, config.PollInterval = settings.Interval.Duration, min(settings.Poll.Duration, settings.Interval.Duration)
	config.CPUShare = serveCostShare
	if err := a.heap.apply(a.command, config); err != nil {
		return nil, err
	}
	if a.heap.on && flags.target.All {
		return nil, usageError("--heap would enter every process of the host; name the targets")
	}
	return flags, nil
}

// watch records under one configuration, until the function that it returns is called.
func (a *agent) watch(ctx context.Context, settings *serveSettings) (end func() error, err error) {
	flags, err := a.measureFlags(settings)
	if err != nil {
		return nil, err
	}
	recorder, err := flags.newRecorder()
	if err != nil {
		return nil, err
	}
	host := &api.Host{Recorder: recorder, Watcher: programs.New(&settings.Config, a.archive, a.failed), Archive: a.archive}
	if err := recorder.Begin(host.Watcher); err != nil {
		return nil, errors.Join(err, recorder.Close())
	}
	ctx, stop := context.WithCancel(ctx)
	if err := recorder.Attach(ctx); err != nil {
		printWarnings([]string{err.Error()})
	}
	local, err := host.Serve()
	if err != nil {
		printWarnings([]string{err.Error()})
	}
	var running sync.WaitGroup
	running.Go(func() { recorder.Run(ctx, a.failed) })
	a.host.Store(host)
	a.gateway.Show(host)
	return func() error {
		stop()
		running.Wait()
		if local != nil {
			defer local.Close()
		}
		return recorder.End(model.End{})
	}, nil
}

func (a *agent) failed(err error) {
	if err == nil {
		return
	}
	a.metrics.Count(metrics.FailedWrite)
	a.diskComplaints.Do(func() { complain(fmt.Errorf("%w (watching goes on)", err)) })
}

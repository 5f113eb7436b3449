// Serve measures the daemon on a host of 500 mostly idle processes with churn, while it
// is scraped and sends to ClickHouse, beside procps's top. The host is a pid
// namespace, which needs root. It exits with 1 if a target is missed.
//
//	go run ./bench/serve [-duration 10m]
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/store/clickhouse"
	"github.com/memcensus/memcensus/internal/units"
	"github.com/memcensus/memcensus/test/harness"
)

const (
	processes, programs = 500, 50
	scrapeEvery         = 15
	mostCore, mostBytes = 0.02, 60 << 20
	mostDrift           = 1.1
)

func main() {
	log.SetFlags(0)
	duration := flag.Duration("duration", 10*time.Minute, "the length of the soak")
	dir := flag.String("inside", "", "run as the host's first process, with the binary in this `folder`")
	flag.Parse()
	run := func() error { return soak(*dir, *duration) }
	if *dir == "" {
		run = enterNamespace
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func enterNamespace() error {
	dir, err := os.MkdirTemp("", "memcensus-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // temporary
	self, err := os.Executable()
	if _, buildErr := harness.Build(dir); err != nil || buildErr != nil {
		return errors.Join(err, buildErr)
	}
	host := exec.Command("unshare", append([]string{"--pid", "--fork", "--kill-child", "--mount-proc", self, "-inside", dir}, os.Args[1:]...)...)
	host.Stdout, host.Stderr = os.Stdout, os.Stderr
	return host.Run()
}

// population is the host's processes. They end with the namespace.
type population struct {
	dir     string
	running [processes]*exec.Cmd
}

// replace ends one and starts its successor. Every fiftieth is never idle for long.
func (p *population) replace(i int) error {
	if old := p.running[i]; old != nil {
		_, _ = old.Process.Kill(), old.Wait()
	}
	name, program, args := fmt.Sprint("service", i%programs), "/bin/sleep", []string{"infinity"}
	if i%programs == 0 {
		program, args = "/usr/bin/perl", []string{"-e", `for (;;) { $held[rand 50] = "x" x rand 1e6; select undef, undef, undef, 0.2 }`}
	}
	_ = os.Symlink(program, filepath.Join(p.dir, name))
	p.running[i] = exec.Command(filepath.Join(p.dir, name), args...)
	return p.running[i].Start()
}

// sample is the daemon's own account of itself, which comes from the kernel.
type sample struct{ at, cpu, rss, disk, processes float64 }

func scrape(url string) (s sample, err error) {
	request, _ := http.NewRequestWithContext(context.Background(), http.MethodGet, url+"/metrics", nil)
	request.Header.Set("Authorization", "Bearer "+harness.DaemonToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return s, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	sum := func(name string) (total float64) {
		for _, match := range regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (.*)$`).FindAllSubmatch(page, -1) {
			value, _ := strconv.ParseFloat(string(match[1]), 64)
			total += value
		}
		return total
	}
	return sample{float64(time.Now().UnixMilli()) / 1000, sum("process_cpu_seconds_total"), sum("process_resident_memory_bytes"),
		sum("memcensus_recordings_bytes"), sum("memcensus_processes")}, err
}

func soak(dir string, duration time.Duration) error {
	shards, err := harness.ConfigureShards(dir, 1)
	if err == nil {
		err = shards[0].Command().Start()
	}
	host := &population{dir: dir}
	for i := 0; i < processes && err == nil; i++ {
		err = host.replace(i)
	}
	if err != nil {
		return err
	}
	engine, err := shards[0].Client(context.Background())
	if err != nil {
		return err
	}
	daemon := exec.Command(filepath.Join(dir, "memcensus"), "serve", "--listen", "127.0.0.1:0", "--dir", filepath.Join(dir, "state"), "--clickhouse", shards[0].URL)
	daemon.Env, daemon.Stderr = append([]string{"MEMCENSUS_TOKEN=" + harness.DaemonToken}, harness.ClickHouseEnv...), os.Stderr
	output, _ := daemon.StdoutPipe()
	peer := exec.Command("top", "-b", "-d", "1")
	if err := errors.Join(daemon.Start(), peer.Start()); err != nil {
		return err
	}
	url, _ := bufio.NewReader(output).ReadString('\n')

	var samples []sample
	ticks := time.Tick(time.Second)
	for second := 1; second <= int(duration.Seconds()) && err == nil; second++ {
		<-ticks
		if err = errors.Join(host.replace(second*7%processes), exec.Command("/bin/true").Run()); err == nil && second%scrapeEvery == 0 {
			var s sample
			s, err = scrape(strings.TrimSpace(url))
			samples = append(samples, s)
		}
	}
	if err != nil {
		return err
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", daemon.Process.Pid))
	peak, _ := strconv.ParseInt(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1], 10, 64)
	_, _, _, _ = daemon.Process.Signal(os.Interrupt), daemon.Wait(), peer.Process.Kill(), peer.Wait()
	peerCore := (peer.ProcessState.UserTime() + peer.ProcessState.SystemTime()).Seconds() / duration.Seconds()
	return report(samples, peak<<10, peerCore, engine)
}

func report(samples []sample, peak int64, peerCore float64, engine *clickhouse.Client) error {
	if len(samples) < 5 || samples[len(samples)-1].processes < processes {
		return fmt.Errorf("the soak was too short, or the daemon missed processes: %v", samples)
	}
	fifth := len(samples) / 5
	meanRSS := func(part []sample) (mean float64) {
		for _, s := range part {
			mean += s.rss / float64(len(part))
		}
		return mean
	}
	first, last := samples[0], samples[len(samples)-1]
	core, drift := (last.cpu-first.cpu)/(last.at-first.at), meanRSS(samples[len(samples)-fifth:])/meanRSS(samples[fifth:2*fifth])
	fmt.Printf("CPU       %.2f%% of a core (target 2%%); top -d 1 took %.2f%%, ratio %.2f\n", 100*core, 100*peerCore, core/peerCore)
	fmt.Printf("peak RSS  %s (target 60 MiB); last fifth over second fifth %.2f (target %.2f)\n", units.Bytes(peak), drift, mostDrift)

	ctx, perDay := context.Background(), 86400/(last.at-first.at)
	for _, table := range []string{clickhouse.Dumps, clickhouse.Ledger} {
		if err := engine.Exec(ctx, "OPTIMIZE TABLE "+engine.Table(table)); err != nil {
			return err
		}
	}
	stored, err := clickhouse.Select[struct{ Bytes float64 }](ctx, engine,
		"SELECT sum(data_compressed_bytes) AS bytes FROM system.parts WHERE active AND database = 'memcensus' AND table != 'peaks'")
	if err != nil {
		return err
	}
	fmt.Printf("a day     %s of recordings, %s in ClickHouse (both scaled up)\n",
		units.Bytes(int64((last.disk-first.disk)*perDay)), units.Bytes(int64(stored[0].Bytes*perDay)))
	if core > mostCore || peak > mostBytes || drift > mostDrift {
		return errors.New("a target is missed")
	}
	return nil
}

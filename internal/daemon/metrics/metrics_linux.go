package metrics

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/memcensus/memcensus/internal/daemon/programs"
	"github.com/memcensus/memcensus/internal/daemon/shipper"
)

// What is beyond these limits is added up under programs.Other, so sums stay right.
const (
	maxPrograms = 100
	maxPaths    = 20
)

// The labels of memcensus_failures_total.
const (
	FailedWrite  = "write"
	FailedConfig = "config"
	Unauthorized = "unauthorized"
	RateLimited  = "rate_limited"
)

// Metrics is the Prometheus registry of one daemon. It lasts through all changes of its configuration.
type Metrics struct {
	registry *prometheus.Registry
	failures *prometheus.CounterVec
}

// New returns the metrics of whichever status the programs have at the time of a scrape.
func New(version string, status func() programs.Status) *Metrics {
	m := &Metrics{prometheus.NewRegistry(), prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "memcensus_failures_total", Help: "Failed writes and reloads, and refused requests.",
	}, []string{"kind"})}
	for _, kind := range []string{FailedWrite, FailedConfig, Unauthorized, RateLimited} {
		m.failures.WithLabelValues(kind)
	}
	build := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "memcensus_build_info", Help: "The daemon's version.", ConstLabels: prometheus.Labels{"version": version},
	}, func() float64 { return 1 })
	ownCost := collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})
	m.registry.MustRegister(m.failures, build, collector(func(s scrape) { s.addStatus(status()) }), ownCost)
	return m
}

// Count adds a failure of some kind.
func (m *Metrics) Count(kind string) { m.failures.WithLabelValues(kind).Inc() }

// Handler answers a scrape.
func (m *Metrics) Handler() http.Handler {
	// A compressor takes more memory than all that it would save.
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
}

// collector is a prometheus.Collector whose metrics are made at each scrape.
type collector func(scrape)

// Describe says nothing, since programs come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

// scrape takes the metrics of one scrape. Their labels are the program and then the path, if they have any.
type scrape chan<- prometheus.Metric

func (s scrape) add(kind prometheus.ValueType, name, help string, value int64, labels []string) {
	description := prometheus.NewDesc("memcensus_"+name, help, []string{"program", "path"}[:len(labels)], nil)
	s <- prometheus.MustNewConstMetric(description, kind, float64(value), labels...)
}

func (s scrape) gauge(name, help string, value int64, labels ...string) {
	s.add(prometheus.GaugeValue, name, help, value, labels)
}

func (s scrape) counter(name, help string, value int64, labels ...string) {
	s.add(prometheus.CounterValue, name, help, value, labels)
}

// AddShipper adds the metrics of sending to ClickHouse.
func (m *Metrics) AddShipper(sender *shipper.Shipper) {
	m.registry.MustRegister(collector(func(s scrape) {
		counts := sender.Counts()
		s.counter("clickhouse_sent_dumps_total", "Dumps that ClickHouse has confirmed.", counts.SentDumps)
		s.counter("clickhouse_failures_total", "Batches that failed, and are tried again.", counts.Failures)
		s.counter("clickhouse_dropped_recordings_total",
			"Recordings that were deleted before all of them was sent.", counts.DroppedRecordings)
		s.counter("clickhouse_dropped_bytes_total", "The part of them that was not sent.", counts.DroppedBytes)
		s.gauge("clickhouse_waiting_bytes", "The part of the recordings that waits to be sent.", counts.WaitingBytes)
	}))
}

func (s scrape) addStatus(status programs.Status) {
	if !status.LastDump.IsZero() {
		s.gauge("watched_footprint_bytes",
			"The footprint of all watched programs together, each byte once.", status.Footprint)
		s.gauge("last_dump_timestamp_seconds", "When the last dump was taken.", status.LastDump.Unix())
	}
	s.gauge("recordings_bytes", "The disk that recordings and heap dumps take.", status.Archive.Bytes)
	s.counter("deleted_files_total",
		"Recordings and heap dumps that were deleted to make room.", status.Archive.DeletedFiles)
	s.counter("dumps_total", "Dumps taken.", status.Dumps)
	for _, p := range bounded(status.Programs) {
		if bytes, known := p.Footprint.Get(); known {
			s.gauge("footprint_bytes",
				"A program's anonymous, swapped and shared memory and page tables, each byte once.", bytes, p.Name)
		}
		if bytes, known := p.Limit.Get(); known {
			s.gauge("memory_limit_bytes", "The limit of a program's cgroup.", bytes, p.Name)
		}
		s.gauge("processes", "A program's running processes.", int64(len(p.PIDs)), p.Name)
		s.gauge("missing_processes", "Those of them that could not be read, or did not answer.", int64(p.Missing), p.Name)
		s.counter("kills_total", "Processes that were seen to be killed or to crash.", int64(p.Kills), p.Name)
		for path, bytes := range largestPaths(p.Ledger) {
			s.gauge("ledger_bytes",
				"A program's footprint by ledger path, as of its last detailed dump.", bytes, p.Name, path)
		}
	}
}

// bounded returns the largest programs and those in which a process was killed, and the sum of all others.
func bounded(all []programs.Program) (shown []programs.Program) {
	rest := programs.Program{Name: programs.Other}
	for i, p := range all {
		if p.Name != programs.Other && (i < maxPrograms || p.Kills > 0 && len(shown) < 2*maxPrograms) {
			shown = append(shown, p)
			continue
		}
		rest.PIDs = append(rest.PIDs, p.PIDs...)
		rest.Missing += p.Missing
		rest.Kills += p.Kills
		rest.Footprint.Add(p.Footprint.OrZero())
	}
	if len(shown) < len(all) {
		rest.Ledger = map[string]int64{programs.Other: rest.Footprint.OrZero()}
		shown = append(shown, rest)
	}
	return shown
}

func largestPaths(ledger map[string]int64) map[string]int64 {
	kept := map[string]int64{}
	for i, path := range slices.SortedFunc(maps.Keys(ledger), func(a, b string) int {
		return cmp.Or(cmp.Compare(max(ledger[b], -ledger[b]), max(ledger[a], -ledger[a])), cmp.Compare(a, b))
	}) {
		if i < maxPaths {
			kept[path] += ledger[path]
		} else {
			kept[programs.Other] += ledger[path]
		}
	}
	return kept
}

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
	"github.com/memcensus/memcensus/internal/model"
)

// What is beyond these limits is added up under programs.Other, so sums stay right.
const (
	mostPrograms = 100
	mostPaths    = 20
)

// The labels of memcensus_failures_total.
const (
	FailedWrite  = "write"
	FailedConfig = "config"
	Unauthorized = "unauthorized"
	RateLimited  = "rate_limited"
)

// Metrics are those of one daemon, through all changes of its configuration.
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
	m.registry.MustRegister(m.failures, build, statusCollector(status), ownCost)
	return m
}

// Count adds a failure of some kind.
func (m *Metrics) Count(kind string) { m.failures.WithLabelValues(kind).Inc() }

// Handler answers a scrape.
func (m *Metrics) Handler() http.Handler {
	// A compressor takes more memory than all that it would save.
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
}

// statusCollector is a prometheus.Collector of the programs' values.
type statusCollector func() programs.Status

// Describe says nothing, since programs come and go.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (current statusCollector) Collect(out chan<- prometheus.Metric) {
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
		description := prometheus.NewDesc("memcensus_"+name, help, []string{"program", "path"}[:len(labels)], nil)
		out <- prometheus.MustNewConstMetric(description, kind, value, labels...)
	}
	gauge := func(name, help string, value model.Amount, labels ...string) {
		if value.IsKnown() {
			emit(prometheus.GaugeValue, name, help, float64(value.OrZero()), labels...)
		}
	}
	status := current()
	if !status.LastDump.IsZero() {
		gauge("watched_footprint_bytes",
			"The footprint of all watched programs together, each byte once.", model.Known(status.Footprint))
		gauge("last_dump_timestamp_seconds", "When the last dump was taken.", model.Known(status.LastDump.Unix()))
	}
	gauge("recordings_bytes", "The disk that recordings and heap dumps take.", model.Known(status.Archive.Bytes))
	emit(prometheus.CounterValue, "deleted_files_total",
		"Recordings and heap dumps that were deleted to make room.", float64(status.Archive.DeletedFiles))
	emit(prometheus.CounterValue, "dumps_total", "Dumps taken.", float64(status.Dumps))
	for _, p := range bounded(status.Programs) {
		gauge("footprint_bytes",
			"A program's anonymous, swapped and shared memory and page tables, each byte once.", p.Footprint, p.Name)
		gauge("memory_limit_bytes", "The limit of a program's cgroup.", p.Limit, p.Name)
		gauge("processes", "A program's running processes.", model.Known(int64(len(p.PIDs))), p.Name)
		gauge("missing_processes",
			"Those of them that could not be read, or did not answer.", model.Known(int64(p.Missing)), p.Name)
		emit(prometheus.CounterValue, "kills_total",
			"Processes that were seen to be killed or to crash.", float64(p.Kills), p.Name)
		for path, bytes := range largestPaths(p.Ledger) {
			gauge("ledger_bytes",
				"A program's footprint by ledger path, as of its last detailed dump.", model.Known(bytes), p.Name, path)
		}
	}
}

// bounded adds up all programs but the largest and those that lost a process by force.
func bounded(all []programs.Program) (shown []programs.Program) {
	rest := programs.Program{Name: programs.Other}
	var anyFolded bool
	for i, p := range all {
		if p.Name != programs.Other && (i < mostPrograms || p.Kills > 0 && len(shown) < 2*mostPrograms) {
			shown = append(shown, p)
			continue
		}
		anyFolded, rest.PIDs, rest.Missing = true, append(rest.PIDs, p.PIDs...), rest.Missing+p.Missing
		rest.Kills += p.Kills
		rest.Footprint = model.Known(rest.Footprint.OrZero() + p.Footprint.OrZero())
	}
	if anyFolded {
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
		if i < mostPaths {
			kept[path] += ledger[path]
		} else {
			kept[programs.Other] += ledger[path]
		}
	}
	return kept
}

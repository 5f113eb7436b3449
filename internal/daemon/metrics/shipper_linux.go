package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/memcensus/memcensus/internal/daemon/shipper"
)

// AddShipper adds the metrics of sending to ClickHouse.
func (m *Metrics) AddShipper(s *shipper.Shipper) {
	counter := func(name, help string, value func(shipper.Counts) int64) prometheus.Collector {
		options := prometheus.CounterOpts{Name: "memcensus_clickhouse_" + name, Help: help}
		return prometheus.NewCounterFunc(options, func() float64 { return float64(value(s.Counts())) })
	}
	m.registry.MustRegister(
		counter("sent_dumps_total",
			"Dumps that ClickHouse has confirmed.", func(c shipper.Counts) int64 { return c.SentDumps }),
		counter("failures_total",
			"Batches that failed, and are tried again.", func(c shipper.Counts) int64 { return c.Failures }),
		counter("dropped_recordings_total", "Recordings that were deleted before all of them was sent.",
			func(c shipper.Counts) int64 { return c.DroppedRecordings }),
		counter("dropped_bytes_total",
			"The part of them that was not sent.", func(c shipper.Counts) int64 { return c.DroppedBytes }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "memcensus_clickhouse_waiting_bytes",
			Help: "The part of the recordings that waits to be sent."},
			func() float64 { return float64(s.Counts().WaitingBytes) }),
	)
}

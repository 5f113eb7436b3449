// Package metrics gives what `serve` measures to Prometheus.
package metrics

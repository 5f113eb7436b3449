// Package metrics gives the figures of `serve` to Prometheus.
package metrics

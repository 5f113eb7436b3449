// Package serve tests the long-running daemon with real clients: curl, grpcurl and Prometheus.
package serve

// Package serve tests the long-running agent with real clients: curl, grpcurl and Prometheus.
package serve

// Package daemon is `memcensus serve`: one recorder that watches a host for as long as that runs. The
// packages below it read the configuration, divide the recording among programs, send it to ClickHouse,
// and answer on the network.
package daemon

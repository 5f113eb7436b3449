// Package gateway is the one port of `serve`: the API, the metrics and the viewer
// behind a token.
package gateway

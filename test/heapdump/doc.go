// Package heapdump tests `memcensus heap` as its users run it, on dumps that real
// runtimes write, beside the JVM's own histogram, VisualVM and DevTools.
package heapdump

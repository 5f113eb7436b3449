// Package hotspot reads a running HotSpot JVM from outside, and talks to its attach
// listener. Only Target.Run ever signals the process.
package hotspot

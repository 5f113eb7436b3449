// Package hotspot reads a running HotSpot JVM from outside, and talks to its attach
// listener. Only Client.Run ever signals the process.
package hotspot

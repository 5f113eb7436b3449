// Package jvm explains the memory of HotSpot JVMs from outside: what the heap holds
// and when it was collected, from the performance counters, and what is resident,
// from the mappings. That neither signals nor pauses a JVM. Only the methods of
// source.Capturer attach to one.
package jvm

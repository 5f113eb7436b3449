// Package jvm tests the real binary on real JVMs: on each JDK from 17 up that is on the
// PATH, in /usr/lib/jvm, or named in the list MEMCENSUS_TEST_JDKS.
package jvm

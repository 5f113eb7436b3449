// Package jvmti follows the allocations, collections and JNI references of JVMs through an agent
// inside each. The allocations are tracked in the recorder, so they survive whatever happens to the
// JVM. agents/jvmti/README.md has the design.
package jvmti

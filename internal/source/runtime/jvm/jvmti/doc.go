// Package jvmti follows the allocations, collections and JNI references of JVMs through
// an agent inside each. The accounts are kept here, so they survive whatever happens
// to the JVM. agents/jvmti/README.md has the design.
package jvmti

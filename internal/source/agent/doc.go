// Package agent holds what the profilers with code inside a process have in common: installing
// that code, listening for its connections, following its sessions, scaling its samples up and
// interning its stacks.
package agent

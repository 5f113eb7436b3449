// Package live reads a running process through /proc.
package live

import "github.com/memcensus/memcensus/internal/model"

// Process is a target.Process that runs on this machine.
type Process struct{ info model.ProcessInfo }

// New returns the process with an identity. It opens nothing yet.
func New(info model.ProcessInfo) *Process { return &Process{info} }

// Info implements target.Process.
func (p *Process) Info() model.ProcessInfo { return p.info }

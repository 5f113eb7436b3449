// Package target defines a process that can be read, whether it runs or lies in a core file.
package target

import "github.com/memcensus/memcensus/internal/model"

// Process is one program image.
type Process interface {
	// Info returns its identity as it was when the process was opened.
	Info() model.ProcessInfo
}

// Remote is a process on another machine, of which nothing can be read.
type Remote struct{ Identity model.ProcessInfo }

// Info implements Process.
func (r Remote) Info() model.ProcessInfo { return r.Identity }

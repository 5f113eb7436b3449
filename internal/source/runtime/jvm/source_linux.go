package jvm

import (
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

const sourceName = "jvm"

// Factory declares the source.
var Factory = source.Factory{
	Name: sourceName, Title: "a JVM", Rank: source.Runtime, Heaps: model.Heaps{wellknown.JavaHeap, wellknown.NIOHeap},
	New: func(host source.Host, _ source.Options) (source.Source, error) { return observer{host}, nil },
}

// observer is the source that reports on the JVMs among the processes.
type observer struct{ host source.Host }

// Open implements source.Source. Any process may load a JVM later.
func (o observer) Open(p target.Process) (source.Instance, bool) {
	return &vm{target: p, host: o.host}, true
}

// Close implements source.Source.
func (observer) Close() error { return nil }

package all

import (
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/source/allocator/glibc"
	"github.com/memcensus/memcensus/internal/source/allocator/jemalloc"
	"github.com/memcensus/memcensus/internal/source/allocator/mimalloc"
	"github.com/memcensus/memcensus/internal/source/allocator/tcmalloc"
	"github.com/memcensus/memcensus/internal/source/browser/chromium"
	"github.com/memcensus/memcensus/internal/source/browser/firefox"
	"github.com/memcensus/memcensus/internal/source/client"
	"github.com/memcensus/memcensus/internal/source/gpu"
	"github.com/memcensus/memcensus/internal/source/malloc"
	"github.com/memcensus/memcensus/internal/source/runtime/golang"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/jvmti"
	"github.com/memcensus/memcensus/internal/source/runtime/node"
	"github.com/memcensus/memcensus/internal/source/runtime/python"
)

// Sources holds every source of a process on this machine. Their order means nothing, since each
// declares its rank.
var Sources = []source.Factory{
	allocator.NewFactory(
		glibc.Allocator{},
		mimalloc.New(),
		tcmalloc.New(),
		new(jemalloc.Allocator),
	),
	chromium.Factory,
	client.Factory,
	firefox.Factory,
	golang.Factory,
	gpu.Factory,
	jvm.Factory,
	jvmti.Factory,
	malloc.CarrierFactory,
	malloc.Factory,
	node.Factory,
	node.MeterFactory,
	node.ProfilerFactory,
	python.Factory,
}

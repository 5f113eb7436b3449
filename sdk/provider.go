package memcensus

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
)

// Provider describes a part of the program's memory. It is called for each dump
// on a goroutine of its own, beside other providers but never beside itself.
//
// It may hand r to another goroutine, such as the one that owns the data, and
// wait for that to finish. The report is sent when the provider returns nil. It
// is thrown away if the provider returns an error, panics, or is still running
// when ctx ends; the recorder names such a provider, and stops asking it after
// three failures in a row.
type Provider func(ctx context.Context, r *Report) error

// Register adds a provider, before or after [Start]. The name appears in messages
// about it; one that is taken gets a number.
//
// unregister does not wait for a call that is under way, so it is safe to call
// while holding a lock that the provider takes.
func Register(name string, provider Provider) (unregister func()) {
	return providers.add(name, provider)
}

// OnMinimize adds a hook that drops what the program can do without, such as a
// cache. The hooks run when a recorder is given --minimize, on the same terms as
// providers. The Go heap is then collected and its free memory is returned.
func OnMinimize(name string, hook func(ctx context.Context) error) (unregister func()) {
	return hooks.add(name, func(ctx context.Context, _ *Report) error { return hook(ctx) })
}

// registration is a provider or a hook that has been added.
type registration struct {
	name      string
	provider  Provider
	semaphore chan struct{} // full while the provider runs
	removed   atomic.Bool
	spare     spareBuffer
}

func newRegistration(name string, provider Provider) *registration {
	return &registration{name: name, provider: provider, semaphore: make(chan struct{}, 1)}
}

// registry is a list of registrations with unique names.
type registry struct {
	mu   sync.Mutex
	list []*registration
	// names holds those in use, since a recorder disables a provider by its name.
	names map[string]bool
}

var providers, hooks registry

func (r *registry) add(name string, provider Provider) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	unique := name
	for n := 2; r.names[unique] || unique == runtimeClassesName || unique == runtimeProfileName; n++ {
		unique = name + "#" + strconv.Itoa(n)
	}
	if r.names == nil {
		r.names = map[string]bool{}
	}
	added := newRegistration(unique, provider)
	r.list, r.names[unique] = append(r.list, added), true
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !added.removed.Swap(true) {
			r.list = slices.DeleteFunc(r.list, func(other *registration) bool { return other == added })
			delete(r.names, unique)
		}
	}
}

func (r *registry) snapshot() []*registration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.list)
}

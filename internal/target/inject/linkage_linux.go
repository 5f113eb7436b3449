//go:build amd64 || arm64

package inject

import (
	"cmp"
	"errors"
	"slices"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

const (
	bindNow = 2
	// forUser makes the internal dlopen of a glibc before 2.34 act like the public one.
	forUser = 0x80000000
)

// A module that defines one of these has locks that dlopen takes: the
// allocator, the loader, and the parts of libc.
var guardedSymbols = []string{"malloc", "__tls_get_addr", "pthread_mutex_lock", "dlopen"}

// linkage is where the target keeps what a call needs.
type linkage struct {
	errnoLocation, dlopen, dlerror, dlopenMode uint64
	// syscall and sigreturn are instructions that the process has already.
	syscall, sigreturn uint64
	function           uint64 // 0 if its library is not loaded
	loaderState        uint64 // r_debug.r_state; 0 if it is not known
	isMusl             bool
	modules            []*module
	guarded, libcCode  []span
	// lockers is the code that holds locks while it calls the program back, or waits inside the C library.
	lockers []span
	barrier span
}

func (p *process) findLinkage(function string) error {
	const stateOffset = 24
	var libc *module
	p.modules = p.readModules()
	for _, m := range p.modules {
		if slices.ContainsFunc(guardedSymbols, func(name string) bool { return m.lookup(name) != 0 }) {
			p.guarded = append(p.guarded, m.code...)
		}
		if m.lookup("__libc_start_main") != 0 && m.lookup("__errno_location") != 0 {
			libc = m
		}
		if debug := m.lookup("_r_debug"); debug != 0 && m.lookup("__tls_get_addr") != 0 {
			p.loaderState = debug + stateOffset
		}
		if address := m.lookup(function); address != 0 {
			p.function = cmp.Or(p.function, address)
		} else if m.isAllocator() {
			p.lockers = append(p.lockers, m.code...)
		}
	}
	if libc == nil {
		return p.explainNoLibc()
	}
	// An allocator may be reading the clock.
	for i := range p.maps {
		if m := &p.maps[i]; m.Path == "[vdso]" {
			p.guarded = append(p.guarded, span{m.Start, m.End()})
		}
	}

	p.libcCode, p.barrier = libc.code, libc.extent("pthread_barrier_wait")
	p.lockers = append(p.lockers, libc.extent("fork"), libc.extent("dl_iterate_phdr"))
	p.isMusl = libc.lookup("gnu_get_libc_version") == 0
	p.errnoLocation, p.dlerror = libc.lookup("__errno_location"), libc.lookup("dlerror")
	p.dlopen, p.dlopenMode = libc.lookup("dlopen"), bindNow
	if p.dlopen == 0 {
		p.dlopen, p.dlopenMode = libc.lookup("__libc_dlopen_mode"), bindNow|forUser
	}
	p.findInstructions(libc)
	if p.dlopen == 0 || p.syscall == 0 || p.sigreturn == 0 {
		return errors.New("its C library is of a kind that cannot be attached to; " + startProfiled)
	}
	return nil
}

// isAllocator tells a library such as jemalloc from those that lie on the stack of an idle thread
// too: the program, the C library and a sanitizer.
func (m *module) isAllocator() bool {
	return m.lookup("malloc") != 0 && m.lookup("read") == 0 && !m.isProgram
}

func (p *process) explainNoLibc() error {
	file, err := p.target.OpenExecutable()
	if err != nil {
		return notNow("it has not loaded a C library")
	}
	defer file.Close()
	switch program, err := elffile.Glance(file); {
	case err != nil:
	case program.WordSize == 4:
		return errors.New("it is a 32-bit program; build it for 64 bits")
	case program.IsStatic():
		return errors.New("it is linked statically, so no library can be loaded into it; link it dynamically")
	}
	return notNow("it has not loaded a C library")
}

func (l *linkage) isGuarded(address uint64) bool { return anyHolds(l.guarded, address) }

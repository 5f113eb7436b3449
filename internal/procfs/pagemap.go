package procfs

// Page is an entry of /proc/PID/pagemap.
type Page uint64

const (
	pagePresent   = 1 << 63
	pageSwapped   = 1 << 62
	pageFile      = 1 << 61
	pageGuard     = 1 << 58
	pageExclusive = 1 << 56
	pageFrameMask = 1<<55 - 1
)

// Present reports whether the page is in memory.
func (p Page) Present() bool { return p&pagePresent != 0 }

// Swapped is false for a guard page, which has the same bit and holds nothing.
func (p Page) Swapped() bool { return p&(pageSwapped|pageGuard) == pageSwapped }

// Guard reports a page that MADV_GUARD_INSTALL has closed. Linux tells since 6.15.
func (p Page) Guard() bool { return p&pageGuard != 0 }

// Anonymous is false for a page of a file or of shared memory.
func (p Page) Anonymous() bool { return p&pageFile == 0 }

// Exclusive reports whether nothing else maps the page.
func (p Page) Exclusive() bool { return p&pageExclusive != 0 }

// Frame is the page's physical number. It is 0 without CAP_SYS_ADMIN.
func (p Page) Frame() uint64 { return uint64(p & pageFrameMask) }

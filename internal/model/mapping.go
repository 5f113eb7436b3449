package model

// The categories that mappings divide a process's share into. They are also
// the roots of its ledger. Each heap with mappings of its own adds one.
const (
	CategoryMalloc     = "malloc"
	CategoryStacks     = "stacks"
	CategoryCode       = "code"
	CategoryFile       = "file"
	CategoryAnonymous  = "anonymous"
	CategoryShared     = "shared" // followed by "/" and the object's name
	CategoryPageTables = "page-tables"
)

// Perms is the protection of a mapping.
type Perms uint8

// The bits of Perms.
const (
	PermExec Perms = 1 << iota
	PermWrite
	PermRead
	PermShared
)

// String returns the form that /proc/PID/maps uses, such as "rw-p".
func (p Perms) String() string {
	text := []byte("---p")
	for i, bit := range []Perms{PermRead, PermWrite, PermExec, PermShared} {
		if p&bit != 0 {
			text[i] = "rwxs"[i]
		}
	}
	return string(text)
}

// FileID identifies a file as stat does.
type FileID struct{ Device, Inode uint64 }

// Mapping is one range of an address space. Amounts are bytes.
type Mapping struct {
	Start, Size, Offset uint64
	Perms               Perms
	// Pinned marks pages that the kernel cannot drop: locked, or on ramfs.
	Pinned bool
	// NoReserve marks a mapping made with MAP_NORESERVE.
	NoReserve bool
	// DontFork marks a mapping that a fork leaves out.
	DontFork bool
	File     FileID
	Path     string // as the kernel prints it, with any " (deleted)"
	BuildID  string
	Category string

	RSS, PSS                      int64
	PrivateClean, PrivateDirty    int64
	SharedClean, SharedDirty      int64
	Anonymous, LazyFree           int64
	Swap                          int64
	PrivateHugetlb, SharedHugetlb int64
	// Older kernels do not give these two.
	PSSDirty, SwapPSS Amount
}

// End returns the first address past the mapping.
func (m *Mapping) End() uint64 { return m.Start + m.Size }

// AnonymousPSS returns the proportional part of the mapping's anonymous pages.
// The kernel has no such field, so where a mapping mixes them with a file's
// pages this is an estimate.
func (m *Mapping) AnonymousPSS() int64 {
	if m.Anonymous == m.RSS {
		return m.PSS
	}
	return min(m.Anonymous, m.PSSDirty.Or(Known(m.PSS)).OrZero())
}

// PrivateAnonymous returns the anonymous bytes that no other process maps.
func (m *Mapping) PrivateAnonymous() int64 {
	if m.Anonymous == m.RSS {
		return m.PrivateClean + m.PrivateDirty
	}
	return min(m.Anonymous, m.PrivateDirty)
}

// Owner is a function with the anonymous memory that it has mapped. Its row in the ledger is
// Module/Function, below "mmap" or the category of its Object.
type Owner struct {
	// Module is the short name of a program or library. Neither name has a "/".
	Module, Function string
	// Category is that of the mappings that hold the memory, where the kernel has merged it with
	// that of a heap or a stack. Otherwise it is empty.
	Category string
	// Bytes is the process's share of the resident and swapped pages, and includes Swapped.
	Bytes, Swapped int64
	// MapsForHeap is true if the module also maps memory for a heap that a source describes. Claims
	// whose place is not known are then likeliest to lie here.
	MapsForHeap bool
	// Object is set for shared memory. It then stands for the process's share of that, and Bytes is 0.
	Object FileID
}

// ObjectKind says how a shared-memory object was made.
type ObjectKind string

// The kinds of shared-memory object.
const (
	AnonymousShared ObjectKind = "anonymous"
	Memfd           ObjectKind = "memfd"
	SysV            ObjectKind = "sysv"
	TmpfsFile       ObjectKind = "tmpfs"
	Hugetlb         ObjectKind = "hugetlb"
)

// Object is a piece of shared memory that the group maps, holds or created.
type Object struct {
	// ID is unique in the recording, and is what a Holding refers to.
	ID   uint32
	File FileID
	Kind ObjectKind
	Name string // readable, and without "/"
	Path string
	// Size is the memory that it occupies, mapped or not.
	Size Amount
	// Counted is false for an object that stands beside the footprint.
	Counted bool
	// Observer marks memory that memcensus itself put into the target.
	Observer bool
	// UsedOutside is true if a process outside the group is known to use it.
	UsedOutside bool
}

// Category returns the category of the object's mappings.
func (o *Object) Category() string { return CategoryShared + "/" + o.Name }

// Holding is one process's use of an Object.
type Holding struct {
	Object uint32
	// PSS and RSS cover the object's own pages, not private copies of them.
	// Huge pages have no proportional size: there PSS covers the pages that
	// only this process maps.
	PSS, RSS int64
}

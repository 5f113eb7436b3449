package headroom

// Cost is what a heap dump or a forced collection may take of a process, in bytes.
type Cost struct {
	// Resident is the most that its memory grows by, and Kept the most that stays of that.
	Resident, Kept int64
	// Data and AddressSpace are the most that it maps, as `ulimit -d` and `-v` count.
	Data, AddressSpace int64
	// File is the most that is written. If the process writes it, Spool is the folder
	// where it does, in our view. Otherwise the recorder writes it.
	File  int64
	Spool string
	// Cause names what drives the cost, such as "its 400,000 objects".
	Cause string
}

// ArenaBytes is the address space that glibc reserves when a thread first allocates.
const ArenaBytes = 64 << 20

// Risk is the refusal of a request that might harm the process.
type Risk struct{ Reason error }

func (r Risk) Error() string {
	return r.Reason.Error() + "; make room, or risk the process with --ignore-headroom"
}

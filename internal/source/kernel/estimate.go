package kernel

// Estimate is the footprint between dumps.
type Estimate struct {
	// Footprint errs low, so that it never makes a false peak.
	Footprint int64
	// Ceiling adds what the cheap counters cannot tell from sharing: inherited
	// pages that may have been copied, and shared pages that may be new.
	Ceiling int64
}

package model

import "time"

// Lifetime stands for the objects of one Sample that were allocated together and
// freed together, to within the profile's Grain. Its counts are scaled up.
type Lifetime struct {
	Sample int // the index in Profile.Samples
	// Born and Died are rounded down to the grain. Died applies if Freed is set.
	Born, Died   time.Duration
	Freed        bool
	Bytes, Count int64
}

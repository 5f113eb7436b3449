// Package model defines what memcensus measures: processes, dumps, nodes,
// heap profiles and events. Sources and file readers produce these values;
// everything else only reads them. It imports nothing of ours.
//
// A value is immutable once it is handed on, so consecutive dumps may share
// the slices that did not change.
package model

import "math"

// Amount is a number that may be unknown. Its zero value is unknown, so a
// size that nobody measured can never pass for zero.
type Amount struct {
	value int64
	known bool
}

// Known returns the amount v.
func Known(v int64) Amount { return Amount{v, true} }

// Get returns the value and whether it is known.
func (a Amount) Get() (int64, bool) { return a.value, a.known }

// IsKnown reports whether the amount was measured.
func (a Amount) IsKnown() bool { return a.known }

// OrZero returns the value, or 0 when it is unknown.
func (a Amount) OrZero() int64 { return a.value }

// Plus returns a+b, which is unknown if either is.
func (a Amount) Plus(b Amount) Amount {
	if !a.known || !b.known {
		return Amount{}
	}
	return Known(a.value + b.value)
}

// Add adds to a running sum, which stays unknown until something is added to it.
func (a *Amount) Add(value int64) { *a = Known(a.value + value) }

// Or returns a if it is known, and otherwise fallback.
func (a Amount) Or(fallback Amount) Amount {
	if a.known {
		return a
	}
	return fallback
}

// Pointer returns the amount as an optional field of a message: nil if unknown.
func (a Amount) Pointer() *int64 {
	if !a.known {
		return nil
	}
	return &a.value
}

// AmountAt is the reverse of Pointer.
func AmountAt(value *int64) Amount {
	if value == nil {
		return Amount{}
	}
	return Known(*value)
}

// SaturatingSum adds numbers that came from outside. It stops at the ends of the range.
func SaturatingSum(a, b int64) int64 {
	switch sum := a + b; {
	case b > 0 && sum < a:
		return math.MaxInt64
	case b < 0 && sum > a:
		return math.MinInt64
	default:
		return sum
	}
}

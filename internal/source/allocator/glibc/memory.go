package glibc

import (
	"math/bits"
	"os"
)

var (
	pageSize  = uint64(os.Getpagesize())
	pageShift = bits.TrailingZeros64(pageSize)
)

// pageState says where a page of the target is.
type pageState uint8

const (
	absent pageState = iota
	swapped
	// shared is a page that others map too, or the kernel's page of zeros.
	shared
	private
)

// readable reports whether the page can be read without a fault.
func (s pageState) readable() bool { return s >= shared }

// memory is the address space of the target.
type memory interface {
	// states describes the pages from the one at address on.
	states(address uint64, into []pageState) error
	// read copies from pages that were just seen to be all in the given state.
	read(address uint64, into []byte, state pageState) error
}

// unreadable says why a page that malloc has written is not in memory.
func unreadable(state pageState, address uint64) error {
	if state == swapped {
		return errSwapped
	}
	return damage{"a header on an unused page", address}
}

// peek reads a small structure.
func peek(m memory, address uint64, into []byte) error {
	first := alignDown(address, pageSize)
	states := make([]pageState, (address-first+uint64(len(into))+pageSize-1)/pageSize)
	if err := m.states(first, states); err != nil {
		return err
	}
	for _, state := range states {
		if !state.readable() {
			return unreadable(state, address)
		}
	}
	return m.read(address, into, shared)
}

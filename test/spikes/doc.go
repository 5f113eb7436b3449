// Package spikes tests peaks and budgets where polls or dumps saw nothing, through the real binary.
package spikes

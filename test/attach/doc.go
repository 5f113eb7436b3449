// Package attach tests `memcensus record --heap` on running processes.
package attach

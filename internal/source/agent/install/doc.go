// Package install gives the agents that targets load a place on disk.
package install

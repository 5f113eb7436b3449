// Package node tests the real binary on real Node processes.
package node

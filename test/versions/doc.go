// Package versions runs known allocations on each runtime and kernel that scripts/versions.txt lists.
// The releases of Go and of the allocators are run by the tests of their own subjects.
package versions

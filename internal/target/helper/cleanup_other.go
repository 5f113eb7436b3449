//go:build !linux

package helper

// RemoveAfterDeath does nothing, since there is no helper on this system.
func RemoveAfterDeath(string) (cancel func()) { return func() {} }

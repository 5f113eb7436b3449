// Package untrusted reaches files whose names or folders another user controls. Such
// a name may be a link to anywhere, a FIFO, a device or a file of endless holes, and
// may change between two calls. docs/security.md lists who relies on what.
package untrusted

import "errors"

// ErrNotPlain reports a directory, a FIFO, a socket, a device or a file of the kernel's.
var ErrNotPlain = errors.New("not a plain file")

// User is whom a process's access to files is checked against. The zero User is root.
type User struct {
	UID, GID int
	Groups   []int
}

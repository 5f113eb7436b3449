//go:build !linux

package durable

import (
	"errors"
	"io/fs"
	"os"
)

// Only exports are written on these systems, so the plain calls will do.

// Reopen opens a file again for reading.
func Reopen(file *os.File) (*os.File, error) { return os.Open(file.Name()) }

// MakeFolder makes what is missing of a path.
func MakeFolder(path string, mode fs.FileMode) error { return os.MkdirAll(path, mode) }

func createUnnamed(string) (*os.File, error)                 { return nil, errors.ErrUnsupported }
func link(*os.File, string) error                            { return errors.ErrUnsupported }
func inFolder(path string, use func(dir string) error) error { return use(path) }
func isInUse(string) bool                                    { return false }
func hasName(*os.File) bool                                  { return true }

// Package answers tests diff, check and unattended recordings through the real binary.
package answers

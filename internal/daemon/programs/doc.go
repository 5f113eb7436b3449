// Package programs divides what one recorder measures among the programs of a host.
package programs

// Package loss takes the path of a recording away while it is written.
package loss

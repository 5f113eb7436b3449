package source

import (
	"slices"
	"strings"
)

// WithVariable returns a copy of env in which a variable has a value, whatever it had.
func WithVariable(env []string, name, value string) []string {
	others := slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return append(others, name+"="+value)
}

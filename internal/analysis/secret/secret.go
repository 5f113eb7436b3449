// Package secret masks the values that look like passwords, tokens and keys, and leaves
// the rest of a text readable. docs/privacy.md lists what it finds.
//
// Masking takes linear time, and masking twice gives the same as masking once.
package secret

import "strings"

// Mask stands in for a secret.
const Mask = "***"

// Args masks the arguments of a process, also where one of them is a script or a title.
// It returns args itself if they hold no secret.
func Args(args []string) []string {
	joined := strings.Join(args, separator)
	masked := scan(joined, commandLine)
	if masked == joined {
		return args
	}
	return strings.Split(masked, separator)
}

// Line masks a text that is, or may hold, a command line.
func Line(text string) string { return scan(text, commandLine) }

// Text masks prose and URLs. Unlike Line, it takes no word for the value of the option before it.
func Text(text string) string { return scan(text, prose) }

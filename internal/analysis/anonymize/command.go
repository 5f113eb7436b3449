package anonymize

import "strings"

// command keeps the base name of the program, and hides each argument.
func (s *scrubber) command(args []string) []string {
	out := each(args, func(arg string) string { return s.value(arg, true) })
	if len(args) == 0 {
		return out
	}
	// A program that sets its title may put a whole command line in the first.
	isTitle := func(arg string) bool { return strings.ContainsAny(arg, " \t\n") }
	switch {
	case !isTitle(args[0]):
		out[0] = s.codeFile(args[0])
	case !isTitle(out[0]): // the spaces were in a directory that is now gone
		out[0] = s.codeFile(out[0])
	}
	return out
}

// title filters the name of a process or a thread. short is that name without arguments. They
// become one replacement, so that different titles stay different.
func (s *scrubber) title(name, short string) string {
	if !s.anonymize || name == short || isReplacement(name[strings.LastIndexByte(name, ' ')+1:]) {
		return s.text(name)
	}
	return s.text(short) + " " + s.hide(name)
}

var targetFlags = setOf("--name", "--cgroup", "--all", "--adb", "pid", "pids")

// target keeps the way in which processes were chosen, and their pids.
func (s *scrubber) target(target string) string {
	if !s.anonymize {
		return s.text(target)
	}
	return strings.Join(each(strings.Fields(target), func(field string) string {
		if targetFlags[field] || consistsOf(field, "0123456789,") {
			return field
		}
		return s.hide(field)
	}), " ")
}

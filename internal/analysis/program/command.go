package program

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

func baseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

// script returns the arguments that name what a program runs, or none.
func script(program string, args []string) []string {
	runs, known := interpreters[strings.TrimRight(strings.TrimSuffix(program, ".exe"), "0123456789.")]
	if !known {
		return nil
	}
	has := func(words, word string) bool { return slices.Contains(strings.Fields(words), word) }
	var naming []string
	for isSure := true; len(args) > 0; args = args[1:] {
		arg := args[0]
		option, _, hasValue := strings.Cut(arg, "=")
		switch {
		case naming == nil && has(runs.naming, arg):
			naming, isSure = []string{arg}, true
		case has(runs.valued, arg), runs.endsValued(arg) && !runs.isInline(arg):
			args = args[min(1, len(args)-1):]
		case arg == "-", has(runs.inlineOptions, option), runs.isInline(arg):
			return nil
		case strings.HasPrefix(arg, "-m") && len(arg) > len("-m") && has(runs.naming, "-m") && runs.inline != "":
			return named([]string{"-m"}, arg[len("-m"):])
		case strings.HasPrefix(arg, "@"): // a file of arguments, which may hold the script
			isSure = false
		case strings.HasPrefix(arg, "-"):
			isSure = hasValue || arg == "--" || runs.switches != nil && runs.switches.MatchString(arg)
		case isSure || looksAsScript.MatchString(arg):
			return named(naming, arg)
		default:
			return nil
		}
	}
	return nil
}

func (i *interpreter) isInline(arg string) bool {
	if !strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "--") {
		return false
	}
	// Other letters may come before it, as in `perl -lane`, but not one that takes the rest as its value.
	for _, letter := range arg[1:] {
		if strings.ContainsRune(i.inline, letter) {
			return true
		}
		if option := "-" + string(letter); letter == 'M' || strings.Contains(i.valued+" "+i.naming+" ", option+" ") {
			break
		}
	}
	return false
}

// endsValued is true of several letters of which the last takes a value, as in `bash -euo pipefail`.
func (i *interpreter) endsValued(arg string) bool {
	const mostLetters = 5
	isLetters := i.inline != "" && len(arg) > len("-o") && len(arg) <= 1+mostLetters && shortSwitches.MatchString(arg)
	return isLetters && arg[1] != 'm' && slices.Contains(strings.Fields(i.valued), "-"+arg[len(arg)-1:])
}

func named(naming []string, path string) []string {
	if name := baseName(path); scriptName.MatchString(name) && !strings.Contains(path, "?") {
		return append(naming, name)
	}
	return nil
}

// splitCommand returns a command's program without its folder, and the arguments that follow.
// name is that of the process, and shows where a program with spaces in its path ends.
func splitCommand(name string, args []string) (program string, rest []string) {
	first := args[0]
	if isFileName(name, args[:1]) {
		return name, args[1:]
	}
	if !strings.ContainsAny(first, " \t\n") {
		if isPath := strings.IndexAny(first, "/.") == 0; isPath {
			return baseName(first), args[1:]
		}
		return baseName(ShortTitle(first)), args[1:]
	}
	// The process has put a title or all its arguments into the first.
	path, _, _ := strings.Cut(strings.TrimSpace(first), " ")
	at := strings.Index(first, "/"+name)
	if name != "" && first[0] == '/' && at > len(path) && !strings.Contains(first[:at], " -") {
		path = first[:at+len("/"+name)]
	}
	words := strings.Fields(first[strings.Index(first, path)+len(path):])
	if strings.IndexAny(path, "/.") == 0 {
		path = baseName(path)
	}
	title := ShortTitle(strings.Join(append([]string{path}, words...), " "))
	return title, append(words, args[1:]...)
}

// ShortCommand returns the program of a command and its script, without their folders.
func ShortCommand(name string, args []string) []string {
	if len(args) == 0 {
		return args
	}
	program, rest := splitCommand(name, args)
	return append([]string{program}, script(program, rest)...)
}

// Label names a process for others: by its name without arguments, and by its script if it is an
// interpreter. With withArguments, all its arguments follow instead.
func Label(proc *model.ProcessInfo, withArguments bool) string {
	name := ShortName(proc)
	if len(proc.Args) == 0 {
		return name
	}
	program, rest := splitCommand(proc.Name, proc.Args)
	switch {
	case withArguments && strings.ContainsAny(proc.Args[0], " \t"):
		return strings.Join(proc.Args, " ")
	case withArguments:
		return strings.Join(append([]string{program}, rest...), " ")
	case program != name: // a script that was run as a program gives the process its name
		return name
	}
	return strings.Join(append([]string{name}, script(program, rest)...), " ")
}

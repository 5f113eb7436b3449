package program

import (
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
)

// roleWords are the words of a title that say what a process does. Any other could be a user's data.
var roleWords = strings.Fields(`master main primary parent supervisor worker workers child process pool cluster manager
	server client agent daemon listener monitor helper handler scheduler dispatcher webserver beat cache loader
	checkpointer background writer walwriter walsender walreceiver autovacuum launcher logical replication parallel
	archiver startup logger stats collector io
	browser renderer gpu utility zygote broker crashpad-handler plugin extension network storage
	run exec install ci start test build`)

// splitTitle cuts the title of a process into its program's name and the words that tell its
// role. If it is a plain name, it is all program.
func splitTitle(title string) (program string, role []string) {
	words := strings.Fields(title)
	if len(words) == 0 {
		return title, nil
	}
	program = words[0]
	if cut := strings.IndexAny(program[1:], "[(=@,?"); cut >= 0 {
		program = program[:1+cut]
	}
	if scheme, _, isURL := strings.Cut(program, "://"); isURL {
		program = scheme
	}
	for _, word := range words[1:] {
		if word[0] == '-' {
			break
		}
		word = strings.Trim(word, "[]():")
		if slices.Contains(roleWords, strings.ToLower(word)) {
			role = append(role, word)
		}
	}
	if len(role) == 0 && len(program) > 1 {
		program = strings.TrimSuffix(program, ":")
	}
	return program, role
}

// ShortTitle returns a title without its arguments: "postgres: checkpointer" stays, and
// "postgres: alice shop idle" becomes "postgres".
func ShortTitle(title string) string {
	program, role := splitTitle(title)
	return strings.Join(append([]string{program}, role...), " ")
}

// ShortName returns the name of a process, without the arguments that a title has put into it.
func ShortName(proc *model.ProcessInfo) string {
	name := proc.Name
	if name != "" && strings.HasPrefix(strings.Join(proc.Args, " "), name) {
		// The kernel may have cut the name in the middle of a word.
		if strings.ContainsAny(name, " \t") && len(proc.Args[0]) > len(name) {
			name = proc.Args[0]
		}
		return ShortTitle(name)
	}
	if isFileName(name, proc.Args[:min(len(proc.Args), 2)]) {
		return name
	}
	// Without the title to compare with, a name such as "Web Content" is taken at its word.
	if looksLikeTitle(name) {
		return ShortTitle(name)
	}
	return name
}

func looksLikeTitle(name string) bool {
	first, rest, _ := strings.Cut(name, " ")
	hasSigns := strings.HasSuffix(first, ":") && first != "Service:" ||
		strings.Contains(" "+rest, " -") || strings.ContainsAny(rest, "=/@:")
	return hasSigns && !strings.Contains(name, " (pid ")
}

// isFileName reports whether a name is that of the file at one of some paths, however odd it is.
func isFileName(name string, paths []string) bool {
	return slices.ContainsFunc(paths, func(file string) bool { return strings.Contains(file, "/") && path.Base(file) == name })
}

// Titles recognizes the titles of processes in the names of threads, which inherit them. Its
// zero value knows none.
type Titles struct {
	// programs has the first word of each. A process may have had other titles that begin alike.
	programs map[string]bool
}

// Note learns the title of a process, if its name is one.
func (t *Titles) Note(proc *model.ProcessInfo) {
	if ShortName(proc) == proc.Name {
		return
	}
	if t.programs == nil {
		t.programs = map[string]bool{}
	}
	program, _ := splitTitle(proc.Name)
	t.programs[strings.TrimSuffix(program, ":")] = true
}

// ShortThread returns the name of a thread without the arguments of a title.
func (t *Titles) ShortThread(name string) string {
	if len(t.programs) == 0 && !strings.Contains(name, " ") {
		return name
	}
	if program, _ := splitTitle(name); t.programs[strings.TrimSuffix(program, ":")] || mayBeFormerTitle(name) {
		return ShortTitle(name)
	}
	return name
}

// mayBeFormerTitle tells "job acme" from "GC Thread#0" and "io pool 1". A recording has only the
// last title of a process, but its samples keep the name that their thread had at the time.
func mayBeFormerTitle(name string) bool {
	const longestKernelName = 15
	words := strings.Fields(name)
	if len(words) < 2 || len(name) > longestKernelName && !strings.Contains(name, secret.Mask) {
		return false
	}
	isData := func(word string) bool {
		return strings.Trim(word, "#0123456789") != "" && !slices.Contains(roleWords, word)
	}
	return looksLikeTitle(name) || (name[0] < 'A' || name[0] > 'Z') && slices.ContainsFunc(words[1:], isData)
}

// ShortType returns the role of a process, unless it is only the value of a --type that we do not know.
func ShortType(proc *model.ProcessInfo) string {
	isArgument := slices.ContainsFunc(proc.Args, func(arg string) bool { return strings.Contains(arg, "--type="+proc.Type) })
	if isArgument && !slices.Contains(roleWords, proc.Type) {
		return ""
	}
	return proc.Type
}

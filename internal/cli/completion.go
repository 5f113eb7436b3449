package cli

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
)

// addCompletions tells the shell what fits each flag and argument that has not said
// so itself. The placeholders in the help decide.
func addCompletions(command *cobra.Command) {
	complete := func(flag *pflag.Flag) {
		if _, has := command.GetFlagCompletionFunc(flag.Name); has || flag.NoOptDefVal != "" {
			return
		}
		placeholder, _ := pflag.UnquoteUsage(flag)
		if flag.Name == "cgroup" { // the PATH of other flags is a node's
			placeholder = "DIR"
		}
		_ = command.RegisterFlagCompletionFunc(flag.Name, completeValue(placeholder, plainFlagChoices[flag.Name]))
	}
	command.Flags().VisitAll(complete)
	command.PersistentFlags().VisitAll(complete)

	if strings.Contains(command.Use, " CMD ") {
		command.ValidArgsFunction = completeProgram
	}
	if command.Runnable() && command.ValidArgsFunction == nil && command.ValidArgs == nil &&
		!takesPath.MatchString(command.Use) {
		command.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, sub := range command.Commands() {
		addCompletions(sub)
	}
}

var takesPath = regexp.MustCompile(`\b(FILE|URL)\b`)

// plainFlagChoices are the usual values of flags that take any text.
var plainFlagChoices = map[string][]string{
	"heap-name": {"malloc", "mmap", "go", "java", "jni", "v8", "python", "python+malloc"},
	"value": {"footprint", "rss", "pss", "uss", "swap", "bytes", "size", "effective_size", "live_bytes",
		"live_count", "total_bytes", "total_count", "resident_bytes", "shallow", "retained", "count"},
}

func completeValue(placeholder string, choices []string) cobra.CompletionFunc {
	switch placeholder {
	case "FILE", "OUT", "PROGRAM":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case "PID":
		return completePID
	case "PATTERN":
		return completeProcessName
	case "DUMP", "MOMENT":
		return func(_ *cobra.Command, files []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			moments := slices.Clone(choices)
			for _, file := range files {
				moments = append(moments, marksIn(file)...)
			}
			return moments, cobra.ShellCompDirectiveNoFileComp
		}
	}
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

// plainName matches what is safe to hand to a shell. Targets choose the names of
// marks and processes, and bash expands the words that it is offered.
var plainName = regexp.MustCompile(`^\w[\w .:/=-]*$`)

// marksIn returns the marks and spans of a recording, as moments. Other formats are
// too slow to open at a key press.
func marksIn(path string) (moments []string) {
	recording := outlineOf(path)
	if recording == nil {
		return nil
	}
	for _, event := range recording.Events {
		if (event.Kind == model.EventMark || event.Kind == model.EventSpan) && plainName.MatchString(event.Name) {
			moments = append(moments, "mark:"+event.Name)
		}
	}
	slices.Sort(moments)
	return slices.Compact(moments)
}

// outlineOf returns a recording whose dumps cannot be loaded, or nil.
func outlineOf(path string) *model.Recording {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	head := make([]byte, 64)
	if n, _ := file.Read(head); !census.Sniff(head[:n]) {
		return nil
	}
	recording, _ := census.Read(file, info.Size())
	return recording
}

// completePID offers the processes of the recording on the command line, or else those that run.
func completePID(
	command *cobra.Command, args []string, _ string,
) (pids []cobra.Completion, _ cobra.ShellCompDirective) {
	names := map[string]string{}
	if command.GroupID != groupRead {
		names = runningProcesses()
	}
	for _, file := range args {
		if recording := outlineOf(file); recording != nil {
			for _, id := range slices.Sorted(maps.Keys(recording.Procs)) {
				names[strconv.Itoa(recording.Procs[id].PID)] = recording.Procs[id].Name
			}
		}
	}
	for _, pid := range slices.Sorted(maps.Keys(names)) {
		if plainName.MatchString(names[pid]) {
			pid = cobra.CompletionWithDesc(pid, names[pid])
		}
		pids = append(pids, pid)
	}
	return pids, cobra.ShellCompDirectiveNoFileComp
}

// completeProgram offers the programs on the PATH, and leaves paths and the program's arguments to the shell.
func completeProgram(
	_ *cobra.Command, args []string, typed string,
) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 || !plainName.MatchString(typed) || strings.Contains(typed, "/") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if name := entry.Name(); strings.HasPrefix(name, typed) && plainName.MatchString(name) && !entry.IsDir() {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveDefault
}

func completeProcessName(*cobra.Command, []string, string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, name := range runningProcesses() {
		if plainName.MatchString(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

// runningProcesses returns names by pid, without kernel threads. It is empty where there is no /proc.
func runningProcesses() map[string]string {
	names := map[string]string{}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		// Unlike cmdline, statm does not wait for a process that is stuck.
		sizes, _ := os.ReadFile(dir + "/statm")
		if name, err := os.ReadFile(dir + "/comm"); err == nil && !strings.HasPrefix(string(sizes), "0 ") {
			names[filepath.Base(dir)] = strings.TrimSuffix(string(name), "\n")
		}
	}
	return names
}

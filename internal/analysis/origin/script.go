package origin

import (
	"cmp"
	"slices"
)

// script is what the file of a script's function says about it.
type script struct {
	isScript bool
	// isLauncher is true for the top level of a command in a folder of commands.
	isLauncher bool
	// installed is the name of its package, if that is installed and runs no other people's code.
	installed string
	// imports words the import that runs it, if it is the top level of a library's file.
	imports string
}

func isScript(f code) bool {
	return scriptFile.matches(f.file) || f.function == moduleBody || launcherFile.matches(f.file)
}

func ofScript(f code) (Origin, script) {
	origin, s := Own, script{isScript: true}
	switch match := installedPackage().FindStringSubmatch(f.file); {
	case loaderFile.matches(f.file):
		return Startup, s
	case match != nil:
		origin = Dependency
		if !hostPackage.matches(match[1]) {
			s.installed = match[1]
		}
	case standardScript.matches(f.file):
		origin = Standard
	case dependencyFile.matches(f.file):
		origin = Dependency
	}
	if origin != Own && f.function == moduleBody {
		s.imports = importOf(f.file)
	}
	s.isLauncher = f.function == moduleBody && launcherFile.matches(f.file)
	return origin, s
}

// settleScripts decides what in a stack with scripts is the program's own, which single frames do not show.
func settleScripts(calls []Call) {
	outermost := -1
	for i := range calls {
		if calls[i].isScript {
			outermost = i
		}
	}
	if outermost < 0 {
		return
	}
	// Native code that scripts call is a library's wherever it lies, unless it was built with its lines.
	for i := range calls[:outermost] {
		if call := &calls[i]; call.Origin == Own && !call.isManaged && call.Place == "" {
			call.Origin = Dependency
		}
	}
	// A command that hands over to an installed package is the installer's work.
	next := outermost - 1
	for next >= 0 && (!calls[next].isScript || calls[next].Origin == Startup) {
		next--
	}
	if calls[outermost].isLauncher && next >= 0 && calls[next].Origin == Dependency {
		calls[outermost].Origin = Startup
	}
	if slices.ContainsFunc(calls, func(c Call) bool { return c.isScript && c.Origin == Own }) {
		return
	}
	// If nothing else is the program's, it is installed: it is the package that was called first.
	var program string
	for i := outermost; i >= 0; i-- {
		if program == "" {
			program = calls[i].installed
		}
		if program != "" && calls[i].installed == program {
			calls[i].Origin = Own
		}
	}
}

// blameOfScripts blames a stack with none of the program's code on its innermost script, which tells more than
// the interpreter's functions below it. It reports false if there is none.
func blameOfScripts(calls []Call) (Blame, bool) {
	scripts := slices.DeleteFunc(slices.Clone(calls), func(c Call) bool { return !c.isScript })
	for _, least := range []Origin{Dependency, Standard, Startup} {
		if lead := leadAmong(scripts, least); lead >= 0 {
			return Blame{Calls: chainFrom(scripts[lead:], least)}, true
		}
	}
	return Blame{}, false
}

// viaOfScript returns the library's function that a script called, given the calls below that. The interpreter's
// own functions only pass calls on.
func viaOfScript(calls []Call) string {
	for _, wantsScript := range []bool{true, false} {
		for _, call := range slices.Backward(calls) {
			tells := call.IsNamed && (call.Origin == Dependency || call.Origin == Standard && call.isScript)
			if tells && call.isScript == wantsScript {
				return cmp.Or(call.imports, call.Function)
			}
		}
	}
	return ""
}

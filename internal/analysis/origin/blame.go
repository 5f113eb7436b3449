package origin

import (
	"regexp"
	"slices"
	"strings"
)

// Blame is what a stack tells the program's owner.
type Blame struct {
	// Calls has the call that is blamed, and then the nearest of its callers that tell as much. It is empty only
	// if the stack is.
	Calls []Call
	// Via names the function that the blamed one called, if that is folded beneath it and is no mere allocator.
	Via string
}

// mostCalls bounds Blame.Calls.
const mostCalls = 3

// mostNameless is how many calls without a name are passed over to reach one that has a name.
const mostNameless = 4

// BlameOf picks, among calls that are innermost first, the innermost of the program's own. Failing that it
// picks one of a library or a runtime, and then of the standard library.
func BlameOf(calls []Call) Blame {
	for _, least := range []Origin{Own, Runtime, Wrapper, Allocator} {
		if least == Own && isBareLauncher(calls) {
			continue
		}
		if least == Runtime {
			if blame, found := blameOfScripts(calls); found {
				return blame
			}
		}
		if lead := leadAmong(calls, least); lead >= 0 {
			return Blame{chainFrom(calls[lead:], least), via(calls, lead)}
		}
	}
	return Blame{}
}

// isBareLauncher reports whether the program's only part in a deep stack is one call without a name, as when a
// stripped main hands over to a library.
func isBareLauncher(calls []Call) bool {
	own := slices.IndexFunc(calls, func(c Call) bool { return c.Origin == Own })
	return own > mostNameless && !calls[own].IsNamed &&
		!slices.ContainsFunc(calls[own+1:], func(c Call) bool { return c.Origin == Own }) &&
		slices.ContainsFunc(calls[:own], func(c Call) bool { return c.Origin >= Runtime && c.IsNamed })
}

// leadAmong returns the index of the innermost call of at least an origin, or of a near caller if only that
// has a name. It is -1 if there is none.
func leadAmong(calls []Call, least Origin) int {
	first := slices.IndexFunc(calls, func(c Call) bool { return c.Origin >= least })
	for i := first; first >= 0 && i < len(calls) && i <= first+mostNameless; i++ {
		if call := calls[i]; call.Origin >= least && call.IsNamed && (call.isScript || !isMain(call.Function)) {
			return i
		}
	}
	return first
}

func isMain(function string) bool {
	return function == "main" || function == "main.main" || strings.HasSuffix(function, "::main")
}

// closureSuffix matches what a compiler appends to a function's name for a closure inside it.
var closureSuffix = regexp.MustCompile(`(::\{\{closure\}\}|::\{closure#\d+\})+$|` +
	`\([^()]*\)( const)?::(\{lambda\(|\$_\d+::|'lambda).*$`)

// chainFrom returns the first of some calls, and its callers of at least an origin. A function that calls
// itself or its own closure appears once.
func chainFrom(calls []Call, least Origin) (chain []Call) {
	for i, call := range calls {
		// Addresses add nothing to a name.
		if i > 0 && (call.Origin < least || !call.IsNamed && calls[0].IsNamed) {
			continue
		}
		if len(chain) == 0 || chain[len(chain)-1].Name() != call.Name() || call.Function == moduleBody {
			chain = append(chain, call)
		}
		if len(chain) == mostCalls || isMain(call.Function) {
			break
		}
	}
	return chain
}

// versionNamespaces removes the namespaces that no program spells out.
var versionNamespaces = strings.NewReplacer("::__cxx11::", "::", "::__1::", "::", "::__ndk1::", "::")

// via returns the outermost function with a name that is folded beneath the program's own.
func via(calls []Call, lead int) string {
	if calls[lead].Origin != Own {
		return ""
	}
	if calls[lead].isScript {
		return viaOfScript(calls[:lead])
	}
	for _, call := range slices.Backward(calls[:lead]) {
		if call.IsNamed && call.Origin >= Wrapper {
			return versionNamespaces.Replace(call.Function)
		}
	}
	return ""
}

// String returns the function with its place, as in "parse (json.c:12)".
func (c Call) String() string { return WithPlace(c.Name(), c.Place) }

// Name returns that of the function, and for a closure that of the function around it.
func (c Call) Name() string {
	if !strings.ContainsAny(c.Function, "{$'") {
		return c.Function
	}
	return closureSuffix.ReplaceAllString(c.Function, "")
}

// Key names a call in a way that outlasts changes of its line. The top levels of scripts differ by their files.
func (c Call) Key() string {
	if c.Function == moduleBody {
		return WithPlace(moduleBody, fileOf(c.Place))
	}
	return c.Name()
}

func fileOf(place string) string { return place[:max(strings.LastIndexByte(place, ':'), 0)] }

// WithPlace appends a place to the name of a function, unless it is empty or the function is named after it.
func WithPlace(function, place string) string {
	if place == "" || strings.HasSuffix(function, place+")") {
		return function
	}
	return strings.TrimSuffix(function, " ("+fileOf(place)+")") + " (" + place + ")"
}

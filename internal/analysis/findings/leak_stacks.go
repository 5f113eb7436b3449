package findings

import (
	"regexp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// libraryFrame matches the functions of runtimes and standard libraries, which
// allocate for everyone, and frames without a name.
var libraryFrame = regexp.MustCompile(`^(` +
	`(runtime|internal|bufio|bytes|container|context|encoding|fmt|io|maps|reflect|slices|strconv|strings|sync)[./]` +
	`|(java|jdk|sun)\.|(std|__gnu_cxx|alloc|core)::|<(alloc|core|std)::|operator new|(__)?strn?dup$|_?Py(Object|Mem)_\w*[aA]lloc` +
	`|\(cut\)$|(.*\+)?0x[0-9a-f]+$)`)

// stackKey is the name of a stack's heap and those of its frames.
func stackKey(heap string, stack *model.Stack) string {
	return heap + "\x00" + strings.Join(stack.Names(), "\x00")
}

// stackTable has the live bytes of each stack in a few dumps.
type stackTable map[string]*[placingDumps]int64

func (t stackTable) add(profiles []model.Profile, column int) {
	for _, profile := range profiles {
		for i := range profile.Samples {
			if sample := &profile.Samples[i]; sample.LiveBytes() > 0 {
				key := stackKey(profile.Heap, sample.Stack)
				if t[key] == nil {
					t[key] = new([placingDumps]int64)
				}
				t[key][column] += sample.LiveBytes()
			}
		}
	}
}

// explain returns the heap, and then the frames, that grow by at least a rate. If no
// single stack does, it returns the frames that several share: the innermost, or if
// those are a library's, the outermost.
func (t stackTable) explain(at []sighting, least float64) cause {
	if len(at) == 0 {
		return cause{}
	}
	negligible := int64(least * (at[len(at)-1].time - at[0].time) / 10_000)
	var outward, inward tally
	for key, bytes := range t {
		if slices.Max(bytes[:len(at)])-slices.Min(bytes[:len(at)]) <= negligible {
			continue
		}
		names := strings.Split(key, "\x00")
		inward.add(names, bytes)
		slices.Reverse(names[1:])
		outward.add(names, bytes)
	}
	if found := outward.deepest(at, least); len(found.names) > 1 && len(ownFrames(found.names[1:])) > 0 {
		slices.Reverse(found.names[1:])
		return found
	}
	return inward.deepest(at, least)
}

func ownFrames(frames []string) []string {
	return slices.DeleteFunc(slices.Clone(frames), libraryFrame.MatchString)
}

// describeStack names the innermost few frames, from the program's own code outwards.
func describeStack(frames []string) string {
	const shown = 3
	names := slices.Clone(frames)
	slices.Reverse(names)
	names = names[max(0, slices.IndexFunc(names, func(name string) bool { return !libraryFrame.MatchString(name) })):]
	return strings.Join(names[:min(len(names), shown)], " ← ")
}

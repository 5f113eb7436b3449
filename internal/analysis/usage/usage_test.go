package usage

import "testing"

func TestRowsOfRuntimesHaveTheirCategories(t *testing.T) {
	for path, want := range map[string]Category{
		"shared/java_heap/java/heap/objects": Java, "shared/frames": Others, "java/code": Code, "node/external": Native,
	} {
		if got := categoryOf(path); got != want {
			t.Errorf("%s is %s, not %s", path, Names[got], Names[want])
		}
	}
}

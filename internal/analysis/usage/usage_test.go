package usage

import (
	"testing"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

func TestRowsOfRuntimesHaveTheirCategories(t *testing.T) {
	for path, want := range map[string]model.UsageCategory{
		"shared/java_heap/java/heap/objects": model.UsageManaged, "shared/frames": model.UsageOthers,
		"java/code": model.UsageCode, "node/external": model.UsageNative, "v8/code": model.UsageNative,
		"go/stacks": model.UsageStack, "malloc/free": model.UsageNative, "orders": model.UsageOthers,
	} {
		if got := categoryOf(wellknown.Heaps, path); got != want {
			t.Errorf("%s is %s, not %s", path, got, want)
		}
	}
}

package node

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"
)

func TestCommonSizesAreCountedExactly(t *testing.T) {
	for _, chosen := range []int64{0, 32 << 10, DefaultInterval, 1 << 20} {
		interval := v8Interval(chosen)
		for _, size := range []int64{16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 120, 4 * max(interval, 8)} {
			// As V8 scales a sample.
			count := int64(1/(1-math.Exp(-float64(size)/float64(interval))) + 0.5)
			if got := objectCount(size*count, interval); got != count {
				t.Errorf("at %d, an object of %d bytes counts as %d, want %d", interval, size, got, count)
			}
		}
	}
}

// profileOf has a sample of 1 MiB for each ordinal: in f if it is odd, and else in the agent.
func profileOf(t *testing.T, ordinals ...int) *samplingProfile {
	t.Helper()
	samples := ""
	for _, ordinal := range ordinals {
		samples += fmt.Sprintf(`,{"size":1048576,"nodeId":%d,"ordinal":%d}`, 4-ordinal%2, ordinal)
	}
	var profile samplingProfile
	if err := json.Unmarshal([]byte(`{"head":{"id":1,"children":[{"id":2,"callFrame":{"url":"file:///a%20b/app.mjs","lineNumber":6},"children":[
		{"id":3,"callFrame":{"functionName":"f"}},
		{"id":4,"callFrame":{"functionName":"send","url":"/x/`+agentPrefix+`1.cjs"}}]}]},"samples":[`+samples[1:]+`]}`), &profile); err != nil {
		t.Fatal(err)
	}
	return &profile
}

func TestListsOfLiveSamplesBecomeCounters(t *testing.T) {
	b := newTracker()
	b.begin(mainThread, 1000)
	if b.profiles() != nil {
		t.Error("a profile that has not come is shown as empty")
	}
	b.update(mainThread, profileOf(t, 1, 2, 3))
	b.update(mainThread, profileOf(t, 3, 7))
	rows := b.profiles()[0].Samples
	if len(rows) != 2 || rows[0].AllocatedBytes != 3<<20 || rows[0].FreedBytes != 1<<20 || rows[0].LiveCount() != 2 {
		t.Fatalf("got %+v", rows)
	}
	if stack := rows[0].Stack; !slices.Equal(stack.Names(), []string{"(anonymous at app.mjs:7)", "f"}) || stack.Frames[0].Lines[0].File != "/a b/app.mjs" {
		t.Errorf("the stack is %q, from %+v", stack.Names(), stack.Frames[0])
	}
	if rows[1].Stack != shortLived || rows[1].AllocatedBytes != 3000 || rows[1].LiveBytes() != 0 {
		t.Errorf("the samples 4 to 6 became %+v", rows[1])
	}

	b.begin(mainThread, 1000)
	b.update(mainThread, profileOf(t, 1))
	if again := b.profiles()[0].Samples[0]; again.Stack != rows[0].Stack || again.AllocatedBytes != 4<<20 || again.LiveBytes() != 1<<20 {
		t.Errorf("a second window gives %+v", again)
	}
}

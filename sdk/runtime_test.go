package memcensus

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestSamplesAreScaledByTheirChanceOfBeingTaken(t *testing.T) {
	// An object as large as the interval is sampled with probability 1 - 1/e.
	record := runtime.MemProfileRecord{AllocBytes: 100_000, AllocObjects: 100, FreeBytes: 40_000, FreeObjects: 40}
	s := estimate(&record, 1000)
	if s.AllocatedBytes != 158_197 || s.AllocatedCount != 158 || s.AllocatedBytes-s.FreedBytes != 94_918 {
		t.Errorf("got %+v", s)
	}
	if s := estimate(&record, 0); s.AllocatedBytes != 100_000 || s.FreedCount != 40 {
		t.Errorf("with every allocation recorded, got %+v", s)
	}
}

func TestThisReleaseOfGoHasEveryMetric(t *testing.T) {
	attachRecorder(t).expect("dump 1 detail=detailed", "provider go%20heap%20profile\nprofile go interval=")
	for _, sample := range runtimeMetrics {
		if sample.Value.Kind() != metrics.KindUint64 {
			t.Errorf("the runtime has no metric %s", sample.Name)
		}
	}
}

func TestTheRuntimeDeclaresItsHeap(t *testing.T) {
	attachRecorder(t).expect("dump 1 detail=light", "heap go usage=native collected=1\npart heap objects\n", "part stacks live usage=stack\n")
}

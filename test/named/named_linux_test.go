package named

import (
	"errors"
	"testing"

	"github.com/memcensus/memcensus/bench/named/programs"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestNoProgramIsMostlyAnonymous(t *testing.T) {
	for _, program := range programs.All {
		t.Run(program.Name, func(t *testing.T) {
			t.Parallel()
			prepared, err := program.Prepare(harness.Dir(t))
			if errors.Is(err, programs.ErrMissing) {
				testenv.Unavailable(t, "%v", err)
			} else if err != nil {
				t.Fatal(err)
			}
			result, err := prepared.RunWithHeap(harness.Binary(t))
			if err != nil {
				t.Fatal(err)
			}
			if err := program.Check(result); err != nil {
				t.Errorf("%v:\n%s", err, result.Answer)
			}
		})
	}
}

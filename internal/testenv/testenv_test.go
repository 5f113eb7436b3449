package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// outcome notes how a test was ended, in place of ending the real one.
type outcome struct {
	testing.TB
	how string
}

func (o *outcome) Skipf(string, ...any)  { o.how = "skipped"; runtime.Goexit() }
func (o *outcome) Fatalf(string, ...any) { o.how = "failed"; runtime.Goexit() }

func TestNoFolderOfSamplesSkipsAndAMissingSampleFails(t *testing.T) {
	parent, realRoot := t.TempDir(), root
	root = filepath.Join(parent, "clone")
	t.Cleanup(func() { root = realRoot })
	for _, step := range []struct{ create, want string }{{"clone", "skipped"}, {"shared", "failed"}, {"shared/a", "found"}} {
		if err := os.Mkdir(filepath.Join(parent, step.create), 0o700); err != nil {
			t.Fatal(err)
		}
		for _, ci := range []string{"", "true"} {
			t.Setenv("CI", ci)
			o, done := &outcome{t, "found"}, make(chan struct{})
			go func() {
				defer close(done)
				Shared(o, "a")
			}()
			<-done
			if o.how != step.want {
				t.Errorf("with %s and CI=%q: %s, want %s", step.create, ci, o.how, step.want)
			}
		}
	}
}

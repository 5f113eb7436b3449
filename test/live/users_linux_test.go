package live

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestWithoutRootEachObjectIsSizedAsFarAsPossible(t *testing.T) {
	for _, c := range []struct {
		mode       string
		shared     int64
		lowerBound bool
	}{
		{"open_memfd", size, false},
		{"sysv_half_mapped", size, false},
		{"half_mapped_shared", size / 2, true},
	} {
		s := snapWith(t, harness.Unprivileged, ready(t, harness.Unprivileged(hardcase(t, c.mode))))
		harness.Near(t, c.mode, s.ledger("shared"), c.shared, 1)
		if s.summary()["lower_bound"] != c.lowerBound {
			t.Errorf("%s: lower_bound is not %v", c.mode, c.lowerBound)
		}
	}
}

func TestAnUnreadableProcessIsEstimatedAndNamed(t *testing.T) {
	s := snapWith(t, harness.Unprivileged, ready(t, harness.Unprivileged(hardcase(t, "not_dumpable_child"))))
	harness.Near(t, "the footprint", s.footprint(), size, 2)
	child := s.table("processes").Where("estimated", true).One(t)
	if summary := s.summary(); child["pss"] != nil || summary["estimated"] != true || summary["lower_bound"] != false {
		t.Errorf("the estimate is not marked as one: %v %v", child, summary)
	}
	harness.Says(t, child.Text("missing"), "permission denied")
	harness.Says(t, s.answer, "run as root")
}

func TestAHiddenChildIsNamedAndTheRestStands(t *testing.T) {
	for _, mode := range []string{"1", "2"} {
		command, dir := isolated(t, `mount -t proc -o hidepid=`+mode+` proc /proc
			setpriv --reuid 65534 --regid 65534 --clear-groups sh -c '
			"$hardcase" not_dumpable_child | { read -r pid; "$mc" snap -o f "$pid" >answer; echo done; }'`, "--pid", "--fork", "--kill-child", "--mount")
		harness.Start(t, command).Line()
		answer, _ := os.ReadFile(filepath.Join(dir, "answer"))
		harness.Says(t, string(answer), "hidepid")
		processes := harness.Table(t, filepath.Join(dir, "f"), "processes")
		if len(processes) != 2 || len(processes.Where("footprint", nil)) != 1 || harness.Summary(t, filepath.Join(dir, "f"))["lower_bound"] != true {
			t.Errorf("hidepid=%s gives %v", mode, processes)
		}
	}
}

func TestEachProcessIsReadAsFarAsItsOwnerAllows(t *testing.T) {
	testenv.Root(t)
	ours, theirs := ready(t, harness.Unprivileged(hardcase(t, "plain"))), ready(t, hardcase(t, "plain"))
	processes := snapWith(t, harness.Unprivileged, ours, theirs).table("processes")
	harness.Near(t, "both", processes.Sum("footprint"), 2*size, 2)
	if processes.Where("estimated", true).One(t).Int("pid") != int64(number(t, theirs)) {
		t.Errorf("the wrong process is estimated: %v", processes)
	}
}

func TestLikeWorkersThatCannotBeComparedAreNotTakenForOne(t *testing.T) {
	testenv.Root(t)
	harness.Near(t, "three workers", snapWith(t, harness.Unprivileged, ready(t, hardcase(t, "like_workers"))).footprint(), 3*size, 2)
}

func TestMoreProcessesThanDescriptors(t *testing.T) {
	b := startForkload(t, "-n 100 -k 1 -c 0 -s 0 -f 0")
	s := snapWith(t, func(c *exec.Cmd) *exec.Cmd {
		return exec.Command("sh", append([]string{"-c", `ulimit -n 64; exec "$@"`, "sh"}, c.Args...)...)
	}, strconv.Itoa(b.Parent))
	if dump := s.table("dumps").One(t); dump.Int("processes") != 101 || dump.Int("missing") != 0 {
		t.Errorf("got %v", dump)
	}
}

func TestDoctorSaysWhatRootWouldAdd(t *testing.T) {
	var abilities harness.Rows
	harness.Decode(t, harness.Run(t, harness.Unprivileged(harness.Command(t, "doctor", "--format", "json"))).Stdout, &abilities)
	if abilities.Where("ability", "exact totals").One(t)["works"] != true {
		t.Errorf("an ordinary user cannot measure: %v", abilities)
	}
	if shared := abilities.Where("ability", "unmapped shared memory").One(t); shared["works"] != false {
		t.Errorf("an ordinary user is promised %v", shared)
	}
	harness.Says(t, harness.Run(t, harness.Unprivileged(harness.Command(t, "doctor"))).Stdout, "Run as root")
}

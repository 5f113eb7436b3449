package live

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestEachByteIsCountedOnce(t *testing.T) {
	for _, c := range []struct {
		mode              string
		anonymous, shared int64
		needsRoot         bool
	}{
		{mode: "plain", anonymous: size},
		{mode: "vfork_child", anonymous: size},
		{mode: "clone_vm", anonymous: size},
		{mode: "lazy_free", anonymous: size},
		{mode: "private_dev_zero", anonymous: size},
		{mode: "tiny_mappings", anonymous: size},
		{mode: "main_thread_exits", anonymous: size},
		{mode: "zombie_child", anonymous: size},
		{mode: "mprotect_loop", anonymous: size},
		{mode: "read_private"},
		{mode: "private_memfd", anonymous: size / 2, shared: size},
		{mode: "private_sparse_memfd", anonymous: size, shared: size},
		{mode: "open_memfd", shared: size},
		{mode: "mapped_thrice", shared: size},
		{mode: "observers_name", shared: size},
		{mode: "many_sockets", shared: size},
		{mode: "read_shared", shared: size},
		{mode: "sysv_half_mapped", shared: size},
		{mode: "half_mapped_shared", shared: size, needsRoot: true},
		{mode: "sysv_namespaces", shared: 2 * size, needsRoot: true},
	} {
		t.Run(c.mode, func(t *testing.T) {
			if c.needsRoot {
				testenv.Root(t)
			}
			pid := ready(t, hardcase(t, c.mode))
			for _, detail := range []string{"detailed", "light"} {
				s := snap(t, "--detail", detail, pid)
				shared := s.ledger("shared")
				anonymous := s.footprint() - shared - s.ledger("page-tables")
				// libc and the stacks come on top.
				if anonymous < c.anonymous-mib/4 || anonymous > c.anonymous+mib || shared < c.shared-mib/4 || shared > c.shared {
					t.Errorf("%s: %d bytes are anonymous and %d shared; want %d and %d\n%s", detail, anonymous, shared, c.anonymous, c.shared, s.answer)
				}
			}
		})
	}
}

func TestAnonymousRSSLeavesOutSharedPages(t *testing.T) {
	harness.Near(t, "rss_anon", snap(t, ready(t, hardcase(t, "private_memfd"))).table("processes").One(t).Int("rss_anon"), size/2, 3)
}

func TestLazilyFreedMemoryHasItsOwnRow(t *testing.T) {
	s := snap(t, ready(t, hardcase(t, "lazy_free")))
	harness.Near(t, "the lazily freed row", s.ledger("anonymous/(lazily freed)"), size, 2)
}

func TestRoundingOfMappingsIsARow(t *testing.T) {
	s := snap(t, ready(t, hardcase(t, "tiny_mappings")))
	harness.Near(t, "the rounding row", s.ledger("(rounding)"), size, 2)
}

func TestTornMappingsNeverOverlap(t *testing.T) {
	pid := ready(t, hardcase(t, "mprotect_loop"))
	for range 15 {
		var maps harness.Rows
		harness.Decode(t, harness.Memcensus(t, "snap", pid, "--table", "maps", "--format", "json").Stdout, &maps)
		for i := 1; i < len(maps)-1; i++ { // the last may be [vsyscall], above 2^63
			if maps[i].Int("start") < maps[i-1].Int("start")+maps[i-1].Int("size") {
				t.Fatalf("%v overlaps %v", maps[i], maps[i-1])
			}
		}
	}
}

func TestForkExecAndExitMakeNoFalsePeak(t *testing.T) {
	for _, mode := range []string{"spawn_loop", "fork_loop"} {
		t.Run(mode, func(t *testing.T) {
			file := newFile(t)
			harness.Memcensus(t, "record", "-o", file, "--duration", "3s", "--interval", "5ms", "--poll", "2ms", "--max-cost", "100", ready(t, hardcase(t, mode)))
			summary := harness.Summary(t, file)
			// Seven children's page tables and stacks come on top.
			if peak := summary.Int("peak_footprint"); peak < size || peak > size+4*mib {
				t.Errorf("the peak is %d, and the truth %d", peak, size)
			}
			if summary.Int("processes") < 5 || summary.Int("dumps") < 10 {
				t.Errorf("too little happened to prove anything: %v", summary)
			}
			for _, row := range harness.Table(t, file, "processes", "--at", "all").Where("footprint", nil) {
				if !strings.Contains(row.Text("missing"), "during the dump") {
					t.Errorf("a process has no footprint and no reason: %v", row)
				}
			}
			harness.CheckSums(t, file)
		})
	}
}

func TestSharedMemoryThatComesAndGoesMakesNoFalsePeak(t *testing.T) {
	for _, mode := range []string{"segment_loop", "fill_memfd_loop", "mapped_thrice"} {
		file := newFile(t)
		pid := ready(t, harness.Unprivileged(hardcase(t, mode)))
		result := harness.Run(t, harness.Unprivileged(harness.Command(t, "record", "-o", file, "--duration", "2s", "--interval", "50ms", "--poll", "2ms", pid)))
		// Reading one process's parts in turn can add what it moves in that moment.
		if peak := harness.Summary(t, file).Int("peak_footprint"); peak < size/2 || peak > size+size/20 {
			t.Errorf("%s: the peak is %d, and the truth %d\n%s", mode, peak, size, result.Stderr)
		}
		if outside := harness.Table(t, file, "shared").Where("used_outside", true); len(outside) > 0 {
			t.Errorf("%s: nobody else uses %v", mode, outside)
		}
	}
}

func TestAPollSeesAnObjectGrowThatNobodyMaps(t *testing.T) {
	file := newFile(t)
	program := harness.Start(t, hardcase(t, "written_memfd"))
	recorder := harness.Start(t, harness.Command(t, "record", "--interval", "1h", "-o", file, program.Line()))
	waitForRecorder(t, recorder)
	program.Say("")
	harness.Eventually(t, "a peak is dumped", func() bool {
		return harness.Table(t, file, "dumps").Where("trigger", "peak").Sum("footprint") >= size
	})
}

func TestCheapCountersDoNotRepeatPagesThatAreMappedAgain(t *testing.T) {
	file := newFile(t)
	program := harness.Start(t, hardcase(t, "three_views"))
	recorder := harness.Start(t, harness.Command(t, "record", "--interval", "1h", "--poll", "1h", "-o", file, program.Line()))
	waitForRecorder(t, recorder)
	for range 2 {
		program.Say("")
		program.Line()
		for _, detail := range []string{"background", "light", "background"} {
			harness.Memcensus(t, "ctl", "--recorder", socketOf(recorder), "dump", "--detail", detail)
		}
	}
	dumps := harness.Table(t, file, "dumps")
	if len(dumps.Where("detail", "background")) < 4 {
		t.Fatalf("got the dumps %v", dumps)
	}
	for _, dump := range dumps {
		harness.Near(t, "a "+dump.Text("detail")+" dump", dump.Int("footprint"), size, 5)
	}
}

func TestTmpfsFilesThatAreOnlyReadStandBeside(t *testing.T) {
	dir := tempDirIn(t, "/dev/shm")
	data := filled(t, filepath.Join(dir, "data"))
	inherited := func(path string) *exec.Cmd {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		command := hardcase(t, "nothing")
		command.ExtraFiles = []*os.File{file}
		return command
	}
	unlinked := inherited(filled(t, filepath.Join(dir, "gone")))
	if err := os.Remove(filepath.Join(dir, "gone")); err != nil {
		t.Fatal(err)
	}
	for name, command := range map[string]*exec.Cmd{
		"mapped for reading":                  hardcase(t, "read_file", data),
		"open":                                inherited(data),
		"a live name that ends in (deleted)":  hardcase(t, "read_file", filled(t, filepath.Join(dir, "x (deleted)"))),
		"unlinked and inherited from outside": unlinked,
	} {
		s := snap(t, ready(t, command))
		if beside := s.table("shared").Where("counted", false).Sum("bytes"); s.footprint() > mib || beside != size {
			t.Errorf("%s: the footprint is %d, and %d stand beside it", name, s.footprint(), beside)
		}
		harness.Says(t, s.answer, "64.0 MiB in the tmpfs file")
	}

	s := snap(t, ready(t, hardcase(t, "write_file_quarter", data)))
	harness.Near(t, "a file that is mapped for writing", s.ledger("shared/data"), size, 0)
}

func TestAProgramOnTmpfsIsNotItsOwnFootprint(t *testing.T) {
	command, _ := isolated(t, `mkdir m; mount -t tmpfs none m; cp /bin/bash m/bash; exec m/bash -c 'echo $$; read -r line'`, "--mount")
	s := snap(t, ready(t, command))
	if binary := s.table("shared").Where("name", "bash").One(t); binary["counted"] != false || s.ledger("shared") > mib/16 {
		t.Errorf("the binary is counted: %v\n%s", binary, s.answer)
	}
}

func TestSharedMemoryOfAnOutsiderIsMarked(t *testing.T) {
	testenv.Root(t)
	s := snap(t, ready(t, hardcase(t, "outsider")))
	harness.Near(t, "the object", s.ledger("shared"), size, 0)
	harness.Says(t, s.answer, "64.0 MiB of the shared memory is also used by other processes")
}

func TestADetachedSegmentIsNamed(t *testing.T) {
	command, _ := isolated(t, `"$hardcase" sysv_detached | { read -r pid; "$mc" snap "$pid" >answer; echo done; }`, "--ipc")
	program := harness.Start(t, command)
	program.Line()
	answer, _ := os.ReadFile(filepath.Join(command.Dir, "answer"))
	harness.Says(t, string(answer), "64.0 MiB in the detached System V segment")
}

func TestOverlayOnTmpfsKeepsItsMappedPart(t *testing.T) {
	command, _ := isolated(t, `mkdir m; mount -t tmpfs none m; cd m; mkdir l u w o
		mount -t overlay none -o lowerdir=l,upperdir=u,workdir=w o
		head -c 64M /dev/zero >o/f; exec "$hardcase" write_file_quarter o/f`, "--mount")
	s := snap(t, ready(t, command))
	harness.Near(t, "the unexplained shared memory", s.ledger("shared/(unattributed)"), size/4, 1)
	if s.summary()["lower_bound"] != true {
		t.Error("the total is not marked as a lower bound")
	}
	harness.Says(t, s.answer, "belongs to no object")
}

func TestPagesThatCannotBeDroppedArePinned(t *testing.T) {
	s := snap(t, ready(t, hardcase(t, "lock_file", filled(t, filepath.Join(diskDir(t), "f")))))
	harness.Says(t, s.answer, "4.00 MiB is pinned")

	command, _ := isolated(t, `mkdir m; mount -t ramfs none m; head -c 64M /dev/zero >m/f; exec "$hardcase" read_file m/f`, "--mount")
	s = snap(t, ready(t, command))
	harness.Says(t, s.answer, "64.0 MiB is pinned")
	if s.footprint() > mib {
		t.Errorf("ramfs pages are in the footprint:\n%s", s.answer)
	}
}

func TestHugePagesCountWholeAndAreExplained(t *testing.T) {
	s := snap(t, ready(t, hardcase(t, "huge_pages")))
	huge := s.table("processes").Sum("anon_huge_pages")
	if huge == 0 {
		t.Skip("the kernel gave no transparent huge page")
	}
	if s.footprint() < huge || s.footprint() > size+mib {
		t.Errorf("the footprint is %d with %d in huge pages", s.footprint(), huge)
	}
	harness.Says(t, s.answer, "is in transparent huge pages")
}

func TestStacksAndArenasAreRecognised(t *testing.T) {
	pid := ready(t, hardcase(t, "threads"))
	var s snapshot
	harness.Eventually(t, "all threads sleep", func() bool {
		s = snap(t, pid)
		return s.ledger("stacks") >= 16*mib
	})
	harness.Near(t, "stacks", s.ledger("stacks"), 16*mib, 2)
	harness.Near(t, "malloc", s.ledger("malloc"), 4*8192*1008, 2)
}

func TestBuildIDsAreThoseOfReadelf(t *testing.T) {
	program := harness.Workload(t, "hardcase.c")
	notes := harness.Run(t, exec.Command(testenv.Program(t, "readelf"), "-n", program)).Stdout
	maps := snap(t, ready(t, hardcase(t, "nothing"))).table("maps").Where("path", program)
	if len(maps.Where("perms", "r-xp")) != 1 {
		t.Fatalf("no code among %v", maps)
	}
	for _, row := range maps {
		if id := row.Text("build_id"); len(id) < 16 || !strings.Contains(notes, "Build ID: "+id+"\n") || row["category"] != "code" {
			t.Errorf("%v does not agree with\n%s", row, notes)
		}
	}
}

func TestOddNamesStayText(t *testing.T) {
	path := filled(t, filepath.Join(diskDir(t), "two  spaces\ttab\nline\xff\x1b[2J 12 kB"))
	s := snap(t, ready(t, hardcase(t, "odd_name", path)))
	harness.Near(t, "the footprint", s.footprint(), size, 2)
	if name := s.table("processes").One(t).Text("process"); name != "=a) S 1\n\x1b[2J\uFFFD(" {
		t.Errorf("the name is %q", name)
	}
	want := strings.NewReplacer("\n", `\012`, "\xff", "\uFFFD").Replace(path)
	harness.Near(t, "the mapped file", s.table("maps").Where("path", want).Sum("pss"), size, 0)

	for _, format := range []string{"text", "csv", "json"} {
		output := harness.Memcensus(t, "report", s.file, "--table", "maps", "--format", format).Stdout + s.answer
		if strings.Contains(output, "\x1b") || strings.ToValidUTF8(output, "") != output || strings.Contains(output, ",=a") {
			t.Errorf("%s output is not plain text: %q", format, output)
		}
	}
}

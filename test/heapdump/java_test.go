package heapdump

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/heapdump/peers"
)

func javaClasses(t *testing.T) string {
	testenv.Program(t, "javac")
	return shared(t, "classes", peers.CompileKnownHeap)
}

func javaDump(t *testing.T, n int) string {
	classes := javaClasses(t)
	return shared(t, fmt.Sprint("known-", n, ".hprof"), func(path string) error { return peers.Run(peers.KnownHeap(classes, n, path)) })
}

func TestHoldersRetainWhatArithmeticSays(t *testing.T) {
	t.Parallel()
	for n, c := range map[int]struct{ table, leak int }{1000: {2048, 10_736}, 20_000: {32_768, 213_832}} {
		var got []string
		for _, object := range rows(t, "objects", javaDump(t, n), "--class", `^KnownHeap\$(.*Holder|Owner)$`) {
			got = append(got, spell(strings.TrimPrefix(object.Class, "KnownHeap$"), object.Retained))
		}
		for _, want := range []string{
			spell("ChainHolder", 16+32*n), spell("ListHolder", 56+56*n), spell("MapHolder", 80+4*c.table+168*n), spell("LeakHolder", c.leak),
			"Owner 65592", "Owner 131128", "RingHolder 1616", "WeakHolder 48", "SoftHolder 56", "StrongHolder 2097200",
		} {
			if !strings.Contains(strings.Join(got, ",")+",", want+",") {
				t.Errorf("N = %d: no %q in %q", n, want, got)
			}
		}
	}
}

func TestTheAnswerNamesTheHoldersAndWhereTheyAccumulate(t *testing.T) {
	t.Parallel()
	dump := javaDump(t, 20_000)
	expectReport(t, heap(t, dump), "Java heap of", "├─ only softly reachable", "KnownHeap$MapHolder 0x",
		"static customers KnownHeap$MapHolder 3.33 MiB .map java.util.HashMap 3.33 MiB .table java.util.HashMap$Node[]",
		"└─ KnownHeap$Link ×40,000", "4-byte references; inferred")

	accumulations := map[string]string{}
	for _, retainer := range rows(t, "retainers", dump) {
		accumulations[retainer.Class] = retainer.AccumulatesIn
	}
	expect(t, "a list", accumulations["KnownHeap$ListHolder"], "java.lang.Object[]")
	expect(t, "a chain", accumulations["KnownHeap$ChainHolder"], "KnownHeap$Link")

	links := rows(t, "objects", dump, "--class", `\$Link$`)
	last := strconv.FormatUint(links[len(links)-1].ID, 10)
	expectReport(t, heap(t, dump, "--object", last), ".head KnownHeap$Link", "⋮ 39,997 more steps like the above", ".next null")
	path := rows(t, "path", dump, "--object", last)
	expect(t, "40,000 steps from the end of the whole path", path[len(path)-40_000].Via, ".head")

	copies := 0
	for _, duplicate := range rows(t, "duplicates", dump, "--strings") {
		if strings.HasPrefix(*duplicate.Text, "name-1") {
			expect(t, "copies and waste", spell(duplicate.Count, duplicate.Wasted), spell(20, 19*(24+32)))
			copies++
		}
	}
	expect(t, "duplicated names", copies, 1000)
}

func TestTwoDumpsGiveGrowthByClass(t *testing.T) {
	t.Parallel()
	before, after := javaDump(t, 1000), javaDump(t, 20_000)
	expectReport(t, heap(t, before, after), "Java heap grew by", "+891 KiB +38,000 938 KiB KnownHeap$Order")
	expect(t, "bytes", rows(t, "classes", before, after, "--class", `\$Link$`)[0].Change, 16*38_000)
	expect(t, "instances", rows(t, "classes", after, before, "--class", `\$Link$`, "--value", "count")[0].Change, -38_000)
}

var histogramLine = regexp.MustCompile(`(?m)^ *\d+: +(\d+) +(\d+) +(\S+)`)

func TestSizesAreThoseOfTheJVMsOwnHistogram(t *testing.T) {
	t.Parallel()
	jcmd := testenv.Program(t, "jcmd")
	for flag, layout := range map[string]string{
		"-XX:+UseCompressedOops":          "12-byte headers (arrays 16), 4-byte references; inferred",
		"-XX:-UseCompressedOops":          "12-byte headers (arrays 16), 8-byte references; inferred",
		"-XX:-UseCompressedClassPointers": "16-byte headers (arrays 24), 4-byte references; inferred",
		"-XX:ObjectAlignmentInBytes=16":   "12-byte headers (arrays 16), 4-byte references, aligned to 16; inferred",
	} {
		t.Run(flag, func(t *testing.T) {
			pid, dump := startKnownHeap(t, flag), filepath.Join(t.TempDir(), "many-members.hprof.gz")
			must(t, peers.Run(exec.Command(jcmd, pid, "GC.heap_dump", "-gz=1", dump)))
			histogram, err := exec.Command(jcmd, pid, "GC.class_histogram").Output()
			must(t, err)
			expect(t, "layout", rows(t, "summary", dump)[0].Layout, layout)

			ours := map[string]row{}
			for _, class := range rows(t, "classes", dump) {
				ours[class.Class] = class
			}
			compared := 0
			for _, line := range histogramLine.FindAllStringSubmatch(string(histogram), -1) {
				count, _ := strconv.ParseInt(line[1], 10, 64)
				bytes, _ := strconv.ParseInt(line[2], 10, 64)
				switch name, got := line[3], ours[line[3]]; {
				case strings.HasPrefix(name, "KnownHeap$"):
					expect(t, name, spell(got.Count, got.Shallow), spell(count, bytes))
				case name == "[LKnownHeap$Region;":
					expect(t, name, ours["KnownHeap$Region[]"].Shallow, bytes)
				case name == "[Ljava.util.HashMap$Node;" && ours["java.util.HashMap$Node[]"].Count == count:
					expect(t, name, ours["java.util.HashMap$Node[]"].Shallow, bytes)
				case got.Count > 0 && name != "java.lang.Class":
					// The JVM's own objects come and go between the two commands.
					expect(t, "an instance of "+name, got.Shallow/got.Count, bytes/count)
					compared++
				}
			}
			if compared < 100 {
				t.Errorf("only %d of the JVM's classes were compared", compared)
			}
		})
	}
}

// startKnownHeap returns the pid of a JVM that lasts as long as the test.
func startKnownHeap(t *testing.T, flag string) string {
	// A hole after the only instance of a class with hidden fields would count as part of it.
	command := peers.KnownHeap(javaClasses(t), 1000, "", flag, "-XX:MarkSweepDeadRatio=0")
	input, err := command.StdinPipe()
	must(t, err)
	output, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	t.Cleanup(func() { _, _ = input.Close(), command.Wait() })
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if pid, ok := strings.CutPrefix(lines.Text(), "ready "); ok {
			return pid
		}
	}
	t.Fatal("the JVM ended before it was ready")
	return ""
}

func TestRetainedSizesAgreeWithVisualVM(t *testing.T) {
	t.Parallel()
	dump := javaDump(t, 1000)
	visualVM, err := peers.VisualVM(t.TempDir())
	if err != nil {
		testenv.Unavailable(t, "%v", err)
	}
	const compared = `KnownHeap\$.*|java\.lang\.String`
	theirs := oracle(t, visualVM, dump, "0", compared)

	ours := map[string]row{}
	for _, object := range rows(t, "objects", dump, "--class", "^("+compared+")$") {
		ours[fmt.Sprintf("%#x", object.ID)] = object
	}
	expect(t, "objects", len(ours), len(theirs["object"]))
	for _, fields := range theirs["object"] {
		got := ours[fields[0]]
		expect(t, "class and shallow size of "+fields[0], spell(got.Class, got.Shallow), spell(fields[1], fields[2]))
		switch {
		case got.Reach != "strong": // VisualVM gives these no retained size
		case got.Class == "KnownHeap$StrongHolder": // it lets a weak reference share the blob
		case got.Class == "KnownHeap$Region[]": // this retains its class's object, which VisualVM does not count
		default:
			expect(t, "retained size of "+got.Class+" "+fields[0], spell(got.Retained), fields[3])
		}
	}
}

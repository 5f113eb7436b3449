package readme

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// scene is what a command of the README takes for granted, and what it then shows.
type scene struct {
	// setup is a shell script. It can call `grow NAME`, which starts a program that holds
	// 40 MiB from fill_cache and leaves its pid in $target. That stands for the README's 4121.
	setup string
	shows string
	needs []string
	// endless commands are left at the point where they show it.
	endless bool
}

const prelude = `
ip link set lo up
PATH=$PWD:$PATH
mkdir -p -m 700 /tmp/memcensus-0; mount -t tmpfs -o mode=700 none /tmp/memcensus-0
program() { printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod +x "$1"; }
grow() {
	cp "$stepper" "$1"; mkfifo orders replies
	"./$1" < orders > replies & target=$!
	exec 3> orders 4< replies
	echo cache 40 >&3; read -r _ <&4
}
record() { (echo "cache $2"; sleep 1) | memcensus run -q --interval 100ms -o "$1" -- "$stepper" > /dev/null; }
await() { until pid=$(pgrep -ox memcensus) && memcensus ctl --recorder "$pid" dump > /dev/null 2>&1; do sleep 0.1; done; }
`

var scenes = map[string]scene{
	"memcensus run -- make -j8": {
		setup: `printf 'all: a b\na b:\n\t@(echo cache 40; sleep 2) | $(stepper)\n' > Makefile`,
		shows: `Peak footprint (about )?8\d\.\d MiB`, needs: []string{"make"},
	},
	"memcensus snap --name postgres": {setup: `grow postgres`, shows: `Footprint 4\d\.\d MiB, 1 process`},
	"memcensus record 4121": {
		setup: `grow server; (await; kill -KILL $target) &`,
		shows: `killed: server \(pid \d+\) was killed by SIGKILL`,
	},
	"memcensus run --heap -- ./server": {
		setup: `program server '(echo cache 40; sleep 1) | "$stepper"'`,
		shows: `MiB .* fill_cache ‹ main`,
	},
	"memcensus record --heap 4121": {
		setup: `grow server; (await; echo orders 20 >&3; read -r _ <&4; await; kill $target) &`,
		shows: `MiB .* take_order ‹ main`,
	},
	"memcensus snap 4121": {
		setup: `mkfifo replies; sleep 600 | "$heapshape" frag > replies & target=$!; read -r _ < replies`,
		shows: `That is fragmentation, not a leak`,
	},
	"memcensus heap java.hprof": {
		setup: `env -i "$(command -v java)" "$workloads/KnownHeap.java" 20000 java.hprof`,
		shows: `KnownHeap\$MapHolder`, needs: []string{"java", "javac"},
	},
	"memcensus run --browser -- chromium": {
		setup: `program browser "exec $(command -v chromium) $switches \"\$@\" about:blank"; mv browser chromium
			(until memcensus report ./*.census --at last --table nodes 2> /dev/null | grep -q blink_gc; do await; done
			kill "$(pgrep -ox chromium)") &`,
		shows: `chromium renderer`, needs: []string{"chromium"},
	},
	"memcensus page index.html": {
		setup: `echo '<script>held = new Uint8Array(32 << 20).fill(1)</script>' > index.html`,
		shows: `Page memory 3[23]\.\d MiB`, needs: []string{"chromium"},
	},
	"memcensus diff main.census branch.census": {
		setup: `record main.census 10; record branch.census 40`,
		shows: `Footprint grew by (29|30)\.\d MiB`,
	},
	"memcensus run --max-peak 2G -- make test": {
		setup: `printf 'test:\n\t@(echo cache 40; sleep 1) | $(stepper)\n' > Makefile`,
		shows: `^ok +4\d\.\d MiB +2\.00 GiB +peak`, needs: []string{"make"},
	},
	"memcensus check app.census --no-leaks": {
		setup: `(echo cache 10; until [ -e enough ]; do sleep 0.1; done) | memcensus run -q --interval 100ms -o app.census -- "$stepper" &
			until [ "$(memcensus report app.census --table dumps 2> /dev/null | grep -c periodic)" -gt 50 ]; do sleep 1; done; touch enough; wait`,
		shows: `^ok .*no leaks`,
	},
	"memcensus view app.census": {setup: `record app.census 10`, shows: `http://127\.0\.0\.1:\d+/`, endless: true},
	"memcensus top":             {setup: `grow server`, shows: `4\d\.\d MiB .* server$`, endless: true},
	"memcensus serve":           {setup: `mount -t tmpfs none /var/lib`, shows: `http://127\.0\.0\.1:9789`, endless: true},
	"memcensus doctor":          {shows: `yes +footprint of your own processes`},
	"memcensus report app.census --table processes --format json": {
		setup: `record app.census 10`,
		shows: `"process":"stepper"`,
	},
}

func readme(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(testenv.Repo("README.md"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Each runs in a terminal, on a host of its own.
func TestEveryCommandInTheTextGivesItsAnswer(t *testing.T) {
	testenv.Root(t)
	testenv.Program(t, "ip")
	testenv.Program(t, "pgrep")
	environment := fmt.Sprintf("export PATH=%s:$PATH stepper=%s heapshape=%s workloads=%s",
		filepath.Dir(harness.Binary(t)), harness.Workload(t, "stepper.c"), harness.Workload(t, "heapshape.c"), testenv.Repo("test", "workloads"))
	var commands []string
	for _, match := range regexp.MustCompile("`(memcensus [^`]+)`").FindAllStringSubmatch(readme(t), -1) {
		commands = append(commands, match[1])
	}
	slices.Sort(commands)
	commands = slices.Compact(commands)
	if len(commands) < len(scenes) {
		t.Errorf("there are %d scenes for the commands %q", len(scenes), commands)
	}
	for _, command := range commands {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			scene, found := scenes[command]
			if !found {
				t.Fatal("this command has no scene")
			}
			for _, program := range scene.needs {
				testenv.Program(t, program)
			}
			dir := harness.Dir(t)
			script := strings.Join([]string{
				"read -r _; cd " + dir, environment, "switches='" + strings.Join(harness.ChromiumSwitches(harness.Dir(t)), " ") + "'",
				prelude, scene.setup, strings.ReplaceAll(command, "4121", "$target"),
			}, "\n")
			if err := os.WriteFile(filepath.Join(dir, "scene.sh"), []byte(script), 0o600); err != nil {
				t.Fatal(err)
			}
			term := harness.OpenTerminal(t, "NO_COLOR=1 DISPLAY= unshare --pid --net --fork --kill-child --mount-proc sh -e "+filepath.Join(dir, "scene.sh"))
			term.Tmux("resize-window", "-x", "120", "-y", "300")
			term.Press("Enter").Shows(scene.shows)
			if !scene.endless {
				term.Shows(`it exited with 0`)
			}
		})
	}
}

func TestTheFirstScreenGetsToAnAnswer(t *testing.T) {
	block := strings.Split(readme(t), "```")[1]
	installed := t.TempDir()
	var output string
	for line := range strings.Lines(strings.TrimPrefix(block, "sh\n")) {
		if strings.HasPrefix(line, "make ") {
			continue // these run the tests, this one among them
		}
		command := exec.Command("sh", "-ec", line)
		command.Dir, command.Env = testenv.Repo(), append(os.Environ(), "GOBIN="+installed)
		said, err := command.CombinedOutput()
		output += string(said)
		if err != nil {
			t.Fatalf("%s%v\n%s", line, err, said)
		}
	}
	if left := regexp.MustCompile(`memcensus report (\S+\.census)`).FindStringSubmatch(output); left != nil {
		_ = os.Remove(testenv.Repo(left[1]))
	}
	for _, phrase := range []string{"Peak footprint", "4 processes", "shop checkout", "go/heap/orders/receipts", "RSS would add up to"} {
		harness.Says(t, output, phrase)
		harness.Says(t, readme(t), phrase)
	}
	harness.Says(t, harness.Run(t, exec.Command(filepath.Join(installed, "memcensus"), "--version")).Stdout, "memcensus version")
}

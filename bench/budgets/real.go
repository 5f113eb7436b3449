//go:build linux

package main

import (
	"fmt"
	"log"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/internal/units"
)

// setUp gives the commands something to work on. $0 is the repository.
const setUp = `mkdir -p src && cp -r "$0/agents" "$0/sdk" "$0/docs" "$0/test/workloads" src/ &&
seq 1 1500000 | awk '{ print ($1 * 7919) % 1000003, $1 }' >numbers &&
printf 'O := $(patsubst src/agents/malloc/src/%%.c,%%.o,$(wildcard src/agents/malloc/src/*.c))\nall: $(O)\n%%.o: src/agents/malloc/src/%%.c\n\t-gcc -O2 -w -D_GNU_SOURCE -fPIC -c $<\n' >Makefile &&
printf '#include <map>\n#include <regex>\nint main() { return std::regex_match("a", std::regex("b")); }' >regex.cc &&
printf 'import test from "node:test"; for (let i = 0; i < 50; i++) test("t" + i, () => { JSON.parse(JSON.stringify(Array(2e4).fill({ i }))) })' >a.test.mjs &&
printf 'import json, unittest\nclass T(unittest.TestCase):\n def test(self): self.assertTrue(json.loads(json.dumps([{"n": i} for i in range(200000)])))' >test_a.py &&
chmod -R a+rwX src`

var realCommands = [][2]string{
	{"gcc", "gcc -O2 -o spiker2 src/workloads/spiker.c"},
	{"g++", "g++ -o regex regex.cc"},
	{"make", "make -B"},
	{"make -j4", "make -B -j4"},
	{"go build", "cd src/sdk && GOGC=400 go build -a -p 1 errors unicode/utf8"},
	{"gofmt", "gofmt -l src/sdk"},
	{"javac", "javac -J-XX:+UseSerialGC -d classes src/workloads/KnownHeap.java"},
	{"node --test", "node --test a.test.mjs"},
	{"unittest", "python3 -m unittest -q test_a"},
	{"compileall", "python3 -m compileall -q -f -j 2 src"},
	{"multiprocessing", "python3 -c 'import multiprocessing as m, math; print(len(str(m.Pool(3).map(math.sqrt, range(500000)))))'"},
	{"git", "rm -rf repo && git init -q repo && cp -r src repo && cd repo && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm a && git -c pack.threads=1 gc -q"},
	{"tar and xz", "tar c src | xz -T1 >src.tar.xz"},
	{"sort", "sort -n --parallel 1 numbers | uniq | wc -l"},
	{"awk", "awk '{ sum[$1] += $2 } END { print length(sum) }' numbers"},
	{"perl", `perl -ane '$h{$F[0]} = 1 if $. < 300000' numbers`},
	{"sqlite3", `sqlite3 :memory: 'create table t(a, b)' '.separator " "' '.import numbers t' 'select count(distinct a) from t'`},
	{"a shell loop", `for f in src/docs/*.md src/sdk/*.go; do n=$(sed s/a/b/ "$f" | grep -c b); echo "$(basename "$f") $n"; done | sort | tail -1`},
	{"find and grep", "find src -type f -print0 | xargs -0 -n 20 grep -c memory | gzip | wc -c"},
	{"Python in a loop", "for i in 1 2 3 4 5 6 7 8 9 10; do python3 -S -c 'import json'; done"},
}

// tryRealCommands runs each once to learn its peak, and again with a budget a fifth above that.
func (l *lab) tryRealCommands() {
	prepare := l.command("sh", "-c", setUp, testenv.Repo())
	prepare.SysProcAttr = nil // the repository may be closed to others
	if output, err := prepare.CombinedOutput(); err != nil {
		log.Fatalf("%v\n%s", err, output)
	}
	passed := 0
	for _, c := range realCommands {
		run := func(flags ...string) (summary, string, bool) {
			words := append(append([]string{l.memcensus, "run", "-q", "-o", file, "--force"}, flags...), "--", "sh", "-c", "exec 2>/dev/null; "+c[1])
			var verdict strings.Builder
			command := l.command(words...)
			command.Stderr = &verdict
			err := command.Run()
			s := l.summarize(file)
			if s.ExitCode != 0 {
				log.Fatalf("%s failed with %d", c[0], s.ExitCode)
			}
			return s, verdict.String(), err == nil
		}
		first, _, _ := run()
		second, verdict, holds := run("--max-peak", strconv.FormatInt(first.Peak*6/5, 10))
		fmt.Printf("  %-18s %10s, then %10s\n%s", c[0], units.Bytes(first.Peak), units.Bytes(second.Peak), verdict)
		if holds {
			passed++
		}
	}
	l.report(passed >= len(realCommands)-1, "%d of %d real commands pass", passed, len(realCommands))
}

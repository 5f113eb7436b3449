package awkward

import (
	"os/exec"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// keepObjects holds about 16 MiB until the end, and shows what it can see of its own start.
const keepObjects = `globalThis.kept = Array.from({length: 4e5}, (_, i) => ({i}));
console.log("options", process.env.NODE_OPTIONS, process.execArgv.length)`

const noV8Profile = "V8 is not profiled: "

var nodePrograms = []program{
	{name: "node", command: words("node", "-e", keepObjects), prints: "options undefined", check: profiled("v8", 1)},
	{
		name: "node with options of its own", env: []string{"NODE_OPTIONS=--max-old-space-size=300"},
		command: words("node", "-e", keepObjects), prints: "options --max-old", check: profiled("v8", 1),
	},
	{
		name: "node with a child", prints: "options undefined 2\noptions undefined 2", check: profiled("v8", 2),
		command: words("node", "-e", keepObjects+`;child_process.execFileSync("node", ["-e", process.argv[1]], {stdio: "inherit"})`, keepObjects),
	},
	{
		name: "node whose script has an option like Node's", prints: "options", check: profiled("v8", 1),
		command: nodeScript(keepObjects, "--permission", "--config-file"),
	},
	{
		name: "node --permission from a wrapper", command: withPermission(`exec node "$1" --no-warnings -p 6*7`),
		prints: "42", says: noV8Profile + "no agent is loaded under --",
	},
	{
		name: "node with --permission in its options", command: withPermission(`NODE_OPTIONS="--no-warnings $1" node -p 6*7`),
		prints: "42", says: noV8Profile,
	},
	{
		name: "node with a child under --permission", prints: "42",
		command: withPermission(`node -e 'child_process.execSync("node -p 6*7 --no-warnings " + process.argv[1], {stdio: "inherit"})' -- "$1"`),
	},
	{
		name: "node with options in --env-file", prints: "named", says: noV8Profile + "the agent would displace",
		command: shell(`echo NODE_OPTIONS=--title=named >env; node --env-file env -p process.title`),
	},
	{
		name: "node with another --env-file", prints: "options", check: profiled("v8", 1),
		command: joined(shell(`echo A=b >env; "$@"`), words("node", "--env-file=env", "-e", keepObjects)),
	},
	{
		name: "node that builds a snapshot", prints: "42",
		command: shell(`echo 'globalThis.answer = 42' >a.js; node --no-warnings --build-snapshot a.js &&
			echo 'console.log(answer)' >b.js && node --snapshot-blob snapshot.blob b.js`),
	},
	{
		name: "node that traces synchronous calls", says: noV8Profile,
		command: joined(shell(`echo "setTimeout(() => {}, 1500)" >a.js; "$@"`), words("node", "--trace-sync-io", "a.js")),
	},
	{
		name: "node with debug output", env: []string{"NODE_DEBUG=net"}, command: words("node", "-p", "6*7"),
		prints: "42", says: "unset NODE_DEBUG",
	},
	{
		name: "node that uses all its descriptors", prints: "EMFILE", says: "raise `ulimit -n`",
		command: underLimit("-n 64", words("node", "-e", `let n = 0; try { for (;; n++) fs.openSync(".") } catch (e) { fs.writeSync(1, n + e.code) }`)),
	},
	{
		name: "node that measures coverage", prints: "a.test.js", says: noV8Profile,
		command: shell(`echo 'require("node:test")("a")' >a.test.js; node --test --experimental-test-coverage a.test.js | grep '|'`),
	},
	{
		name: "node under a coverage tool", prints: "0", code: 1, says: "count in its code coverage",
		command: shell(`rm -rf out; NODE_V8_COVERAGE=out node -e 0; cat out/* | grep -c memcensus`),
	},
	{name: "node with all the listeners that it may have", command: words("node", "-e", `for (let i = 0; i < 10; i++) process.on("exit", () => {})`)},
	{
		name: "node from npm", prints: "options", check: profiled("v8", 1),
		command: joined(shell(`echo '{"scripts": {"start": "node script.cjs"}}' >package.json; npm start --no-update-notifier`), nodeScript(keepObjects)),
	},
	{
		name: "node from a static launcher", prints: "options", check: profiled("v8", 1),
		command: joined(compiled("unsetter.c", []string{"-static"}, "NOTHING"), words("node", "-e", keepObjects)),
	},
	{name: "node that lists its modules", command: words("node", "-p", "Object.keys(require.cache)"), prints: "[]"},
	{name: "node with frozen built-ins", command: words("node", "--no-warnings", "--frozen-intrinsics", "-p", "6*7"), prints: "42"},
	{name: "node that kills itself", command: words("node", "-e", `process.kill(process.pid, "SIGTERM"); for (;;);`), code: -1},
	{name: "node where the agent is hidden", command: hidden(words("node", "-p", "6*7")), prints: "42", says: saysHidden},
	{
		name: "node that hides the agent from its child", prints: "42",
		command: joined(words("node", "-e", `child_process.execFileSync(process.argv[1], process.argv.slice(2), {stdio: "inherit"})`),
			hidden(words("node", "-p", "6*7"))),
	},
}

func nodeScript(text string, args ...string) builder {
	return func(t *testing.T, dir string) []string {
		return words("node", append([]string{write(t, dir, "script.cjs", text)}, args...)...)(t, dir)
	}
}

// withPermission gives a script, as $1, this Node's option for the permission model.
func withPermission(script string) builder {
	return func(t *testing.T, dir string) []string {
		option := "--permission"
		if harness.Try(t, exec.Command(testenv.Program(t, "node"), option, "-e", "0")).Code() != 0 {
			option = "--experimental-permission"
		}
		return []string{write(t, dir, "wrapper", "#!/bin/sh\nset -- "+option+"\n"+script+"\n")}
	}
}

// profiled checks how many processes ended with over 8 MiB in a heap's profile.
func profiled(heap string, processes int) func(*testing.T, string) {
	return func(t *testing.T, recording string) {
		t.Helper()
		live, large := map[int64]int64{}, 0
		for _, row := range harness.Table(t, recording, "stacks", "--heap-name", heap, "--at", "last") {
			live[row.Int("pid")] += row.Int("live_bytes")
		}
		for _, bytes := range live {
			if bytes > 8*harness.MiB {
				large++
			}
		}
		if large != processes {
			t.Errorf("the %s heaps by pid are %v, want %d large ones", heap, live, processes)
		}
	}
}

package packages

import (
	"debug/buildinfo"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestTheReleaseWorksOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	const version, archive, deb = "1.2.0-rc.1", "memcensus_1.2.0-rc.1_linux_" + runtime.GOARCH, "memcensus_1.2.0~rc.1_" + runtime.GOARCH + ".deb"
	dpkg, dist, root := testenv.Program(t, "dpkg-deb"), t.TempDir(), t.TempDir()
	build(t, testenv.Repo(), nil, testenv.Program(t, "make"), "dist", "TARGETS=linux/"+runtime.GOARCH, "VERSION="+version, "DIST="+dist)
	if checked := build(t, dist, []string{"LC_ALL=C"}, "sha256sum", "--check", "SHA256SUMS"); strings.Count(checked, ": OK") != 2 {
		t.Errorf("the checksums cover:\n%s", checked)
	}
	build(t, dist, nil, dpkg, "--extract", deb, root)
	binary := filepath.Join(root, "usr/bin/memcensus")

	t.Run("runs", func(t *testing.T) { checkInstalled(t, binary, version) })
	t.Run("static", func(t *testing.T) { checkStatic(t, binary) })
	t.Run("licences", func(t *testing.T) { checkLicences(t, binary, readFile(t, root, "usr/share/doc/memcensus/copyright")) })
	t.Run("man pages", func(t *testing.T) { checkManPages(t, root, "memcensus") })
	t.Run("completions", func(t *testing.T) { checkCompletions(t, root) })
	t.Run("service", func(t *testing.T) {
		unit := readFile(t, root, "usr/lib/systemd/system/memcensus.service")
		harness.Says(t, unit, "ExecStart=/usr/bin/memcensus serve --config /etc/memcensus/serve.toml")
		if setting := impliesSeccomp.FindString(unit); setting != "" {
			t.Errorf("with %s it could read no target's seccomp filter", setting)
		}
		harness.Run(t, exec.Command(binary, "serve", "--check", "--config", filepath.Join(root, "etc/memcensus/serve.toml")))
	})
	t.Run("archive", func(t *testing.T) {
		build(t, dist, nil, "tar", "-xf", archive+".tar.gz")
		if readFile(t, dist, archive, "memcensus") != readFile(t, binary) {
			t.Error("the archive and the package hold different binaries")
		}
		harness.Says(t, readFile(t, dist, archive, "man/memcensus-run.1"), version)
	})
}

// impliesSeccomp matches the settings for which systemd installs a filter (context_has_seccomp in its source).
var impliesSeccomp = regexp.MustCompile(`(?m)^(SystemCall|Restrict(AddressFamilies|Namespaces|Realtime|SUIDSGID)|` +
	`Protect(Kernel|Clock|Hostname)|PrivateDevices|MemoryDenyWriteExecute|LockPersonality|DynamicUser)\w*`)

func checkStatic(t *testing.T, binary string) {
	file, err := elf.Open(binary)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary needs a dynamic loader")
	}
}

func checkLicences(t *testing.T, binary, copyright string) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil || len(info.Deps) == 0 {
		t.Fatalf("the binary names no modules: %v", err)
	}
	wanted := []string{"Copyright (c) 2026 The memcensus authors", "The Go Authors", "Preact: ", "uPlot: "}
	for _, module := range info.Deps {
		wanted = append(wanted, module.Path+" "+module.Version)
	}
	for _, text := range wanted {
		if !strings.Contains(copyright, text) {
			t.Errorf("the licences lack %q", text)
		}
	}
}

var flagInHelp = regexp.MustCompile(`(?m)^  (?:-\w,|   ) (--[\w-]+)`)

// checkManPages holds the page of a command, and those below it, to the binary's own help.
func checkManPages(t *testing.T, root string, command ...string) {
	binary, name := filepath.Join(root, "usr/bin/memcensus"), strings.Join(command, "-")
	man := exec.Command(testenv.Program(t, "man"), "--warnings", "--manpath", filepath.Join(root, "usr/share/man"), name)
	man.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8", "MANWIDTH=100"}
	page := harness.Run(t, man)
	if page.Stderr != "" {
		t.Errorf("man %s warns: %s", name, page.Stderr)
	}
	flags := flagInHelp.FindAllStringSubmatch(harness.Run(t, exec.Command(binary, slices.Concat(command[1:], []string{"--help"})...)).Stdout, -1)
	if len(flags) == 0 {
		t.Errorf("the help of %s has no flags", name)
	}
	_, options, _ := strings.Cut(page.Stdout, "\nOPTIONS\n")
	for _, flag := range flags {
		if !slices.Contains(strings.Fields(options), flag[1]) {
			t.Errorf("man %s lacks %s", name, flag[1])
		}
	}
	// What is completed with a description is a command.
	for line := range strings.Lines(harness.Run(t, exec.Command(binary, slices.Concat([]string{"__complete"}, command[1:], []string{""})...)).Stdout) {
		if sub, _, described := strings.Cut(line, "\t"); described && sub[0] != '-' && sub != "help" && sub != "completion" {
			checkManPages(t, root, append(slices.Clone(command), sub)...)
		}
	}
}

func checkCompletions(t *testing.T, root string) {
	harness.Says(t, readFile(t, root, "usr/share/zsh/vendor-completions/_memcensus"), "#compdef memcensus")
	harness.Says(t, readFile(t, root, "usr/share/fish/vendor_completions.d/memcensus.fish"), "complete -c memcensus")

	const library = "/usr/share/bash-completion/bash_completion"
	if _, err := os.Stat(library); err != nil {
		testenv.Unavailable(t, "needs the package bash-completion")
	}
	// This is what bash does at a Tab.
	const pressTab = `source "$1"; source "$2"
		COMP_LINE=$3 COMP_POINT=${#3}; read -ra COMP_WORDS <<<"$3"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		[[ $(complete -p memcensus) =~ -F\ ([^ ]+) ]] && "${BASH_REMATCH[1]}"; echo "${COMPREPLY[*]}"`
	for typed, want := range map[string]string{
		"memcensus sn":                   "snap",
		"memcensus ctl hea":              "heap-dump",
		"memcensus run -- sha256s":       "sha256sum",
		"memcensus run --heap-int":       "--heap-interval",
		"memcensus report f --table led": "ledger",
	} {
		got := build(t, root, []string{"PATH=" + filepath.Join(root, "usr/bin") + ":" + os.Getenv("PATH")},
			"bash", "-c", pressTab, "bash", library, "usr/share/bash-completion/completions/memcensus", typed)
		if got != want {
			t.Errorf("%q is completed with %q, want %q", typed, got, want)
		}
	}
}

//go:build linux

package symbol

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// split moves a program's symbols into a new debug file, and returns that.
func split(t testing.TB, program string, link bool) string {
	t.Helper()
	debug := filepath.Join(t.TempDir(), "program.debug")
	run(t, "objcopy", "--only-keep-debug", "--compress-debug-sections=zlib", program, debug)
	run(t, "strip", program)
	if link {
		run(t, "objcopy", "--add-gnu-debuglink="+debug, program)
	}
	return debug
}

func buildIDPath(dir, id string) string {
	return filepath.Join(dir, ".build-id", id[:2], id[2:]+".debug")
}

func hasSection(t *testing.T, path, name string) bool {
	file, err := elf.Open(path)
	must(t, err)
	defer file.Close()
	return file.Section(name) != nil
}

func TestCompressedSections(t *testing.T) {
	t.Parallel()
	// Its sections are longer than one page of the inflater.
	program := compile(t, "g++", "shop.cc", "-O2", "-g")
	want := answersOf(t, program)
	for _, method := range []string{"zlib", "zlib-gnu", "zstd"} {
		t.Run(method, func(t *testing.T) {
			packed := filepath.Join(t.TempDir(), "packed")
			run(t, "objcopy", "--compress-debug-sections="+method, program, packed)
			if len(readFile(t, packed)) >= len(readFile(t, program)) {
				t.Fatal("objcopy compressed nothing")
			}
			want.check(t, newResolver(t).Open(Location{Path: packed}))
		})
	}
}

func TestDebugFilesAreFoundByBuildID(t *testing.T) {
	program := compileProgram(t)
	want, id := answersOf(t, program), buildIDOf(t, program)
	debug := split(t, program, false)
	want.checkNone(t, newResolver(t).Open(Location{Path: program}))

	for _, name := range []string{buildIDPath("", id), "any/name"} {
		dir := t.TempDir()
		copyFile(t, program, filepath.Join(dir, "a-stripped-copy"))
		copyFile(t, debug, filepath.Join(dir, name))
		want.check(t, newResolver(t, "/absent", dir).Open(Location{Path: program}))
		want.check(t, newResolver(t, dir).Open(Location{Path: "/absent/program", BuildID: id}))
	}
	want.check(t, newResolver(t, debug).Open(Location{Path: program}))
}

func TestDebugLinksAreFollowedAndChecked(t *testing.T) {
	for _, flag := range []string{"-Wl,--build-id", "-Wl,--build-id=none"} {
		program := compileProgram(t, flag)
		want := answersOf(t, program)
		debug := split(t, program, true)
		other := split(t, compileProgram(t, flag, "-DVARIANT=7"), false)
		home, debugDir := filepath.Dir(program), t.TempDir()
		for _, dir := range []string{home, filepath.Join(home, ".debug"), debugDir, filepath.Join(debugDir, home)} {
			target := filepath.Join(dir, "program.debug")
			copyFile(t, debug, target)
			want.check(t, newResolver(t, debugDir).Open(Location{Path: program}))
			// The wrong file stays, so the later rounds must look past it.
			copyFile(t, other, target)
			want.checkNone(t, newResolver(t, debugDir).Open(Location{Path: program}))
		}
	}
}

func TestDebugFileOfAnotherBuildIsNotUsed(t *testing.T) {
	program, dir := compileProgram(t), t.TempDir()
	want := answersOf(t, program)
	split(t, program, false)
	copyFile(t, compileProgram(t, "-DVARIANT=7"), buildIDPath(dir, buildIDOf(t, program)))
	want.checkNone(t, newResolver(t, dir).Open(Location{Path: program}))
}

func TestSupplementOfDwz(t *testing.T) {
	t.Parallel()
	program := compile(t, "g++", "shop.cc", "-O2", "-g", "-Wl,--build-id")
	want := answersOf(t, program)
	copyFile(t, program, program+"2")
	common := filepath.Join(filepath.Dir(program), "common")
	run(t, "dwz", "--multifile", common, "--relative", program, program+"2")
	if !hasSection(t, program, ".gnu_debugaltlink") {
		t.Fatal("dwz moved nothing")
	}
	want.check(t, newResolver(t).Open(Location{Path: program}))

	dir := t.TempDir()
	must(t, os.Rename(common, filepath.Join(dir, "moved")))
	want.check(t, newResolver(t, dir).Open(Location{Path: program}))
}

func TestMiniDebugInfo(t *testing.T) {
	for _, options := range [][]string{{"-6"}, {"--block-size=500", "--check=crc32"}} {
		program := compileProgram(t, "-g0")
		hidden, _ := symbolOf(t, program, "hidden")
		mini := split(t, program, false)
		run(t, "xz", append(options, mini)...)
		run(t, "objcopy", "--add-section", ".gnu_debugdata="+mini+".xz", program)
		if got := newResolver(t).Open(Location{Path: program}).Frame(hidden).Names(); !slices.Equal(got, []string{"hidden"}) {
			t.Errorf("with xz %s, hidden is %q", options, got)
		}
	}
}

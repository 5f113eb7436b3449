package packages

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
)

// A module that is fetched lacks the ignored files and the nested modules, so this
// fails if the binary needs one of them.
func TestGoInstallFromAGitURLNeedsOnlyGo(t *testing.T) {
	t.Parallel()
	const module, version = "github.com/memcensus/memcensus", "v0.0.1"
	git, dir := testenv.Program(t, "git"), t.TempDir()
	remote, config := filepath.Join(dir, "memcensus.git"), filepath.Join(dir, "gitconfig")
	settings := "[user]\nname = test\nemail = test@example.invalid\n[url \"file://" + remote + "\"]\ninsteadOf = https://" + module + "\n"
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	env := []string{"GIT_CONFIG_GLOBAL=" + config, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}

	build(t, dir, env, git, "init", "--bare", remote)
	for _, step := range [][]string{{"add", "--all"}, {"commit", "--message", "The working tree"}, {"tag", version}} {
		build(t, testenv.Repo(), env, git, append([]string{"--git-dir", remote, "--work-tree", "."}, step...)...)
	}

	goEnv := func(name string) string { return build(t, testenv.Repo(), nil, "go", "env", name) }
	goCommand := filepath.Join(goEnv("GOROOT"), "bin", "go")
	build(t, dir, append(env,
		pathOf(t, goCommand, git), "CGO_ENABLED=", "CC=", "GOBIN="+dir, "GOPRIVATE="+module, "GONOPROXY="+module, "GOSUMDB=off",
		// The user's module cache must not learn of this version, but it can supply the libraries.
		"GOMODCACHE="+filepath.Join(dir, "modules"), "GOPROXY=file://"+goEnv("GOMODCACHE")+"/cache/download,"+goEnv("GOPROXY"),
		// With -trimpath, what was compiled in another module cache is used again.
		"GOFLAGS=-modcacherw -trimpath",
	), goCommand, "install", module+"/cmd/memcensus@latest")

	checkInstalled(t, filepath.Join(dir, "memcensus"), version)
}

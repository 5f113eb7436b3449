package untrusted

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/testenv"
)

var stranger = User{UID: 54321, GID: 54322, Groups: []int{54323}}

// folders returns one that only root may change, and one of the stranger's.
func folders(t *testing.T) (roots, theirs string) {
	testenv.Root(t)
	t.Setenv("SUDO_UID", "")
	roots, theirs = t.TempDir(), t.TempDir()
	must(t, errors.Join(os.Chmod(filepath.Dir(roots), 0o755), os.Chmod(roots, 0o755), os.Chown(theirs, stranger.UID, stranger.GID)))
	return roots, theirs
}

func TestAProcessHasItsUser(t *testing.T) {
	testenv.Root(t)
	sleeper := exec.Command(testenv.Program(t, "sleep"), "60")
	sleeper.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54322, Groups: []uint32{54323}}}
	must(t, sleeper.Start())
	defer func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() }()
	if user, err := UserOf(sleeper.Process.Pid); err != nil || !reflect.DeepEqual(user, stranger) {
		t.Errorf("%+v, %v", user, err)
	}
}

func TestAUserLendsNoMoreThanItHas(t *testing.T) {
	roots, _ := folders(t)
	secret := write(t, roots+"/secret", "root's")
	_, listenErr := stranger.Listen(roots + "/socket")
	for what, err := range map[string]error{
		"read":   stranger.Do(func() error { _, err := Open("", secret); return err }),
		"create": stranger.Create(roots+"/new", nil),
		"listen": listenErr,
	} {
		if !errors.Is(err, os.ErrPermission) {
			t.Errorf("%s: %v", what, err)
		}
	}
	stranger.Remove(secret)
	if contentOf(t, secret) != "root's" {
		t.Error("root's file was changed")
	}
}

func TestCreateReplacesWhatWasPlanted(t *testing.T) {
	roots, theirs := folders(t)
	secret := write(t, roots+"/secret", "root's")
	must(t, errors.Join(os.Symlink(secret, theirs+"/link"), os.Link(secret, theirs+"/hard"), unix.Mkfifo(theirs+"/fifo", 0o666)))
	for _, name := range []string{"link", "hard", "fifo"} {
		path := filepath.Join(theirs, name)
		must(t, stranger.Create(path, []byte("agent")))
		var status unix.Stat_t
		must(t, unix.Lstat(path, &status))
		if status.Mode != unix.S_IFREG|0o400 || int(status.Uid) != stranger.UID || contentOf(t, path) != "agent" || contentOf(t, secret) != "root's" {
			t.Errorf("%s: mode %o, owner %d", name, status.Mode, status.Uid)
		}
	}
}

func TestRootWritesThroughItsOwnLinksOnly(t *testing.T) {
	roots, theirs := folders(t)
	secret := write(t, roots+"/secret", "root's")
	must(t, stranger.Do(func() error {
		return errors.Join(os.Symlink(secret, theirs+"/link"), os.Symlink(roots+"/new", theirs+"/dangling"), unix.Mkfifo(theirs+"/fifo", 0o666))
	}))
	const flag = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	for _, name := range []string{"link", "dangling", "fifo"} {
		if _, err := OpenOutput(filepath.Join(theirs, name), flag, 0o600); !errors.Is(err, errPlanted) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if contentOf(t, secret) != "root's" {
		t.Error("root's file was changed")
	}
	must(t, os.Symlink(secret, theirs+"/ours"))
	for _, path := range []string{theirs + "/ours", theirs + "/new", write(t, theirs+"/old", "old")} {
		file, err := OpenOutput(path, flag, 0o600)
		must(t, err)
		_, err = file.WriteString("x")
		must(t, errors.Join(err, file.Close()))
		if got := contentOf(t, path); got != "x" {
			t.Errorf("%s holds %q", path, got)
		}
	}
	if OthersControl(roots) || !OthersControl(theirs) {
		t.Error("the folders are not told apart")
	}
}

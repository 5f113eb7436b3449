package untrusted

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func TestLinksStayBelowTheRoot(t *testing.T) {
	dir := t.TempDir()
	root, outside := filepath.Join(dir, "root"), write(t, filepath.Join(dir, "secret"), "outside")
	write(t, root+"/secret", "inside")
	write(t, root+"/usr/lib/file", "library")
	for name, target := range map[string]string{
		"absolute": "/secret", "up": "../secret", "usr/lib/far": "../../../../secret", "lib": "usr/lib",
		"host": outside, "loop": "loop", "usr/top": "/",
	} {
		must(t, os.Symlink(target, filepath.Join(root, name)))
	}
	top, err := Find("", root)
	must(t, err)
	defer top.Close()
	for way, find := range map[string]func(string) (*Pin, error){"kernel": top.Below, "walk": top.walk} {
		for path, want := range map[string]string{
			"/absolute": "inside", "/up": "inside", "/../secret": "inside", "/lib/far": "inside", "/usr/top/../secret": "inside",
			"/lib/file": "library", "lib/../lib/./file": "library",
			"/host": unix.ENOENT.Error(), "/loop": unix.ELOOP.Error(), "/secret/below": unix.ENOTDIR.Error(),
		} {
			var got string
			if pin, err := find(path); err != nil {
				got = err.Error()
			} else {
				got = contentOf(t, pin.Path())
				pin.Close()
			}
			if got != want {
				t.Errorf("%s: %s gave %q, want %q", way, path, got, want)
			}
		}
	}
}

func TestOnlyPlainFilesAreOpened(t *testing.T) {
	dir := t.TempDir()
	must(t, unix.Mkfifo(dir+"/fifo", 0o600))
	must(t, os.Symlink("fifo", dir+"/link"))
	for _, path := range []string{dir, dir + "/fifo", dir + "/link", os.DevNull, "/proc/self/status"} {
		if _, err := Open("", path); !errors.Is(err, ErrNotPlain) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestAPinOutlastsASwap(t *testing.T) {
	path := write(t, t.TempDir()+"/file", "checked")
	pin, err := Name(path)
	must(t, err)
	defer pin.Close()
	must(t, os.Rename(write(t, path+".new", "swapped"), path))
	file, err := pin.Open()
	must(t, err)
	defer file.Close()
	if content, _ := io.ReadAll(file); string(content) != "checked" {
		t.Errorf("read %q", content)
	}
	if _, err := OpenInode("", path, pin.Status.Ino); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("another file passed for the mapped one: %v", err)
	}
}

func TestHolesAreNotCopied(t *testing.T) {
	const size = 1 << 30
	dir := t.TempDir()
	from, err := os.Create(dir + "/from")
	must(t, err)
	defer from.Close()
	to, err := os.Create(dir + "/to")
	must(t, err)
	defer to.Close()
	texts := map[int64]string{0: "head", size / 2: "half"}
	for offset, text := range texts {
		_, err = from.WriteAt([]byte(text), offset)
		must(t, err)
	}
	must(t, from.Truncate(size))
	must(t, Copy(to, from))

	var original, copied unix.Stat_t
	must(t, errors.Join(unix.Stat(from.Name(), &original), unix.Stat(to.Name(), &copied)))
	if copied.Size != size || copied.Blocks > 2*original.Blocks {
		t.Errorf("the copy has %d bytes in %d blocks; the original takes %d blocks", copied.Size, copied.Blocks, original.Blocks)
	}
	for offset, text := range texts {
		got := make([]byte, len(text))
		if _, err := to.ReadAt(got, offset); err != nil || string(got) != text {
			t.Errorf("at %d: %q, %v", offset, got, err)
		}
	}
}

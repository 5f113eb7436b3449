package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestUnsafeFolderIsRefused(t *testing.T) {
	open, link := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	if err := errors.Join(os.Mkdir(open, 0o755), os.Chmod(open, 0o777), os.Symlink(t.TempDir(), link)); err != nil {
		t.Fatal(err)
	}
	for _, directory := range []string{open, link} {
		if err := prepareDirectory(directory); err == nil || !strings.Contains(err.Error(), "another user") && len(directory) <= maxDirectoryBytes {
			t.Errorf("%s was accepted", directory)
		}
	}
}

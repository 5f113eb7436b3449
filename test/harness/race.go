package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// detectsRaces is true if memcensus is to be built with the race detector, which needs a C compiler.
// The recorder is then several times as large and as slow, so only some tests can pass.
var detectsRaces = os.Getenv("MEMCENSUS_TEST_RACE") == "1"

func raceDir() string { return filepath.Join(buildDir, "races") }

// logRaces has each memcensus write its races to a file as they happen. Its exit status would
// not do, since `run` passes on that of its command, and tests kill many recorders.
func logRaces() error {
	if !detectsRaces {
		return nil
	}
	options := "atexit_sleep_ms=0 log_path=" + filepath.Join(raceDir(), "pid")
	// Some tests drop root.
	return errors.Join(os.Mkdir(raceDir(), 0o700), os.Chmod(raceDir(), 0o777), os.Setenv("GORACE", options))
}

// loggedRaces returns the detector's reports as an error.
func loggedRaces() error {
	logs, err := filepath.Glob(filepath.Join(raceDir(), "*"))
	for _, log := range logs {
		text, readErr := os.ReadFile(log)
		err = errors.Join(err, fmt.Errorf("the race detector reported, in %s:\n%s", filepath.Base(log), text), readErr)
	}
	return err
}

package census

import (
	"os"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
)

// Growing reads a recording back while it is written, so a reader sees just what the
// file will hold.
type Growing struct {
	// Title is what the recording is called.
	Title string
	// Open returns the file as it is now, since it may be renamed or replaced.
	Open func() (*os.File, error)

	mutex    sync.Mutex
	last     *model.Recording
	read     os.FileInfo
	nextRead time.Time
}

// Name returns Title.
func (g *Growing) Name() string { return g.Title }

// Recording returns the same pointer for as long as nothing was added.
func (g *Growing) Recording() (*model.Recording, error) {
	// An unfinished file has no index, so reading costs more as it grows. The next read
	// waits for backoffFactor times as long as this one takes.
	const backoffFactor = 30
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.last != nil && time.Now().Before(g.nextRead) {
		return g.last, nil
	}
	file, err := g.Open()
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil || g.last != nil && os.SameFile(info, g.read) && info.Size() == g.read.Size() {
		_ = file.Close()
		return g.last, err
	}
	// The file is closed by the collector, once nobody can load a dump from it.
	began := time.Now()
	recording, err := Read(file, info.Size())
	if err != nil {
		return nil, err
	}
	recording = recording.Rewritten(secret.Masker{}) // an earlier release may have written it
	recording.Warnings = nil                         // they say that it is unfinished
	g.last, g.read, g.nextRead = recording, info, time.Now().Add(backoffFactor*time.Since(began))
	return recording, nil
}

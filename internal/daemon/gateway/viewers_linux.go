package gateway

import (
	"encoding/base64"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/daemon/programs"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/present/web"
	"github.com/memcensus/memcensus/internal/present/web/viewmodel"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/store/archive"
)

// An open viewer holds its recording's index, and perhaps a heap, so few are kept and not for long.
const (
	maxViewers        = 4
	viewerIdleTimeout = 2 * time.Minute
)

// viewerPath returns the address of a recording's viewer. The program is in base64, since it may be called
// ".." or "a/b".
func viewerPath(entry *archive.Entry) string {
	return "view/" + base64.RawURLEncoding.EncodeToString([]byte(entry.Program)) + "/" + entry.ID() + "/"
}

// viewers serves a viewer for each recording of the archive.
type viewers struct {
	recorder *recorder.Recorder
	watcher  *programs.Watcher
	openHeap func(string) (*heapgraph.Heap, func(), error)

	mutex sync.Mutex
	open  []*viewer // the least recently used first
}

// viewer is the handler of one recording, which is mounted at prefix.
type viewer struct {
	*web.Handler
	prefix string
	expiry *time.Timer
}

func (v *viewers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	program, _ := base64.RawURLEncoding.DecodeString(r.PathValue("program"))
	file, entry, err := v.watcher.Archive().OpenFile(string(program), r.PathValue("recording"))
	if err != nil {
		http.Error(w, archive.ErrNotFound.Error(), http.StatusNotFound)
		return
	}
	_ = file.Close()
	prefix := "/" + viewerPath(&entry)
	http.StripPrefix(prefix[:len(prefix)-1], v.find(prefix, entry)).ServeHTTP(w, r)
}

// find returns the viewer of a recording, and opens it if need be.
func (v *viewers) find(prefix string, entry archive.Entry) http.Handler {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	var found *viewer
	if i := slices.IndexFunc(v.open, func(open *viewer) bool { return open.prefix == prefix }); i >= 0 {
		found = v.open[i]
		v.open = slices.Delete(v.open, i, i+1)
		found.expiry.Reset(viewerIdleTimeout)
	} else {
		found = &viewer{Handler: v.newHandler(entry), prefix: prefix}
		found.expiry = time.AfterFunc(viewerIdleTimeout, func() {
			v.mutex.Lock()
			defer v.mutex.Unlock()
			v.drop(found)
		})
	}
	v.open = append(v.open, found)
	if len(v.open) > maxViewers {
		v.drop(v.open[0])
	}
	return found
}

func (v *viewers) drop(old *viewer) {
	old.expiry.Stop()
	old.Close()
	v.open = slices.DeleteFunc(v.open, func(open *viewer) bool { return open == old })
}

func (v *viewers) newHandler(entry archive.Entry) *web.Handler {
	subject := viewmodel.Subject{Live: entry.Growing, OpenHeap: v.openHeap, Source: &census.Growing{
		Title: v.watcher.Archive().Path(&entry),
		Open: func() (*os.File, error) {
			file, _, err := v.watcher.Archive().OpenFile(entry.Program, entry.ID())
			return file, err
		},
	}}
	if !entry.Growing {
		return web.NewHandler(subject, nil)
	}
	return web.NewHandler(subject, web.RecorderControls{
		Recorder: v.recorder, HeapDumpDir: v.watcher.Archive().MakeHeapDumpDir,
		Program: func() (pids []int, footprint int64) {
			for _, program := range v.watcher.Status().Programs {
				if program.Name == entry.Program {
					return program.PIDs, program.Footprint.OrZero()
				}
			}
			return nil, 0
		},
	})
}

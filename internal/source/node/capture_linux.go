package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/devtools"
)

// Manages implements source.Capturer.
func (s *Source) Manages(proc model.Proc) bool { return s.executables.isNode(proc.PID) }

// HeapDumpExtension implements source.Capturer.
func (*Source) HeapDumpExtension() string { return ".heapsnapshot" }

// CollectGarbage implements source.Capturer, for the main thread. Asking for objects
// begins with a full collection, and does not wait for the event loop.
func (*Source) CollectGarbage(ctx context.Context, proc model.Proc) error {
	return withInspector(ctx, proc, func(conn *devtools.Conn) error {
		var made struct{ Result struct{ ObjectID string } }
		if err := conn.Call(ctx, "Runtime.evaluate", devtools.Params{"expression": "({})"}, &made); err != nil {
			return err
		}
		return conn.Call(ctx, "Runtime.queryObjects", devtools.Params{"prototypeObjectId": made.Result.ObjectID}, nil)
	})
}

// DumpHeap implements source.Capturer, for the main thread.
func (*Source) DumpHeap(ctx context.Context, proc model.Proc, path string) error {
	return writeSnapshot(path, func(file io.StringWriter) error {
		return withInspector(ctx, proc, func(conn *devtools.Conn) error { return pullSnapshot(ctx, conn, file) })
	})
}

const startPatience = 10 * time.Second

// pullSnapshot reads Node's own stream, because in newer versions the inspector's
// takeHeapSnapshot waits for the event loop.
func pullSnapshot(ctx context.Context, conn *devtools.Conn, file io.StringWriter) error {
	var stream struct {
		Result           struct{ ObjectID string }
		ExceptionDetails *struct{}
	}
	opening := devtools.Params{"expression": `require("v8").getHeapSnapshot()`, "includeCommandLineAPI": true, "silent": true}
	// A Node that is starting has no require yet.
	for deadline := time.Now().Add(startPatience); ; time.Sleep(startPatience / 200) {
		stream.ExceptionDetails = nil
		if err := conn.Call(ctx, "Runtime.evaluate", opening, &stream); err != nil {
			return err
		} else if stream.ExceptionDetails == nil {
			break
		} else if time.Now().After(deadline) {
			return errors.New("it cannot load its v8 module; try again once it has started")
		}
	}
	reading := devtools.Params{
		"objectId": stream.Result.ObjectID, "silent": true,
		"functionDeclaration": `function () { return String(this.read(1 << 20) || this.read(1 << 20) || "") }`,
	}
	for {
		var piece struct{ Result struct{ Value string } }
		if err := conn.Call(ctx, "Runtime.callFunctionOn", reading, &piece); err != nil || piece.Result.Value == "" {
			return err
		}
		_, _ = file.WriteString(piece.Result.Value) // the file keeps its error
	}
}

// snapshotFile keeps its first error, and takes no more pieces once it is closed.
type snapshotFile struct {
	mutex sync.Mutex
	file  *os.File
	tail  []byte
	err   error
}

func (f *snapshotFile) WriteString(piece string) (n int, err error) {
	const tailBytes = 8
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.err == nil {
		n, f.err = f.file.WriteString(piece)
		f.tail = append(f.tail[max(0, len(f.tail)-tailBytes):], piece[max(0, len(piece)-tailBytes):]...)
	}
	return n, f.err
}

func (f *snapshotFile) close() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	err := errors.Join(f.err, f.file.Close())
	if f.err = os.ErrClosed; err != nil {
		return fmt.Errorf("%w; free some space, or give -o another path", err)
	}
	if !bytes.HasSuffix(bytes.TrimSpace(f.tail), []byte("]}")) {
		return errors.New("V8 stopped before the snapshot's end")
	}
	return nil
}

// writeSnapshot leaves a file only if take has given it a whole snapshot.
func writeSnapshot(path string, take func(io.StringWriter) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	snapshot := &snapshotFile{file: file}
	err = take(snapshot)
	if closeErr := snapshot.close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

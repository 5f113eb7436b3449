package jvm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
	"github.com/memcensus/memcensus/internal/target/helper"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// dumpEnd is the record that closes a heap dump: its tag, a time and a length of 0.
const dumpEnd = "\x2c\x00\x00\x00\x00\x00\x00\x00\x00"

var _ interface {
	source.Capturer
	source.Estimator
} = (*vm)(nil)

// ManagedHeap implements source.Capturer.
func (v *vm) ManagedHeap() (source.ManagedHeap, bool) {
	return source.ManagedHeap{Extension: extension}, hotspot.RunsJVM(v.target)
}

const extension = ".hprof"

// CollectGarbage implements source.Capturer.
func (v *vm) CollectGarbage(ctx context.Context, _ source.CaptureOptions) error {
	client, err := hotspot.Open(v.target)
	if err != nil {
		return err
	}
	defer client.Close()
	output, err := client.Run(ctx, "jcmd", "GC.run")
	if err == nil && strings.TrimSpace(output) != "" {
		return hotspot.Refusal(output)
	}
	return err
}

// DumpHeap implements source.Capturer. The JVM writes the file itself, so one that
// cannot write at path writes in its own /tmp, from where the file is moved.
func (v *vm) DumpHeap(ctx context.Context, path string, _ source.CaptureOptions) (err error) {
	client, err := hotspot.Open(v.target)
	if err != nil {
		return err
	}
	defer client.Close()
	defer func() {
		if err != nil {
			_ = os.Remove(path)
		}
	}()
	ours, theirs := path, path
	if !writesAt(client, path) {
		ours, theirs = client.InTmp(".memcensus-" + rand.Text() + extension)
		defer helper.RemoveAfterDeath(ours)()
		defer client.Remove(ours)
	}
	output, err := client.Run(ctx, "dumpheap", theirs, "-live")
	if err != nil {
		return err
	}
	if !strings.Contains(output, "Heap dump file created") {
		return hotspot.Refusal(output)
	}
	dump, err := openDump(ours, client.UID)
	if err != nil {
		return err
	}
	defer dump.Close()
	if ours == path {
		return nil
	}
	copied, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(untrusted.Copy(copied, dump), copied.Close())
}

// writesAt reports whether the JVM can be given a path of ours to write at.
func writesAt(client *hotspot.Client, path string) bool {
	const longerName = 64 // a partial file has a name of its own
	return client.UID == os.Geteuid() && client.Sees(filepath.Dir(path)) &&
		len(filepath.Dir(path))+longerName <= hotspot.MaxArgumentBytes && !strings.Contains(filepath.Dir(path), "%")
}

// openDump opens a heap dump if it is complete and the JVM's user owns it. That user could have
// put a link to any file in its place.
func openDump(path string, owner int) (*os.File, error) {
	pin, err := untrusted.Name(path)
	var file *os.File
	if err == nil {
		defer pin.Close()
		file, err = pin.Open()
	}
	if err != nil {
		return nil, fmt.Errorf("the file that the JVM wrote cannot be opened: %w", err)
	}
	end := make([]byte, len(dumpEnd))
	if int(pin.Status.Uid) == owner {
		_, _ = file.ReadAt(end, pin.Status.Size-int64(len(end)))
	}
	if string(end) != dumpEnd {
		_ = file.Close()
		return nil, errors.New("the file that the JVM wrote is not complete; check that its disk has room")
	}
	return file, nil
}

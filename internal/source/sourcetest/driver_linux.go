package sourcetest

import (
	"context"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target/live"
)

// Driver owns the instances of one source, as the recorder does.
type Driver struct {
	Source source.Source

	mutex     sync.Mutex
	instances map[identity]source.Instance
}

type identity struct {
	id model.ProcessID
	model.Image
}

// Instance returns the source's instance for a process, which it opens at the first call, or nil.
func (d *Driver) Instance(proc model.ProcessInfo) source.Instance {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	key := identity{proc.ID, proc.Image}
	if _, isOpen := d.instances[key]; !isOpen {
		if d.instances == nil {
			d.instances = map[identity]source.Instance{}
		}
		d.instances[key] = nil
		if instance, ok := d.Source.Open(live.New(proc)); ok {
			d.instances[key] = instance
		}
	}
	return d.instances[key]
}

// Collect asks the source about a process.
func (d *Driver) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	if instance := d.Instance(subject.Proc); instance != nil {
		return instance.Collect(ctx, subject, request)
	}
	return source.Result{}
}

// Environ returns env as a source that is a Launcher prepares it.
func (d *Driver) Environ(env []string) []string {
	command := source.Command{Env: env}
	if err := d.Source.(source.Launcher).Prepare(&command); err != nil {
		panic(err)
	}
	return command.Env
}

// Close closes the instances, and then the source.
func (d *Driver) Close() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, instance := range d.instances {
		if instance != nil {
			instance.Close()
		}
	}
	d.instances = nil
	return d.Source.Close()
}

package target

import (
	"os"

	"github.com/memcensus/memcensus/internal/model"
)

// Remote is a Process on another machine. All but Info fails with ErrUnsupported.
type Remote struct{ Identity model.ProcessInfo }

// Info implements Process.
func (r Remote) Info() model.ProcessInfo { return r.Identity }

// Mappings implements Process.
func (Remote) Mappings() ([]model.Mapping, error) { return nil, ErrUnsupported }

// OpenMemory implements Process.
func (Remote) OpenMemory() (Memory, error) { return nil, ErrUnsupported }

// Open implements Process.
func (Remote) Open(string) (*os.File, error) { return nil, ErrUnsupported }

// OpenMapped implements Process.
func (Remote) OpenMapped(*model.Mapping) (*os.File, error) { return nil, ErrUnsupported }

// Executable implements Process.
func (Remote) Executable() (Executable, error) { return Executable{}, ErrUnsupported }

// ExecutableKey implements Process.
func (Remote) ExecutableKey() (FileKey, error) { return FileKey{}, ErrUnsupported }

// OpenExecutable implements Process.
func (Remote) OpenExecutable() (*os.File, error) { return nil, ErrUnsupported }

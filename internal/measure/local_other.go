//go:build !linux

package measure

import (
	"errors"

	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
)

func newLocalRecorder(linux.Selection, recorder.Config) (*recorder.Recorder, error) {
	return nil, errors.New("taking a heap dump needs Linux; take it there, and give its file here")
}

package census

import (
	"errors"
	"syscall"
)

// MaxBacklog bounds the memory that waits for room on the disk.
const MaxBacklog = 32 << 20

// backlog is the end of a recording that a full disk has not yet taken.
type backlog struct {
	data     []byte
	mayWait  bool
	onChange func(full error)
}

// WaitForRoom lets the recording outlast a full disk: each Flush tries again, until End or MaxBacklog.
// onChange gets the error when the disk fills, and nil once all is written. Call it after Begin.
func (w *Writer) WaitForRoom(onChange func(full error)) {
	w.backlog = backlog{mayWait: true, onChange: onChange}
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func (w *Writer) write(data []byte) {
	b := &w.backlog
	w.size += int64(len(data))
	wasFull := len(b.data) > 0
	if wasFull {
		b.data = append(b.data, data...)
		data = b.data
	}
	if w.err != nil || len(data) == 0 {
		return
	}
	n, err := w.storage.Write(data)
	b.data = data[n:]
	switch {
	case err != nil && (!b.mayWait || !isFull(err) || len(b.data) == 0 || len(b.data) > MaxBacklog):
		w.err, b.data = err, nil
	case wasFull != (err != nil):
		b.onChange(err)
	}
	if err == nil {
		b.data = nil
	}
}

//go:build !linux

package memcensus

// Recorders run only on Linux, so here there is no one to listen for.
func (*client) open() error { return nil }

func segmentOf(mapping []byte) (Segment, error) { return Segment{Size: int64(len(mapping))}, nil }

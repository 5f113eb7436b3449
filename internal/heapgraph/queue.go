package heapgraph

// queue is a FIFO queue of objects. It grows in chunks that it reuses, so it
// takes memory for the widest level of a search rather than for the whole heap.
type queue struct {
	chunks [][]NodeID
	spare  [][]NodeID
	next   int // in the first chunk
}

const chunkLen = 1 << 12

func (q *queue) push(n NodeID) {
	if len(q.chunks) == 0 || len(q.chunks[len(q.chunks)-1]) == chunkLen {
		if len(q.spare) == 0 {
			q.spare = append(q.spare, make([]NodeID, 0, chunkLen))
		}
		last := len(q.spare) - 1
		q.chunks, q.spare = append(q.chunks, q.spare[last]), q.spare[:last]
	}
	last := &q.chunks[len(q.chunks)-1]
	*last = append(*last, n)
}

// pop returns None if the queue is empty.
func (q *queue) pop() NodeID {
	if q.next == chunkLen {
		q.chunks, q.spare, q.next = q.chunks[1:], append(q.spare, q.chunks[0][:0]), 0
	}
	if len(q.chunks) == 0 || q.next == len(q.chunks[0]) {
		return None
	}
	q.next++
	return q.chunks[0][q.next-1]
}

package ledger

import (
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// takeOffRequested takes what our requests added off the rows that hold it, so that those
// show the program's own. What no row can give stays in the row Discounted.
func (l *ledger) takeOffRequested(process *model.Process, bytes int64) {
	allocator, _, _ := strings.Cut(process.RequestedPath, "/")
	for _, path := range []string{process.RequestedPath, allocator, allocator + "/live", model.CategoryAnonymous} {
		row := l.rows[path]
		taken := min(bytes, max(0, row.Bytes))
		l.addSwapped(path, -taken, min(0, row.Bytes-taken-row.Swapped))
		l.add(Discounted, taken)
		bytes -= taken
	}
}

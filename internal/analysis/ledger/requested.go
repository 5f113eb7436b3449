package ledger

import "github.com/memcensus/memcensus/internal/model"

// takeOffRequested takes what our requests added off the rows that hold it, so that those
// show the program's own. What no row can give stays in the row Discounted.
func (l *ledger) takeOffRequested(process *model.ProcessSample, bytes int64) {
	// Every runtime takes its work space from malloc, and what stays free there would pass for fragmentation.
	paths := []string{
		model.MallocFree, process.RequestedPath, model.CategoryMalloc, model.MallocLive, model.CategoryAnonymous,
	}
	for _, path := range paths {
		row := *l.rows.get(path)
		taken := min(bytes, max(0, row.Bytes))
		l.addSwapped(path, -taken, min(0, row.Bytes-taken-row.Swapped))
		l.add(Discounted, taken)
		bytes -= taken
	}
}

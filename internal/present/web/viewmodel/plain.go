package viewmodel

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

const maxPlainRows = 20_000

var (
	// wholeFileTables do not depend on the selected dump. The first is the default.
	wholeFileTables = []string{"events", "dumps", "timeline", "lifetimes"}
	// tablesWithTabs are left out of the menu, since other tabs show them.
	tablesWithTabs = []string{"summary", "ledger", "nodes", "maps", "stacks", "findings", "contexts"}
)

func titleOf(name string) string {
	return strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], "_", " ")
}

// plainTable shows a table of the command line as it is.
func (r request) plainTable(sel selection) (*TreeTable, error) {
	choices := []Choice{{"", titleOf(wholeFileTables[0])}}
	for _, name := range table.Names() {
		if name != wholeFileTables[0] && !slices.Contains(tablesWithTabs, name) {
			choices = append(choices, Choice{name, titleOf(name)})
		}
	}
	view := &TreeTable{}
	name := cmp.Or(view.addMenu("table", r.params["table"], choices...), wholeFileTables[0])
	t := table.Build(name, r.query(sel.at))
	naming := []string{"path", "kind", "name", "process", "dump", "time"}
	err := view.fill(t, naming, func(row *Row, cell func(string) any) {
		if dump, known := cell("dump").(int64); known && slices.Contains(wholeFileTables, name) {
			row.Link = linkTo(int(dump))
		}
	})
	return view, err
}

// fill copies a table of the command line. The first column of naming that it has gives the
// names of the rows, and finish completes each row.
func (view *TreeTable) fill(t *table.Table, naming []string, finish func(row *Row, cell func(column string) any)) error {
	place := func(name string) int {
		return slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.Name == name })
	}
	named := 0
	if i := slices.IndexFunc(naming, func(name string) bool { return place(name) >= 0 }); i >= 0 {
		named = place(naming[i])
	}
	view.Heading = titleOf(t.Columns[named].Name)
	for i, c := range t.Columns {
		if i != named {
			view.Columns = append(view.Columns,
				column(c.Name, titleOf(c.Name), kindOf(c.Kind), fmt.Sprintf("The column %s of `--table %s`", c.Name, t.Name)))
		}
	}
	for cells, err := range t.Rows {
		if err != nil {
			return err
		}
		if len(view.Rows) == maxPlainRows {
			view.addNotes(false, fmt.Sprintf("These are the first %s rows; `--table %s` prints all.",
				units.Count(maxPlainRows), t.Name))
			break
		}
		row := &Row{Name: fmt.Sprint(plainCell(cells[named], "–")), Key: strconv.Itoa(len(view.Rows))}
		for i, cell := range cells {
			if i != named {
				row.Cells = append(row.Cells, plainCell(cell, nil))
			}
		}
		finish(row, func(name string) any {
			if i := place(name); i >= 0 {
				return cells[i]
			}
			return nil
		})
		view.Rows = append(view.Rows, row)
	}
	if len(view.Rows) == 0 {
		view.Empty = &EmptyState{Title: "This table is empty here"}
		if hint := prose.WhyEmpty(t); hint != "" {
			view.Empty.Text = titleOf(hint) + "."
		}
	}
	return nil
}

func plainCell(cell, unknown any) any {
	switch value := cell.(type) {
	case nil:
		return unknown
	case uint64:
		return fmt.Sprintf("%#x", value)
	case string, int64, float64, bool:
		return value
	}
	return fmt.Sprint(cell)
}

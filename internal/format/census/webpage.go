package census

import "github.com/memcensus/memcensus/internal/model"

func contextColumns(c *cursor, x *model.Context) {
	texts(c, &x.URL, &x.Scope, &x.Origin, &x.ContainerID, &x.ContainerSrc)
	numbers(c, &x.Parent)
	c.flags(&x.Contained)
}

func (k *codec) pageEntryColumns(c *cursor, e *model.WebPageEntry) {
	numbers(c, &e.Proc)
	c.amounts(&e.Bytes)
	texts(c, &e.Type, &e.Method, &e.Missing)
	children(k, c, kindAttributions, &e.Contexts, func(c *cursor, number *int) { numbers(c, number) })
}

package anonymize

import "github.com/memcensus/memcensus/internal/model"

// webPage hides every address and attribute whole. Equal origins stay equal.
func (s *scrubber) webPage(page model.WebPage) model.WebPage {
	page.Contexts = each(page.Contexts, func(c model.Context) model.Context {
		c.URL, c.Origin = s.hide(c.URL), s.hide(c.Origin)
		c.ContainerID, c.ContainerSrc = s.hide(c.ContainerID), s.hide(c.ContainerSrc)
		return c
	})
	page.Entries = each(page.Entries, func(e model.WebPageEntry) model.WebPageEntry {
		e.Missing = s.message(e.Missing)
		return e
	})
	return page
}

// Package webmemory says what a web page may learn of its own memory, by the rule
// of performance.measureUserAgentSpecificMemory(): no URL, id or src that the page
// could not already know.
package webmemory

import "github.com/memcensus/memcensus/internal/model"

// What stands for frames and workers of other origins.
const (
	HiddenScope = "cross-origin-aggregated"
	HiddenURL   = "cross-origin-url"
)

// Attribution is how a page sees one or more contexts.
type Attribution struct {
	URL       string     `json:"url"`
	Scope     string     `json:"scope"`
	Container *Container `json:"container,omitempty"`
}

// Container is the element that holds a frame.
type Container struct {
	ID  string `json:"id"`
	Src string `json:"src"`
}

// Group is a set of contexts that the page sees as one.
type Group struct {
	Attribution
	Contexts []int
}

// Groups divides a page's contexts as its top frame sees them. Shared and service
// workers are in no group.
func Groups(page *model.WebPage) []*Group {
	var groups []*Group
	groupOf := map[int]*Group{}
	isOurs := func(number int) bool {
		origin := page.Context(number).Origin
		return number == 1 || origin != "" && origin == page.Contexts[0].Origin
	}
	for i, context := range page.Contexts {
		number, parent := i+1, groupOf[context.Parent]
		isWindow := context.Scope == model.ScopeWindow
		if parent == nil && (!isWindow || context.Parent != 0) {
			continue
		}
		parentIsOurs := parent == nil || isOurs(context.Parent)

		group := &Group{Attribution: Attribution{URL: context.URL, Scope: context.Scope}}
		if isWindow && parentIsOurs {
			group.Container = containerOf(context)
		} else {
			group.Container = parent.Container
		}
		switch {
		case isOurs(number) && (isWindow || parentIsOurs):
		case isWindow && parentIsOurs:
			group.URL, group.Scope = HiddenURL, HiddenScope
		default:
			group = parent
		}
		if group != parent {
			groups = append(groups, group)
		}
		group.Contexts, groupOf[number] = append(group.Contexts, number), group
	}
	return groups
}

// containerOf leaves out an element that has neither attribute, as Chromium does.
func containerOf(context model.Context) *Container {
	if context.ContainerID == "" && context.ContainerSrc == "" {
		return nil
	}
	return &Container{context.ContainerID, context.ContainerSrc}
}

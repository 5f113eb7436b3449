package secret

import (
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// Masker is the model.Rewriter that masks secrets. It leaves the paths of files and the names in code alone.
type Masker struct{}

// Info implements model.Rewriter.
func (Masker) Info(info model.Info) model.Info {
	info.Command, info.Target = Args(info.Command), Line(info.Target)
	return info
}

// Proc implements model.Rewriter.
func (Masker) Proc(proc model.ProcessInfo) model.ProcessInfo {
	proc.Name, proc.Args, proc.Type = maskName(proc.Name, proc.Args), Args(proc.Args), Line(proc.Type)
	proc.Labels = model.Edited(proc.Labels, maskText)
	return proc
}

// maskName handles a name that the kernel cut from a title, and that has lost what gave its secret away.
func maskName(name string, args []string) string {
	if len(args) > 0 && strings.HasPrefix(args[0], name) {
		title := Args(args)[0]
		if mask := strings.Index(title, Mask); !strings.HasPrefix(title, name) && mask >= 0 {
			return title[:mask+len(Mask)]
		}
	}
	return Line(name)
}

// Event implements model.Rewriter.
func (Masker) Event(event model.Event) model.Event {
	if event.Kind != model.EventHeapDump {
		event.Name = Line(event.Name)
	}
	event.Reason = Line(event.Reason)
	return event
}

// Dump implements model.Rewriter.
func (Masker) Dump(dump *model.Dump) *model.Dump {
	var last, masked string // most samples are of the same thread as the one before
	mask := func(_ model.ProcessID, text string) string {
		if text != last {
			last, masked = text, Line(text)
		}
		return masked
	}
	out := dump.WithTexts(mask, mask)
	var paths nodePaths
	for i := range out.Processes {
		out.Processes[i].Nodes = model.Edited(out.Processes[i].Nodes, paths.maskNode)
	}
	out.WebPage.Contexts = model.Edited(out.WebPage.Contexts, func(c *model.Context) bool {
		c.URL, c.ContainerSrc = Text(c.URL), Text(c.ContainerSrc)
		return true
	})
	out.WebPage.Entries = model.Edited(out.WebPage.Entries, func(e *model.WebPageEntry) bool { return maskText(&e.Missing) })
	return out
}

func maskText(text *string) (changed bool) {
	old := *text
	*text = Text(old)
	return *text != old
}

// nodePaths masks the node paths of one dump. Siblings that differ only in a secret must stay
// two nodes, so the masks of the second and later ones are numbered.
type nodePaths struct {
	// elements has what became of the last element of a path.
	elements map[string]string
	// siblings counts the paths that are masked alike.
	siblings map[string]int
	// clean holds paths without a secret, which like processes repeat.
	clean map[string]bool
}

func (p *nodePaths) maskNode(node *model.Node) (changed bool) {
	node.Entries = model.Edited(node.Entries, func(entry *model.Entry) bool {
		edited := entry.IsText && maskEntry(entry)
		changed = changed || edited
		return edited
	})
	if p.clean[node.Path] {
		return changed
	}
	masked := scan(node.Path, nodePath)
	if masked == node.Path {
		const mostRemembered = 4096
		if p.clean == nil {
			p.clean = map[string]bool{}
		}
		if len(p.clean) < mostRemembered {
			p.clean[node.Path] = true
		}
		return changed
	}
	if p.elements == nil {
		p.elements, p.siblings = map[string]string{}, map[string]int{}
	}
	elements, end := strings.Split(masked, "/"), -1
	for i, old := range strings.Split(node.Path, "/") {
		end += 1 + len(old)
		if elements[i] != old {
			elements[i] = p.number(node.Path[:end], len(old), elements[i])
		}
	}
	node.Path = strings.Join(elements, "/")
	return true
}

// number returns the last element of path, which is size bytes long, given its masked form.
func (p *nodePaths) number(path string, size int, masked string) string {
	if element, known := p.elements[path]; known {
		return element
	}
	alike := path[:len(path)-size] + masked
	p.siblings[alike]++
	if p.siblings[alike] > 1 {
		masked = strings.Replace(masked, Mask, Mask+strconv.Itoa(p.siblings[alike]), 1)
	}
	p.elements[path] = masked
	return masked
}

func maskEntry(entry *model.Entry) (changed bool) {
	if entry.Text != "" && entry.Text != Mask && classify(entry.Name) == password {
		entry.Text = Mask
		return true
	}
	return maskText(&entry.Text)
}

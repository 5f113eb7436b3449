package model

// The scopes of a Context, in the words of the web's own API.
const (
	ScopeWindow          = "Window"
	ScopeDedicatedWorker = "DedicatedWorkerGlobalScope"
	ScopeSharedWorker    = "SharedWorkerGlobalScope"
	ScopeServiceWorker   = "ServiceWorkerGlobalScope"
)

// The types of memory in a WebPageEntry.
const (
	MemoryJavaScript = "JavaScript"
	MemoryDOM        = "DOM"
	MemoryCanvas     = "Canvas"
	// MemoryShared is the part of a JavaScript heap that belongs to no one context.
	MemoryShared = "Shared"
	// MemoryDetached is what frames that have left the page still hold.
	MemoryDetached = "Detached"
)

// The methods by which a WebPageEntry is measured.
const (
	MethodAPI      = "api"      // performance.measureUserAgentSpecificMemory()
	MethodSnapshot = "snapshot" // a heap snapshot, divided by native context
	MethodIsolate  = "isolate"  // the total of a whole JavaScript heap
	MethodPixels   = "pixels"   // an estimate from the dimensions of canvases
)

// WebPage is a web page's memory, by frame and worker.
type WebPage struct {
	// Contexts has each parent before its children. The first is the top frame.
	Contexts []Context
	Entries  []WebPageEntry
}

// Context is a frame or a worker. Contexts are numbered from 1, in their order.
type Context struct {
	// Parent is 0 for a top frame, a shared worker and a service worker.
	Parent int
	Scope  string
	URL    string
	// Origin is empty if it is opaque, and so equal to no other.
	Origin string
	// Contained is true for a frame inside an element, whose attributes follow.
	Contained                 bool
	ContainerID, ContainerSrc string
}

// WebPageEntry is memory of one type. With several contexts it could be that of any
// of them; with none it belongs to its process as a whole.
type WebPageEntry struct {
	Proc     ProcessID // 0 if it is not known
	Bytes    Amount
	Type     string
	Contexts []int
	Method   string
	// Missing says why Bytes is unknown.
	Missing string
}

// Context returns the context with a number, or nil if there is none.
func (p *WebPage) Context(number int) *Context {
	if number < 1 || number > len(p.Contexts) {
		return nil
	}
	return &p.Contexts[number-1]
}

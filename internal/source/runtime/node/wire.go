package node

// These types are the lines of JSON that agents/node/agent.cjs reads and writes.

// maxLineBytes holds the profile of some five million samples.
const maxLineBytes = 256 << 20

// mainThread is the id of the thread that is no worker.
const mainThread = 0

// settings tell an agent where to report.
type settings struct {
	Socket   string `json:"socket"`
	Token    string `json:"token"`
	Interval int64  `json:"interval"` // V8's; 0 for no sampling
	Recorder int    `json:"recorder"` // its pid
}

const (
	opUsage   = "usage"
	opProfile = "profile"
	opTrack   = "track"
	opGC      = "gc"
	opJob     = "job"
	opLeave   = "leave"
)

type request struct {
	ID       int    `json:"id"`
	Op       string `json:"op"`
	Interval int64  `json:"interval,omitempty"` // for opTrack, as in settings
	Job      *job   `json:"job,omitempty"`      // for opJob
}

// job is a request that agents/node/job.cjs carries out on the main thread.
type job struct {
	Socket string `json:"socket"`
	Token  string `json:"token"`
	Task   string `json:"task"`
	// Force goes on even if the heap is near V8's limit.
	Force bool `json:"force"`
}

const (
	kindHello    = "hello"    // comes first, with Token
	kindAsking   = "asking"   // request ID was passed to Threads
	kindAnswer   = "answer"   // of Thread to request ID
	kindSampling = "sampling" // Thread has begun a new profile, at Interval
	kindGone     = "gone"     // the worker Thread has ended
	kindExit     = "exit"     // the process is about to end
	kindFailure  = "failure"  // the agent has given up, for Error
)

type message struct {
	Kind         string
	ID, Thread   int
	PID          int
	Token        string
	Interval     int64
	SamplerTaken bool
	// Obstacle is in a hello from the heap shim, and says why no agent will come.
	Obstacle string
	Threads  []int
	Error    string
	// UsedSize and TotalSize are those of a worker's heap, which it gives even when busy.
	UsedSize, TotalSize int64
	Usage               *usage
	Profile             *samplingProfile
}

// usage is what one thread's V8 says of itself.
type usage struct {
	Heap struct {
		Limit    int64 `json:"heap_size_limit"`
		Malloced int64 `json:"malloced_memory"`
		External int64 `json:"external_memory"`
		Contexts int64 `json:"number_of_native_contexts"`
		Detached int64 `json:"number_of_detached_contexts"`
	}
	Spaces       []space
	ArrayBuffers int64
	Collections  []collection
}

type space struct {
	Name      string `json:"space_name"`
	Committed int64  `json:"space_size"`
	Used      int64  `json:"space_used_size"`
	Physical  int64  `json:"physical_space_size"`
}

type collection struct {
	At   float64 // milliseconds since 1970
	MS   float64
	Kind int
}

// samplingProfile is the DevTools protocol's. It holds only objects that are alive.
type samplingProfile struct {
	Head    profileNode
	Samples []struct {
		Size    float64 // scaled up
		NodeID  int
		Ordinal int64 // counts all samples, also the collected ones
	}
}

type profileNode struct {
	ID        int
	CallFrame callFrame
	Children  []profileNode
}

type callFrame struct {
	FunctionName, URL string
	LineNumber        int // from 0, of the function's start
}

package perfetto

// The field numbers of Perfetto's schema that we read or write, by message.

const tracePacket = 1

// TracePacket.
const (
	packetProcessTree     = 2
	packetClockSnapshot   = 6
	packetTimestamp       = 8
	packetProcessStats    = 9
	packetSequence        = 10
	packetTrackEvent      = 11
	packetInterned        = 12
	packetFlags           = 13
	packetConfig          = 33
	packetProfile         = 37
	packetWasCleared      = 41
	packetOldProcess      = 43
	packetOldThread       = 44
	packetSystemInfo      = 45
	packetDeflated        = 50
	packetClock           = 58
	packetDefaults        = 59
	packetTrackDescriptor = 60
	packetSymbols         = 61
	packetSmaps           = 68
	packetSnapshot        = 73
	packetZstd            = 133
	packetStackSample     = 135

	flagCleared   = 1
	flagNeedsData = 2
)

// ClockSnapshot, its clocks, and their ids.
const (
	snapshotClocks   = 1
	clockID          = 1
	clockTime        = 2
	clockIncremental = 3
	clockUnit        = 4

	clockRealtime        = 1
	clockMonotonicCoarse = 4
	clockBoot            = 6
	firstSequenceClock   = 64
)

// MemoryTrackerSnapshot, ProcessSnapshot, MemoryNode, its entries, and MemoryEdge.
const (
	snapshotID        = 1
	snapshotDetail    = 2
	snapshotProcesses = 3

	graphPID   = 1
	graphNodes = 2
	graphEdges = 3
	// graphDialect is ours, and holds a model.Dialect. Other readers skip a field that they do not know.
	graphDialect = 1000

	nodeID      = 1
	nodePath    = 2
	nodeWeak    = 3
	nodeSize    = 4
	nodeEntries = 5

	entryName   = 1
	entryUnits  = 2
	entryNumber = 3
	entryText   = 4

	unitsBytes = 1
	unitsCount = 2

	edgeSource      = 1
	edgeTarget      = 2
	edgeImportance  = 3
	edgeOverridable = 4
)

// SmapsPacket and SmapsEntry. Amounts are in KiB.
const (
	smapsPID     = 1
	smapsEntries = 2
	smapsPacked  = 3

	regionPath         = 1
	regionSize         = 2
	regionPrivateDirty = 3
	regionSwap         = 4
	regionFileName     = 5
	regionStart        = 6
	regionDebugID      = 8
	regionProtection   = 10
	regionPrivateClean = 11
	regionSharedDirty  = 12
	regionSharedClean  = 13
	regionLocked       = 14
	regionPSS          = 15
)

// ProcessStats and its processes. statCounters has the other fields.
const (
	statsProcesses       = 1
	statPID              = 1
	statPrivateFootprint = 13
	statChromePeak       = 14
)

// TrackDescriptor, and the descriptors of a process, a thread and a counter.
const (
	trackUUID          = 1
	trackName          = 2
	trackProcess       = 3
	trackThread        = 4
	trackParent        = 5
	trackChromeProcess = 6
	trackCounter       = 8

	processPID     = 1
	processCommand = 2
	processName    = 6
	processLabels  = 8

	chromeProcessType = 1

	threadPID  = 1
	threadTID  = 2
	threadName = 5

	counterUnit      = 3
	counterUnitBytes = 3
)

// ProcessTree and its processes.
const (
	treeProcesses = 1
	treePID       = 1
	treePPID      = 2
	treeCommand   = 3
)

// TrackEvent.
const (
	eventCategoryIDs = 3
	eventLegacy      = 6
	eventType        = 9
	eventNameID      = 10
	eventTrack       = 11
	eventCategories  = 22
	eventName        = 23
	eventCounter     = 30

	typeBegin   = 1
	typeEnd     = 2
	typeInstant = 3
	typeCounter = 4

	legacyPhase = 2
)

// InternedData. Each entry has its id first, and a string its text second.
const (
	internedCategories  = 1
	internedEventNames  = 2
	internedFunctions   = 5
	internedFrames      = 6
	internedCallstacks  = 7
	internedBuildIDs    = 16
	internedPaths       = 17
	internedSourcePaths = 18
	internedMappings    = 19
	internedTasks       = 48
	internedCounters    = 50

	internedID   = 1
	internedText = 2

	mappingBuildID = 2
	mappingPath    = 7

	frameFunction = 2
	frameMapping  = 3
	frameAddress  = 4
	frameSource   = 5
	frameLine     = 6

	callstackFrames = 2
)

// ProfilePacket, ProcessHeapSamples and HeapSample: heapprofd's.
const (
	profileStrings    = 1
	profileFrames     = 2
	profileCallstacks = 3
	profileMappings   = 4
	profileDumps      = 5
	profileContinued  = 6
	profileIndex      = 7

	heapPID          = 1
	heapSamples      = 2
	heapRejected     = 4
	heapDisconnected = 6
	heapOverran      = 7
	heapCorrupted    = 8
	heapTime         = 9
	heapGuardrail    = 10
	heapName         = 11
	heapInterval     = 12

	sampleCallstack      = 1
	sampleAllocated      = 2
	sampleFreed          = 3
	sampleAllocatedCount = 5
	sampleFreedCount     = 6
	sampleMax            = 8
	sampleMaxCount       = 9
)

// StackSample, its task and its counter: Chromium's.
const (
	stackTask      = 1
	stackTaskID    = 2
	stackCallstack = 6
	stackCounter   = 9
	stackCounterID = 10
	stackWeight    = 11

	taskPID = 2
	taskTID = 3

	weightName      = 2
	weightUnit      = 3
	weightUnitBytes = 4
)

// ModuleSymbols, which a symbolizer appends to a trace.
const (
	symbolsPath      = 1
	symbolsBuildID   = 2
	symbolsAddresses = 3

	symbolAddress = 1
	symbolLines   = 2

	lineFunction = 1
	lineFile     = 2
	lineNumber   = 3
)

// The way from TraceConfig to Chromium's sampling interval, and from SystemInfo to the kernel.
const (
	configSources = 2
	sourceConfig  = 1
	sourceSampler = 144
	samplerBytes  = 1
	systemUname   = 1
	unameRelease  = 3
)

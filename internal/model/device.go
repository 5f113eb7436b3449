package model

// DeviceDMABuf is the Device of a buffer that is held through a dma-buf descriptor.
const DeviceDMABuf = "dma-buf"

// DeviceMemory is memory that a GPU or another device keeps for a process. It
// stands beside the footprint.
type DeviceMemory struct {
	Device string // "amdgpu 0000:03:00.0", or DeviceDMABuf
	Region string // "vram", "gtt", …; for a dma-buf, its exporter
	// ID is that of the driver's client, or a dma-buf's inode. Rows that agree in
	// Device, Region and ID are the same memory. 0 is never the same as another.
	ID uint64
	// Bytes is what is resident, or allocated if the driver does not say.
	Bytes     Amount
	Allocated Amount
	// Shared is the part of Allocated that other clients or dma-bufs may report too.
	Shared Amount
}

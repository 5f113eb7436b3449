// Package gpu reports the memory that graphics drivers keep for a process: from
// the fdinfo of its DRM and dma-buf descriptors, and from nvidia-smi.
package gpu

// Package gpu runs the real binary beside a stand-in for nvidia-smi.
package gpu

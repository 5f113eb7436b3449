// Package all is the one registry of sources.
package all

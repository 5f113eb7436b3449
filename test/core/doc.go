// Package core checks that the sources read a core file as they read the running process.
package core

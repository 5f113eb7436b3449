// Package readme runs the commands of the README as they are written, and follows the manual's links.
package readme

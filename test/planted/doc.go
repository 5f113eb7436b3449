// Package planted runs the real binary as root, beside another user who has put links,
// FIFOs and files of holes where it looks.
package planted

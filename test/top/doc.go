// Package top drives the live view in a real terminal.
package top

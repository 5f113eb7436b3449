// Package pystacks tests the heap profiles of Python programs, on each tested interpreter.
package pystacks

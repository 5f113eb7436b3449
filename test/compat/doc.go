// Package compat holds memcensus to what earlier releases wrote, said and offered.
// testdata has a folder for each release; docs/compatibility.md says how to add one.
package compat

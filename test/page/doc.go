// Package page tests `memcensus page` on a real Chromium.
package page

// Package viewer makes the files that the viewer's tests in web/test look at, and
// runs those tests in Chromium.
package viewer

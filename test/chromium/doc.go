// Package chromium tests --browser and `page` on a real Chromium.
package chromium

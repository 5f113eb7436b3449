// Package android tests, through the real binary, the files of Android and --adb. No
// device takes part: testdata/adb stands in for adb, and replays real samples.
package android

package console

import (
	"os"

	"golang.org/x/sys/windows"
)

// takesEscapes asks a console to act on escape sequences, which it otherwise prints.
func takesEscapes(terminal *os.File) bool {
	if terminal == os.Stdin {
		return true
	}
	var mode uint32
	console := windows.Handle(terminal.Fd())
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

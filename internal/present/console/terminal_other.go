//go:build !windows

package console

import (
	"os"
)

func takesEscapes(*os.File) bool { return true }

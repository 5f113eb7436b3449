package corpus

import (
	"os/exec"
	"syscall"
)

// KeepBusy spins on so many cores until stop is called.
func KeepBusy(cores int) (stop func(), err error) {
	var spinners []*exec.Cmd
	for range cores {
		spinner := exec.Command("sh", "-c", "while :; do :; done")
		spinner.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if err = spinner.Start(); err != nil {
			break
		}
		spinners = append(spinners, spinner)
	}
	return func() {
		for _, spinner := range spinners {
			_ = spinner.Process.Kill()
			_ = spinner.Wait()
		}
	}, err
}

package procfs

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"testing"
)

func TestThisProcessIsDescribedAsItKnowsItself(t *testing.T) {
	proc, err := Identify(os.Getpid())
	if err != nil || proc.PPID != os.Getppid() || !slices.Equal(proc.Args, os.Args) {
		t.Errorf("Identify gave %+v, %v", proc, err)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	defer signal.Reset(syscall.SIGUSR1)
	attributes := ReadAttributes(os.Getpid())
	if !attributes.Catches(syscall.SIGUSR1) || attributes.Catches(syscall.SIGKILL) {
		t.Errorf("SigCgt %s was misread", attributes["SigCgt"])
	}
	if users, ok := attributes.Users(); !ok || users.Real != os.Getuid() || users.Effective != os.Geteuid() {
		t.Errorf("the user ids are %+v", users)
	}
	if !slices.Contains(AllPIDs(), os.Getpid()) {
		t.Error("this process is not listed")
	}
}

func TestAnEndedProcessHasNoIdentity(t *testing.T) {
	command := exec.Command("true")
	if err := command.Run(); err != nil {
		t.Fatal(err)
	}
	if _, err := Identify(command.Process.Pid); err == nil {
		t.Error("it was identified")
	}
	if _, ok := ReadAttributes(command.Process.Pid).Users(); ok {
		t.Error("it has user ids, which would read as root's")
	}
}

func TestTheInnerPIDIsTheLast(t *testing.T) {
	for text, want := range map[string]int{"NSpid:\t4121\t17\t1\n": 1, "NSpid:\t4121\n": 0, "Name:\tNSpid: 5 6\n": 0} {
		if got := ParseAttributes([]byte(text)).InnerPID(); got != want {
			t.Errorf("%q gave %d, want %d", text, got, want)
		}
	}
}

func TestAGuardPageHoldsNothing(t *testing.T) {
	if guard, swapped := Page(1<<62|1<<58), Page(1<<62); guard.Swapped() || !swapped.Swapped() {
		t.Errorf("in swap: the guard %v, the swapped page %v", guard.Swapped(), swapped.Swapped())
	}
}

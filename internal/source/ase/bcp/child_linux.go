package bcp

import (
	"os/exec"
	"runtime"
	"syscall"
)

// runChild sees that the command does not outlive us. It gets a session of its own, since with a
// terminal it would ask there for the password.
func runChild(cmd *exec.Cmd) error {
	// The signal comes when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd.Run()
}

package bcp

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// runChild gives the command no console, since it would ask there for the password.
func runChild(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
	return cmd.Run()
}

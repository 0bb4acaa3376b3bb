//go:build unix && !linux

package bcp

import (
	"os/exec"
	"syscall"
)

// runChild gives the command a session of its own, since with a terminal it would ask there for
// the password.
func runChild(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Run()
}

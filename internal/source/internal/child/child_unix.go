//go:build unix && !linux

package child

import (
	"os/exec"
	"syscall"
)

func run(cmd *exec.Cmd, detached bool) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: detached}
	return cmd.Run()
}

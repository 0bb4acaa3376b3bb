package child

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

func run(cmd *exec.Cmd, detached bool) error {
	if detached {
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
	}
	return cmd.Run()
}

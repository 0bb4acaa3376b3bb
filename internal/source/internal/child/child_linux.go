package child

import (
	"os/exec"
	"runtime"
	"syscall"
)

func run(cmd *exec.Cmd, detached bool) error {
	// The signal comes when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// A new session is a new process group too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: detached, Setpgid: !detached, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd.Run()
}

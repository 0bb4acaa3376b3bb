// Package child runs another program for a source. On Linux, neither the command nor what it
// starts outlives its context, and the command does not outlive us.
package child

import "os/exec"

// Run is cmd.Run.
func Run(cmd *exec.Cmd) error { return run(cmd, false) }

// RunDetached also keeps the command from our terminal, where it would ask for a password.
func RunDetached(cmd *exec.Cmd) error { return run(cmd, true) }

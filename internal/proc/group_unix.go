//go:build unix

// Package proc runs commands in process groups that do not outlive this process.
package proc

import (
	"os/exec"
	"syscall"
)

func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
}

// signalGroup ignores errors: the only likely one is that the group has ended already.
func signalGroup(leader int, signal syscall.Signal) {
	_ = syscall.Kill(-leader, signal)
}

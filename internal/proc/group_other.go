//go:build !unix

// Package proc runs commands that do not outlive this process. Without process groups, it reaches
// the command but not its children.
package proc

import (
	"os"
	"os/exec"
	"syscall"
)

func isolate(*exec.Cmd) {}

func signalGroup(leader int, _ syscall.Signal) {
	if process, err := os.FindProcess(leader); err == nil {
		_ = process.Kill()
	}
}

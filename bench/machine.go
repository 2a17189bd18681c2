package main

import (
	"context"
	"fmt"
	"os"
	"path"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
)

var processorLine = regexp.MustCompile(`model name\s*: (.+)`)

func describeMachine() string {
	processor := runtime.GOARCH
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // Only Linux has it.
	if match := processorLine.FindSubmatch(cpuinfo); match != nil {
		processor = string(match[1])
	}
	return fmt.Sprintf("%d cores (%s), %s, %s", runtime.NumCPU(), processor, runtime.GOOS, runtime.Version())
}

func serverVersion(ctx context.Context, program string, args ...string) (string, error) {
	s, err := startServer(ctx, program, args...)
	if err != nil {
		return "", err
	}
	defer s.stop()
	facts, err := s.info(ctx, "server")
	return facts.version(), err
}

// moduleVersion is such as "asynq 0.26.0", for the module whose path has this element.
func moduleVersion(name string) string {
	if build, isKnown := debug.ReadBuildInfo(); isKnown {
		for _, module := range build.Deps {
			if path.Base(module.Path) == name || path.Base(path.Dir(module.Path)) == name {
				return name + " " + strings.TrimPrefix(module.Version, "v")
			}
		}
	}
	return name
}

// Command hashclaim shares the work on a Redis hash among any number of replicas.
package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"unicode"

	"github.com/redis/go-redis/v9/logging"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/proc"
	"github.com/hashclaim/hashclaim/lock"
)

// The exit statuses, besides 0.
const (
	exitError      = 1
	exitUsage      = 2
	exitUnfinished = 3
)

// exitStatus ends the program without a further word.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	proc.ServeIfGuard()
	logging.Disable() // go-redis would print each failed dial; we report the outcome ourselves.

	a := &app{stdout: os.Stdout, stderr: newConsole(os.Stderr)}
	cmd, err := a.rootCommand().ExecuteC()
	if err == nil {
		return
	}
	if status, isStatus := errors.AsType[exitStatus](err); isStatus {
		os.Exit(int(status))
	}
	if config, isConfig := errors.AsType[*claim.ConfigError](err); isConfig {
		err = usagef("--%s %s", flagName(config.Field), config.Problem)
	}
	if config, isConfig := errors.AsType[*lock.ConfigError](err); isConfig {
		err = usagef("--%s %s", strings.ToLower(config.Field), config.Problem)
	}
	status, message := exitError, err.Error()
	if !a.parsed || errors.As(err, new(usageError)) {
		status, message = exitUsage, fmt.Sprintf("%s (see `%s --help`)", strings.Join(strings.Fields(message), " "), cmd.CommandPath())
	}
	if !a.parsed {
		a.logging.format = logFormatIn(os.Args[1:])
		_ = a.startLogging() // One error is enough.
	}
	a.say(slog.LevelError, hideCredentials(message))
	os.Exit(status)
}

// flagName is the flag for a Config field: max-size for MaxSize.
func flagName(field string) string {
	var name strings.Builder
	for i, r := range field {
		if i > 0 && unicode.IsUpper(r) {
			name.WriteByte('-')
		}
		name.WriteRune(unicode.ToLower(r))
	}
	return name.String()
}

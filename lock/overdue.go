package lock

import (
	"fmt"
	"runtime"
	"strings"
	"time"
)

// callers is the current stack. It is put into words only if a warning needs it.
func callers() []uintptr {
	stack := make([]uintptr, 32)
	const ours = 4 // runtime.Callers, callers, begin and enter
	return stack[:runtime.Callers(ours, stack)]
}

func (t *tenure) warnOverdue(acquirer []uintptr) {
	var stack strings.Builder
	for frames, more := runtime.CallersFrames(acquirer), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Fprintf(&stack, "%s\n\t%s:%d\n", frame.Function, frame.File, frame.Line)
	}
	held := time.Since(t.began)
	t.config.Logger.Warn("a lock has been held for a long time; check that it gets released",
		"lock", t.name, "held", held.Round(time.Millisecond), "stack", stack.String())
	t.config.emit(Event{Kind: EventOverdue, Name: t.name, Duration: held})
}

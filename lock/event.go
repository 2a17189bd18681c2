package lock

import "time"

// EventKind says what an [Event] is about. Later releases may add kinds.
type EventKind string

// Every EventAcquired is followed by EventReleased or EventLost. Re-entering sends no event.
const (
	EventContended EventKind = "contended" // an acquiring call found the lock taken; sent once a call
	EventAcquired  EventKind = "acquired"  // Duration is the wait
	EventReleased  EventKind = "released"  // Duration is the time held; Err is set if Redis could not be told
	EventLost      EventKind = "lost"      // Duration is the time held, and Err the cause
	EventOverdue   EventKind = "overdue"   // the lock has been held for Config.WarnAfter
	EventNode      EventKind = "node"      // a call to Node took Duration, and failed if Err is set
)

// Event is one thing that a locker did.
type Event struct {
	Kind EventKind
	// Name is the lock's.
	Name string
	// Node is a server's address, or "node N" if its client does not tell.
	Node     string
	Duration time.Duration
	Err      error
}

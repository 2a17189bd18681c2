// Package notify lets one goroutine wake another without ever blocking.
package notify

// Signal wakes one goroutine. Those that are sent before it wakes count as one.
type Signal chan struct{}

// NewSignal returns a signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

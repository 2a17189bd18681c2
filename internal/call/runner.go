package call

import "time"

// linger is how long a call's goroutine waits for another call, at least. A new one spends longer
// on growing its stack for go-redis than a short script takes.
const linger = 50 * time.Millisecond

var idle = make(chan func())

// start runs f on a goroutine that has nothing else to do, so a call that hangs holds up no other.
func start(f func()) {
	select {
	case idle <- f:
	default:
		go serve(f)
	}
}

func serve(f func()) {
	f()
	ticks := time.NewTicker(linger)
	defer ticks.Stop()
	for wasUsed := false; ; {
		select {
		case f := <-idle:
			f()
			wasUsed = true
		case <-ticks.C:
			if !wasUsed {
				return
			}
			wasUsed = false
		}
	}
}

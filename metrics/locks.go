package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hashclaim/hashclaim/lock"
)

// LocksConfig gives the values of the lock label.
type LocksConfig struct {
	// Names are the locks that are labelled with their own name.
	Names []string

	// Match has Redis globs, such as "product:*". A lock that is not in Names is labelled with the
	// first that it matches, or else "other".
	Match []string
}

// Locks is a [prometheus.Collector] of waits, holds and contention, and of each server's health.
type Locks struct {
	collectors
	locks labelled[*lockSeries]

	nodeUp     *prometheus.GaugeVec
	nodeErrors *prometheus.CounterVec
	nodeTook   *prometheus.HistogramVec
}

type lockSeries struct {
	waited, heldFor          prometheus.Observer
	held                     prometheus.Gauge
	contended, lost, overdue prometheus.Counter
}

// NewLocks returns a collector, whose OnEvent goes in [lock.Config.OnEvent] or [claim.Config.OnLockEvent].
func NewLocks(config LocksConfig) *Locks {
	l := &Locks{}
	waited := l.histogram("lock_wait_seconds", "How long it took to acquire a lock.", workBuckets, "lock")
	heldFor := l.histogram("lock_hold_seconds", "How long a lock was held, until it was released or lost.", workBuckets, "lock")
	held := l.gauge("locks_held", "Locks that this process holds.", "lock")
	contended := l.counter("lock_contended_total", "Calls to acquire a lock that found it taken.", "lock")
	lost := l.counter("locks_lost_total", "Locks that were lost before they were released.", "lock")
	overdue := l.counter("locks_overdue_total", "Locks that were held for longer than WarnAfter.", "lock")
	l.nodeUp = l.gauge("lock_node_up", "1 if the last lock call to this server worked, else 0.", "node")
	l.nodeErrors = l.counter("lock_node_errors_total", "Lock calls to this server that failed.", "node")
	l.nodeTook = l.histogram("lock_node_duration_seconds", "How long lock calls to this server took.", callBuckets, "node")
	l.locks = newLabelled(config.Names, config.Match, func(name string) *lockSeries {
		return &lockSeries{
			waited: waited.WithLabelValues(name), heldFor: heldFor.WithLabelValues(name), held: held.WithLabelValues(name),
			contended: contended.WithLabelValues(name), lost: lost.WithLabelValues(name), overdue: overdue.WithLabelValues(name),
		}
	})
	return l
}

// OnEvent counts an event. It is safe for concurrent use.
func (l *Locks) OnEvent(e lock.Event) {
	switch s := l.locks.of(e.Name); e.Kind {
	case lock.EventContended:
		s.contended.Inc()
	case lock.EventAcquired:
		s.waited.Observe(e.Duration.Seconds())
		s.held.Inc()
	case lock.EventLost:
		s.lost.Inc()
		fallthrough
	case lock.EventReleased:
		s.heldFor.Observe(e.Duration.Seconds())
		s.held.Dec()
	case lock.EventOverdue:
		s.overdue.Inc()
	case lock.EventNode:
		l.countCall(e)
	}
}

func (l *Locks) countCall(e lock.Event) {
	node, up := strings.ToValidUTF8(e.Node, "?"), 1.0
	if e.Err != nil {
		up = 0
	}
	l.nodeTook.WithLabelValues(node).Observe(e.Duration.Seconds())
	l.nodeErrors.WithLabelValues(node).Add(1 - up)
	l.nodeUp.WithLabelValues(node).Set(up)
}

package claim

import (
	"context"
	"errors"
	"slices"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/marks"
	"github.com/hashclaim/hashclaim/internal/store"
)

// write is a task's outcome or, with refreshAt, a refresh of its marks. One goroutine a hash makes
// them all, so they cannot race on a value.
type write struct {
	task      *task
	refreshAt int64
	restore   bool
	event     EventKind // to send once it is accepted
}

func (l *lane) submit(w write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes = append(l.writes, w)
	if !l.writing {
		l.writing = true
		l.background.Go(l.keepWriting)
	}
}

// keepWriting sends what has gathered as soon as the previous call has returned.
func (l *lane) keepWriting() {
	var queue, batch []write
	var changes []store.Change
	for {
		l.mu.Lock()
		queue, l.writes = append(queue, l.writes...), l.writes[:0]
		clear(l.writes[:cap(l.writes)])
		l.writing = len(queue) > 0
		l.mu.Unlock()
		if len(queue) == 0 {
			return
		}
		var rest []write
		batch, changes, rest = nextBatch(queue, batch[:0], changes[:0])
		if queue = slices.Delete(queue, 0, len(queue)-len(rest)); len(batch) > 0 {
			for _, w := range l.deliver(batch, changes) {
				l.submit(w)
			}
		}
	}
}

// nextBatch appends to batch and changes.
func nextBatch(queue, batch []write, changes []store.Change) (_ []write, _ []store.Change, rest []write) {
	settling := map[*lease]int{}
	for size := 0; len(queue) > 0 && len(batch) < store.BatchSize; queue = queue[1:] {
		w, t := queue[0], queue[0].task
		var change store.Change
		if w.refreshAt == 0 {
			change, w.event = t.finalChange()
			settling[t.lease]++
			change.Last = settling[t.lease] == t.lease.unsettled
		} else if c, needed := t.refreshChange(w.refreshAt, w.restore); needed {
			change = c
		} else {
			t.refreshing.Store(false)
			continue
		}
		if size += change.Size(); size > store.BatchBytes && len(batch) > 0 {
			break
		}
		batch, changes = append(batch, w), append(changes, change)
	}
	return batch, changes, queue
}

// deliver makes one batch of changes, and returns the writes that have to be worked out again.
func (l *lane) deliver(batch []write, changes []store.Change) (again []write) {
	answers, err := l.finalize(changes)
	if errors.Is(err, errMakeWay) {
		return batch
	}
	settled := 0
	for i, w := range batch {
		t, answer := w.task, store.Answer{Code: store.Refused}
		if err == nil {
			answer = answers[i]
		}
		switch {
		case answer.Code == store.Changed:
			t.observe(answer.Present)
			again = append(again, w)
		case answer.Code == store.Later:
			again = append(again, w)
		case w.refreshAt != 0:
			if answer.Code == store.OK {
				t.markedAt, t.found = w.refreshAt, false
			} else {
				t.lose()
			}
			t.refreshing.Store(false)
		default:
			l.conclude(w, &changes[i], answer.Code == store.OK, err)
			settled++
		}
	}
	l.endPass()
	if settled > 0 && l.config.MaxActive > 0 {
		l.scanner.Freed(l.hash.Name)
	}
	l.pool.settle(settled)
	return again
}

// A large batch that keeps failing may be too much for the link, and goes behind the outcomes that
// wait. If it did get through, its second sending is refused, which costs only a wrong log line.
const triesBeforeMakingWay = 3

var errMakeWay = errors.New("the batch makes way for others")

// finalize waits for Redis for as long as the run lasts: a finished result is worth it.
func (l *lane) finalize(changes []store.Change) ([]store.Answer, error) {
	request := store.FinalizeRequest{Changes: changes}
	for failures := 0; ; failures++ {
		ctx, cancel := context.WithTimeout(l.calling, l.hash.Patience(failures))
		answers, err := l.hash.Finalize(ctx, &request)
		cancel()
		if err == nil {
			if failures > 0 {
				l.CallWorked(l.hash.Name)
			}
			return answers, nil
		}
		l.CallFailed(l.hash.Name, err)
		if store.IsLasting(err) || !backoff.Sleep(l.calling, backoff.Redis.Delay(failures+1)) {
			return nil, err
		}
		if failures >= triesBeforeMakingWay && changes[0].Size() > store.BatchBytes {
			l.log.Warn("a large outcome cannot be delivered; if the link is slow, raise the client's read_timeout and write_timeout",
				"hash", l.hash.Name, "field", changes[0].Field, "bytes", changes[0].Size())
			return nil, errMakeWay
		}
	}
}

// conclude ends a task, and says what became of it. err is why Redis never got its outcome.
func (l *lane) conclude(w write, change *store.Change, accepted bool, err error) {
	t := w.task
	t.letGo.Store(true)
	t.lease.settle()

	event := t.event(w.event)
	event.Duration, event.Err = t.outcome.took, t.outcome.err
	if !accepted {
		event.Kind, event.Err = EventLost, err
	} else if change.Due {
		l.scanner.Expect(l.hash.Name, change.Delay)
	}
	// The task lives as long as the slowest of its lease, and must not keep its bytes that long.
	*t.doc, t.base, t.outcome = marks.Doc{}, t.doc, outcome{}
	l.logOutcome(event, change)
	l.report(event)
}

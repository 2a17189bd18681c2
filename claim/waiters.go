package claim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/notify"
	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
)

// waiters lets any number of callers wait for entries. They share one subscription, and each hash has
// one goroutine that reads its awaited fields in batches. All that ends within a second of the last wait.
type waiters struct {
	client *Client

	mu          sync.Mutex
	hashes      map[string]*awaitedHash
	unsubscribe context.CancelFunc
}

type awaitedHash struct {
	name string
	// opened belongs to the hash's goroutine, and is nil unless it was opened under stored marks.
	opened *openHash

	// These are guarded by the lock.
	fields map[string][]*waiter
	unread map[string]struct{} // the fields to read next
	ready  notify.Signal
}

// waiter is one call of Wait.
type waiter struct {
	isOver func(*state.Status) bool
	answer chan waitAnswer
	// These are guarded by the lock.
	hasReached bool  // Redis has answered this caller, so an outage is waited out
	fault      error // of the last read
}

type waitAnswer struct {
	entry listed
	rules *state.Rules
	err   error
}

// wait returns the entry once a read that began after this call finds that the wait is over.
func (ws *waiters) wait(ctx context.Context, hash, field string, w *waiter) waitAnswer {
	w.answer = make(chan waitAnswer, 1)
	h := ws.join(hash, field, w)
	var answer waitAnswer
	select {
	case answer = <-w.answer:
	case <-ctx.Done():
		answer.err = ctx.Err()
	}

	ws.mu.Lock()
	defer ws.mu.Unlock()
	if h.fields[field] = slices.DeleteFunc(h.fields[field], func(other *waiter) bool { return other == w }); len(h.fields[field]) == 0 {
		delete(h.fields, field)
		delete(h.unread, field)
	}
	if answer.err != nil && w.fault != nil {
		answer.err = fmt.Errorf("%w, and the last read had failed: %w", answer.err, w.fault)
	}
	return answer
}

func (ws *waiters) join(hash, field string, w *waiter) *awaitedHash {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if len(ws.hashes) == 0 {
		var listening context.Context
		listening, ws.unsubscribe = context.WithCancel(context.Background())
		go store.ListenForAwaited(listening, ws.client.store.Redis, ws.client.store.Prefix, ws.readAll, ws.changed)
	}
	h := ws.hashes[hash]
	if h == nil {
		h = &awaitedHash{name: hash, fields: map[string][]*waiter{}, unread: map[string]struct{}{}, ready: notify.NewSignal()}
		ws.hashes[hash] = h
		go ws.watch(h)
	}
	h.fields[field] = append(h.fields[field], w)
	h.read(field)
	return h
}

func (h *awaitedHash) read(field string) {
	h.unread[field] = struct{}{}
	h.ready.Send()
}

func (h *awaitedHash) readAll() {
	for field := range h.fields {
		h.read(field)
	}
}

func (ws *waiters) readAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, h := range ws.hashes {
		h.readAll()
	}
}

func (ws *waiters) changed(hash, field string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if h := ws.hashes[hash]; h != nil && len(h.fields[field]) > 0 {
		h.read(field)
	}
}

// waitPoll is the pause between reads that no message has asked for. They find what is not published:
// producers' changes, and the outcomes of replicas that cannot publish them.
const waitPoll = time.Second

// watch reads a hash for as long as anybody waits for it.
func (ws *waiters) watch(h *awaitedHash) {
	poll := time.NewTicker(waitPoll)
	defer poll.Stop()
	for {
		select {
		case <-h.ready:
			ws.serve(h, ws.takeUnread(h))
		case <-poll.C:
			if !ws.pollOrLeave(h) {
				return
			}
		}
	}
}

func (ws *waiters) pollOrLeave(h *awaitedHash) (stays bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if h.readAll(); len(h.fields) > 0 {
		return true
	}
	if delete(ws.hashes, h.name); len(ws.hashes) == 0 {
		ws.unsubscribe()
	}
	return false
}

// takeUnread has only those who wait by now. To one who joins later, this read might show the entry as it was before their own write.
func (ws *waiters) takeUnread(h *awaitedHash) map[string][]*waiter {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	taken := make(map[string][]*waiter, len(h.unread))
	for field := range h.unread {
		taken[field] = slices.Clone(h.fields[field])
	}
	clear(h.unread)
	return taken
}

// serve reads fields, and answers those whose wait is over.
func (ws *waiters) serve(h *awaitedHash, waiting map[string][]*waiter) {
	for fields := slices.Collect(maps.Keys(waiting)); len(fields) > 0; {
		answers, err := ws.read(h, fields)
		if err != nil {
			for _, field := range fields {
				ws.noteRead(waiting[field], err)
			}
			return
		}
		for i, answer := range answers {
			ws.noteRead(waiting[fields[i]], nil)
			for _, w := range waiting[fields[i]] {
				if w.isOver(answer.entry.Status) {
					w.tell(answer)
				}
			}
		}
		fields = fields[len(answers):]
	}
}

const (
	// awaitedFor is how long changes are published after a read. It outlasts a late poll.
	awaitedFor = 5 * waitPoll
	// longestRead ends a read on a client that has no timeouts, since later waiters need its goroutine.
	longestRead = time.Minute
)

// read has the first of these fields, as many as one call's budget allows, under the settings that the hash has at that moment.
func (ws *waiters) read(awaited *awaitedHash, fields []string) (answers []waitAnswer, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), longestRead)
	defer cancel()
	for h := awaited.opened; ; h, awaited.opened = nil, nil {
		if h == nil {
			if h, err = ws.client.open(ctx, awaited.name, openOptions{askReplicas: true}); err != nil {
				return nil, err
			}
		}
		reply, err := h.Await(ctx, fields, awaitedFor)
		if err != nil {
			return nil, err
		}
		if !reply.IsUnder(h.stored) {
			continue
		}
		if h.stored.Stored.Marks != "" {
			awaited.opened = h
		}
		for i, s := range h.judge(&reply.Page) {
			entry := newListed(&s)
			if s.History.HasLongResult() {
				entry.Result = reply.LongResults[i]
			}
			answers = append(answers, waitAnswer{entry: entry, rules: h.rules})
		}
		return answers, nil
	}
}

// noteRead ends the waits that a read's error is the end of.
func (ws *waiters) noteRead(waiting []*waiter, err error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range waiting {
		if err == nil || w.hasReached && passes(err) {
			w.hasReached, w.fault = true, err
		} else {
			w.fault = nil
			w.tell(waitAnswer{err: err})
		}
	}
}

// passes reports whether a read is likely to work later, with nobody's help.
// A task's replica may just be starting.
func passes(err error) bool {
	return errors.Is(err, ErrNoTask) || !store.IsLasting(err) && call.FaultOf(err).Passes()
}

// tell drops any answer but the first.
func (w *waiter) tell(answer waitAnswer) {
	select {
	case w.answer <- answer:
	default:
	}
}

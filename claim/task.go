package claim

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/hashclaim/hashclaim/internal/marks"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/internal/work"
	"github.com/hashclaim/hashclaim/model"
)

// task is one claimed entry, from its claim until Redis has its outcome.
type task struct {
	lease   *lease
	field   string
	doc     *marks.Doc    // as it was before the claim
	history store.History // the same
	digest  string

	ctx    context.Context
	cancel context.CancelCauseFunc

	outcome    outcome     // set before finished
	finished   atomic.Bool // the handler has returned
	refreshing atomic.Bool // a refresh of its marks is on its way
	letGo      atomic.Bool // settled or lost: there is nothing to renew

	stored // the writer's
}

func (t *task) init(ls *lease, c *work.Claim, claimedAt int64) {
	t.lease, t.field, t.doc, t.history = ls, c.Field, c.Doc, c.History
	t.ctx, t.cancel = context.WithCancelCause(ls.ctx)
	t.stored = stored{base: t.doc, markedAt: claimedAt, changed: c.Overwritten}
	if t.digest = c.History.Digest; t.digest == "" {
		t.digest = rules.Digest(ls.lane.hash.Name, t.field, t.doc.Bare())
	}
}

// lose cancels the handler of an entry that is another's now.
func (t *task) lose() {
	t.letGo.Store(true)
	if t.ctx.Err() == nil {
		t.cancel(ErrLeaseLost)
		t.watchOverstay()
	}
}

func (t *task) finish(o outcome) {
	t.outcome = o
	t.finished.Store(true)
	t.cancel(nil)
	t.lease.lane.submit(write{task: t})
}

func (t *task) event(kind EventKind) Event {
	return Event{Kind: kind, Hash: t.lease.lane.hash.Name, Field: t.field, Attempt: t.history.Attempts + 1, Fence: t.lease.fence}
}

// runTask runs the handler, unless the run has been cancelled or the lease is in doubt.
func (r *run) runTask(runCtx context.Context, t *task) {
	if runCtx.Err() != nil || t.ctx.Err() != nil && !errors.Is(context.Cause(t.ctx), ErrTimeout) {
		t.finish(outcome{kind: released})
		return
	}
	started := t.event(EventStarted)
	r.report(started)
	r.invoke(t.ctx, t.doc, model.Entry{
		Hash: started.Hash, Field: t.field, Value: []byte(t.doc.Text()),
		Attempt: started.Attempt, Fence: started.Fence, IdempotencyKey: t.digest,
	}, t.finish)
}

// overstay is how long a cancelled handler may run on before the log says so.
const overstay = 500 * time.Millisecond

// watchOverstay is for a task that has just been cancelled.
func (t *task) watchOverstay() {
	time.AfterFunc(overstay, func() {
		if !t.finished.Load() {
			t.lease.lane.log.Warn("the handler ignores its cancellation; its worker and lease stay taken until it returns",
				"hash", t.lease.lane.hash.Name, "field", t.field, "cause", context.Cause(t.ctx))
		}
	})
}

// withTimeout is for handlers that start now.
func (p *Processor) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if p.config.Timeout > 0 {
		return context.WithTimeoutCause(ctx, p.config.Timeout, ErrTimeout)
	}
	return context.WithCancel(ctx)
}

// invoke runs the handler and gives its outcome to deliver, however it ends.
func (p *Processor) invoke(ctx context.Context, doc *marks.Doc, e model.Entry, deliver func(outcome)) {
	began := time.Now()
	result, err := Result{}, errGoexit
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
			p.config.Logger.Error("the handler panicked", "hash", e.Hash, "field", e.Field, "error", err, "stack", string(debug.Stack()))
		}
		o := p.classify(doc, result, err, context.Cause(ctx))
		o.took = time.Since(began)
		deliver(o)
	}()
	result, err = p.handler(ctx, e)
}

var errGoexit = errors.New("the handler ended its goroutine without returning")

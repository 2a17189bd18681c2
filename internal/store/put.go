package store

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/hashclaim/hashclaim/internal/call"
)

// Write is a producer's value for a field.
type Write struct {
	Field, Value string
	// Over, if set, is what the field must still hold.
	Over *Value
}

func (w Write) guard() string {
	switch {
	case w.Over == nil || w.Over.Withheld():
		return ""
	case w.Over.Missing:
		return string(expectMissing)
	}
	return "=" + w.Over.Text
}

// PutSize is the most writes in one call. They cost less than claims do.
const PutSize = 256

// PutRequest is a batch of writes.
type PutRequest struct {
	Writes []Write
	// Due puts the fields in the due set. Without it, the replicas are asked for a sweep.
	Due bool
	// MaxSize is the size limit. If it is 0, the stored one counts, or else DefaultMaxSize.
	MaxSize, DefaultMaxSize int
}

// PutReply is what became of the writes, and the settings that they are read under.
type PutReply struct {
	// Codes has OK or Changed for each write. It is empty if a value is past MaxSize, and then nothing was written.
	Codes          []Code
	Added          int
	Marks, Members string
	MaxSize        int
}

var putScript = call.Load("put")

// producers are callers' names. A name makes one call at a time, so it needs only one receipt.
var producers = sync.Pool{New: func() any { return new(rand.Text()[:16] + ".p") }}

// Put writes values and wakes the replicas, in one round trip.
func (h *Hash) Put(ctx context.Context, q PutRequest) (reply PutReply, err error) {
	caller := producers.Get().(*string) // First, so that its calls are numbered in order.
	args := append(h.args(5+3*len(q.Writes)), sequence.Add(1), h.receiptLife(), q.MaxSize, q.DefaultMaxSize, q.Due)
	for _, w := range q.Writes {
		args = append(args, w.Field, w.guard(), w.Value)
	}
	err = h.run(ctx, putScript, keysFor(h.options.Prefix, h.Name, *caller), args, func(r *call.Reply) {
		reply = PutReply{[]Code(r.Text()), int(r.Int()), r.Text(), r.Text(), int(r.Int())}
	})
	if err == nil { // A call that failed may still be under way.
		producers.Put(caller)
	}
	return reply, err
}

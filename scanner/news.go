package scanner

import (
	"context"
	"slices"
	"time"

	"github.com/hashclaim/hashclaim/internal/store"
)

// newsGap is the least time between two looks at written fields. Every replica hears of every
// write, our own too, so a steady stream is taken in batches.
const newsGap = 10 * time.Millisecond

// listen subscribes to wake-ups, and to the server's own news of written fields.
func (s *Scanner) listen() {
	audience := store.Audience{Hashes: s.Hashes, Globs: s.Match}
	audience.Listen(s.ctx, s.rdb, s.Prefix, func(hash, field string) {
		s.follow(hash)
		s.wake(hash, field)
	})
	audience.ListenForWrites(s.ctx, s.rdb, func(hash string, fields []string) {
		s.follow(hash)
		s.reschedule(hash, func(f *feed) { f.hearOf(fields) })
	})
}

// hearOf notes written fields. In a backlog nearly all are our own. The caller holds the lock.
func (f *feed) hearOf(fields []string) {
	if f.inBacklog || f.paused {
		return
	}
	if len(f.written)+len(fields) > mostHints {
		f.hurry = true
		f.pollNow()
		return
	}
	f.written, f.sought = append(f.written, fields...), f.sought-len(fields)
	f.readyBy(f.newsAt)
}

// takeNews reads written fields with a plain command, and keeps those that may be pending.
func (f *feed) takeNews(ctx context.Context) error {
	f.mu.Lock()
	var fields []string
	if now := time.Now(); len(f.written) > 0 && !now.Before(f.newsAt) && len(f.fresh)+len(f.queue) < store.BatchSize {
		n := min(len(f.written), 4*store.BatchSize, f.hash.Fitting())
		fields, f.written = f.written[:n:n], f.written[n:]
		if len(f.written) == 0 {
			f.written, f.newsAt = nil, now.Add(jitter(newsGap))
		}
	}
	f.mu.Unlock()
	if len(fields) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, f.hash.Patience(f.failures))
	defer cancel()
	slices.Sort(fields)
	pairs, err := f.hash.Read(ctx, slices.Compact(fields))
	p := f.sortPage(pairs)
	p.unsure = nil // These are locked or have a result, most likely by our own writes.
	f.addPage(p)
	return err
}

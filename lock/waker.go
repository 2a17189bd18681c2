package lock

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/backoff"
)

// subscriptionLinger saves a busy locker from subscribing anew for each wait.
const subscriptionLinger = 250 * time.Millisecond

// waker tells a locker's waiters when it is their turn. They share one subscription, which exists
// only while some have to wait.
type waker struct {
	rdb     redis.UniversalClient
	channel string

	mu      sync.Mutex
	waiters map[string]chan struct{} // by token
	current *subscription
}

type subscription struct {
	live atomic.Bool
	idle *time.Timer
}

// add comes before a token's first call, so that no wake-up can come too early.
func (w *waker) add(token string) <-chan struct{} {
	woken := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiters[token] = woken
	return woken
}

func (w *waker) remove(token string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.waiters, token); len(w.waiters) == 0 && w.current != nil {
		w.current.idle.Reset(subscriptionLinger)
	}
}

// listen starts to subscribe if need be, and reports whether wake-ups are arriving.
func (w *waker) listen() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current == nil {
		ctx, stop := context.WithCancel(context.Background())
		s := &subscription{}
		s.idle = time.AfterFunc(subscriptionLinger, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			if len(w.waiters) == 0 && w.current == s {
				w.current = nil
				stop()
			}
		})
		w.current = s
		go w.keepSubscribed(ctx, s)
	}
	return w.current.live.Load()
}

// keepSubscribed gives up if pub/sub is denied. The waiters poll meanwhile.
func (w *waker) keepSubscribed(ctx context.Context, s *subscription) {
	for failures := 1; ; failures++ {
		if isLasting(w.receive(ctx, s)) || !backoff.Sleep(ctx, backoff.Redis.Delay(failures)) {
			return
		}
	}
}

func (w *waker) receive(ctx context.Context, s *subscription) error {
	pubsub := w.rdb.Subscribe(ctx, w.channel)
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = pubsub.Close() }) // Nothing else ends a Receive.
	defer s.live.Store(false)
	for {
		received, err := pubsub.Receive(ctx)
		if err != nil {
			return err
		}
		w.mu.Lock()
		if message, isMessage := received.(*redis.Message); isMessage {
			nudge(w.waiters[message.Payload])
		} else if !s.live.Swap(true) {
			for _, woken := range w.waiters { // Their turn may have come before we were listening.
				nudge(woken)
			}
		}
		w.mu.Unlock()
	}
}

func nudge(woken chan<- struct{}) {
	select {
	case woken <- struct{}{}:
	default:
	}
}

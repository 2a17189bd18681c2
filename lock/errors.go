package lock

import (
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/call"
)

var (
	// ErrHeld means that another holds the lock, or has been waiting for it.
	ErrHeld = errors.New("the lock is held by another")

	// ErrLost means that the lock ended, or may be about to, before it was released.
	ErrLost = errors.New("the lock was lost")

	// ErrNotReplicated means that fewer than [Config.Replicas] replicas had the lock in time.
	ErrNotReplicated = errors.New("too few replicas confirmed the lock")
)

// ConfigError says which setting cannot be used, and why.
type ConfigError struct {
	Field   string
	Problem string
}

func (e *ConfigError) Error() string { return e.Field + " " + e.Problem }

// isLasting reports whether a call would fail in the same way however long we waited.
func isLasting(err error) bool {
	if errors.Is(err, redis.ErrClosed) || errors.As(err, new(*ConfigError)) {
		return true
	}
	refusal, isRefusal := errors.AsType[redis.Error](err)
	if !isRefusal || call.IsNotReady(refusal) {
		return false
	}
	for _, code := range [...]string{"READONLY", "MOVED", "ASK", "OOM", "NOREPLICAS", "UNBLOCKED", "max number of clients"} {
		if redis.HasErrorPrefix(refusal, code) {
			return false
		}
	}
	return true
}

// Package lock provides named locks on Redis.
//
// A Redis lock cannot promise that only one process acts at a time. A holder that is frozen past
// its TTL wakes up believing that it still holds the lock, and a failover or an eviction can drop
// the key. Where that would do harm, have the guarded resource check [Lock.Fence]. The package
// assumes that a holder's clock and Redis's run at about the same rate, not that they agree.
//
// A lock is the string key <prefix>lock:<name>, set with NX and an expiry, so it excludes any other
// client that follows the usual recipe. It is renewed until it is released. If renewal cannot be
// confirmed, its context is cancelled with [ErrLost] before the key can have expired.
package lock

package main

import (
	"context"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/lock"
)

// acquire takes a named lock, and returns what releases it.
type acquire func(ctx context.Context, name string) (release func(context.Context) error, err error)

// locker is a lock library, with its defaults.
type locker struct {
	name string
	open func(*redis.Client) acquire
}

var ourLocker = locker{"hashclaim", func(rdb *redis.Client) acquire {
	locks := lock.New(rdb, lock.Config{})
	return func(ctx context.Context, name string) (func(context.Context) error, error) {
		held, err := locks.Acquire(ctx, name)
		if err != nil {
			return nil, err
		}
		return held.Release, nil
	}
}}

var redsyncLocker = locker{"redsync", func(rdb *redis.Client) acquire {
	locks := redsync.New(goredis.NewPool(rdb))
	return func(ctx context.Context, name string) (func(context.Context) error, error) {
		mutex := locks.NewMutex(name)
		return func(ctx context.Context) error {
			_, err := mutex.UnlockContext(ctx)
			return err
		}, mutex.LockContext(ctx)
	}
}}

var bsmLocker = locker{"bsm/redislock", func(rdb *redis.Client) acquire {
	locks := redislock.New(rdb)
	return func(ctx context.Context, name string) (func(context.Context) error, error) {
		held, err := locks.Obtain(ctx, name, 15*time.Second, nil)
		if err != nil {
			return nil, err
		}
		return held.Release, nil
	}
}}

package lock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/lock"
)

// exampleRedis stands in for your server.
func exampleRedis() (*redis.Client, func()) {
	server, err := miniredis.Run()
	if err != nil {
		log.Fatal(err)
	}
	return redis.NewClient(&redis.Options{Addr: server.Addr()}), server.Close
}

func ExampleLocker_Do() {
	rdb, stop := exampleRedis()
	defer stop()
	locker := lock.New(rdb, lock.Config{})

	err := locker.Do(context.Background(), "product:1", func(ctx context.Context) error {
		// With this context, the same lock is re-entered and not waited for.
		return locker.Do(ctx, "product:1", func(context.Context) error {
			fmt.Println("nobody else is here")
			return nil
		})
	})
	fmt.Println(err)
	// Output:
	// nobody else is here
	// <nil>
}

func ExampleLocker_Try() {
	rdb, stop := exampleRedis()
	defer stop()
	ctx, locker := context.Background(), lock.New(rdb, lock.Config{})

	first, err := locker.Try(ctx, "report")
	if err != nil {
		panic(err)
	}
	_, err = locker.Try(ctx, "report")
	fmt.Println("held:", errors.Is(err, lock.ErrHeld))
	fmt.Println("release:", first.Release(ctx))

	second, err := locker.Try(ctx, "report")
	if err != nil {
		panic(err)
	}
	fmt.Println("a higher fence:", second.Fence() > first.Fence())
	fmt.Println("release:", second.Release(ctx))
	// Output:
	// held: true
	// release: <nil>
	// a higher fence: true
	// release: <nil>
}

func ExampleLocker_Acquire() {
	rdb, stop := exampleRedis()
	defer stop()
	ctx, locker := context.Background(), lock.New(rdb, lock.Config{})
	rdb.SetNX(ctx, "lock:report", "another program", time.Minute)

	patience, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	_, err := locker.Acquire(patience, "report")
	fmt.Println("gave up:", errors.Is(err, context.DeadlineExceeded))
	// Output: gave up: true
}

func ExampleLocker_Retry() {
	rdb, stop := exampleRedis()
	defer stop()
	ctx, locker := context.Background(), lock.New(rdb, lock.Config{})
	rdb.SetNX(ctx, "lock:report", "another program", time.Minute)

	_, err := locker.Retry(ctx, "report", lock.RetryPolicy{MaxAttempts: 3, Backoff: 10 * time.Millisecond})
	fmt.Println(err)
	// Output: the lock is held by another
}

func ExampleNewRedlock() {
	var nodes []redis.UniversalClient
	for range 3 {
		rdb, stop := exampleRedis()
		defer stop()
		nodes = append(nodes, rdb)
	}
	err := lock.NewRedlock(nodes, lock.Config{}).Do(context.Background(), "migration", func(context.Context) error {
		fmt.Println("held on a majority")
		return nil
	})
	fmt.Println(err)
	// Output:
	// held on a majority
	// <nil>
}

func ExampleShards() {
	fmt.Println(lock.Shards{Name: "product"}.For("123456789"))
	fmt.Println(lock.Shards{Name: "product", Count: 1000}.For("123456789"))
	// Output:
	// product:shard:6
	// product:shard:262
}

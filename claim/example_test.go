package claim_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/model"
)

// exampleRedis stands in for your server, with one order in it.
func exampleRedis() (*redis.Client, func()) {
	server, err := miniredis.Run()
	if err != nil {
		log.Fatal(err)
	}
	server.HSet("orders", "1042", `{"Id":1042,"City":"Oslo"}`)
	return redis.NewClient(&redis.Options{Addr: server.Addr()}), server.Close
}

// drainOrders drains the hash, and prints how its order ended.
func drainOrders(rdb *redis.Client, handler claim.Handler) {
	ctx := context.Background()
	p, err := claim.New(rdb, claim.Config{Hashes: []string{"orders"}, Logger: slog.New(slog.DiscardHandler)}, handler)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := p.Drain(ctx); err != nil {
		log.Fatal(err)
	}
	client, err := claim.NewClient(rdb, claim.ClientConfig{})
	if err != nil {
		log.Fatal(err)
	}
	info, err := client.Show(ctx, "orders", "1042")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: %s%s\n", info.State, info.Result, info.Error)
}

type Order struct {
	ID   int64
	City string
}

func Example() {
	rdb, stop := exampleRedis()
	defer stop()

	p, err := claim.New(rdb, claim.Config{Hashes: []string{"orders"}, Workers: 32},
		claim.JSON(func(_ context.Context, e model.Entry, o Order) (claim.Result, error) {
			fmt.Printf("shipping %s to %s\n", e.Field, o.City)
			return claim.Text("shipped"), nil
		}))
	if err != nil {
		fmt.Println(err)
		return
	}
	summary, err := p.Drain(context.Background()) // or p.Run, which goes on until it is cancelled
	fmt.Println(summary.Done, "done, error:", err)
	// Output:
	// shipping 1042 to Oslo
	// 1 done, error: <nil>
}

func ExamplePermanent() {
	rdb, stop := exampleRedis()
	defer stop()

	drainOrders(rdb, claim.JSON(func(_ context.Context, _ model.Entry, o Order) (claim.Result, error) {
		return claim.Result{}, claim.Permanent(fmt.Errorf("we do not ship to %s", o.City))
	}))
	// Output: failed: we do not ship to Oslo
}

func ExampleRetryAfter() {
	rdb, stop := exampleRedis()
	defer stop()

	limited := true
	drainOrders(rdb, func(_ context.Context, e model.Entry) (claim.Result, error) {
		fmt.Println("attempt", e.Attempt)
		if limited {
			limited = false
			return claim.Result{}, claim.RetryAfter(10*time.Millisecond, errors.New("rate limited"))
		}
		return claim.Result{}, nil
	})
	// Output:
	// attempt 1
	// attempt 1
	// done: "ok"
}

func ExampleValue() {
	rdb, stop := exampleRedis()
	defer stop()

	drainOrders(rdb, func(context.Context, model.Entry) (claim.Result, error) {
		return claim.Value(map[string]int{"parcels": 2}), nil
	})
	// Output: done: {"parcels":2}
}

func ExampleHandler_middleware() {
	rdb, stop := exampleRedis()
	defer stop()

	announce := func(next claim.Handler) claim.Handler {
		return func(ctx context.Context, e model.Entry) (claim.Result, error) {
			fmt.Println("starting", e.Field)
			return next(ctx, e)
		}
	}
	drainOrders(rdb, announce(func(context.Context, model.Entry) (claim.Result, error) {
		return claim.Text("shipped"), nil
	}))
	// Output:
	// starting 1042
	// done: "shipped"
}

func ExampleClient_Status() {
	rdb, stop := exampleRedis()
	defer stop()

	client, err := claim.NewClient(rdb, claim.ClientConfig{})
	if err != nil {
		fmt.Println(err)
		return
	}
	status, err := client.Status(context.Background(), "orders")
	fmt.Println(status.Pending, "of", status.Total, "pending, error:", err)
	// Output: 1 of 1 pending, error: <nil>
}

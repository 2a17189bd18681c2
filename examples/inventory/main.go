// Command inventory sells a stock of 100 to 1,000 buyers from several processes, first without a
// lock and then with one. A sale reads the stock, takes a payment and writes the stock back, so
// without the lock the same item is sold many times.
//
//	go run ./examples/inventory -redis 127.0.0.1:6379
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/lock"
)

const (
	stock  = 100
	shops  = 4 // processes
	tills  = 10
	buyers = 1000

	stockKey = "inventory-example:stock"
	soldKey  = "inventory-example:sold"
)

func main() {
	address := flag.String("redis", "127.0.0.1:6379", "the server's host:port")
	shop := flag.String("shop", "", "be one of the processes: locked or unlocked")
	flag.Parse()

	ctx, rdb := context.Background(), redis.NewClient(&redis.Options{Addr: *address})
	var err error
	if *shop != "" {
		err = serve(ctx, rdb, *shop == "locked")
	} else if err = holdSale(ctx, rdb, "unlocked"); err == nil {
		err = holdSale(ctx, rdb, "locked")
	}
	if err != nil {
		log.Fatal(err)
	}
}

// sell serves one buyer. It is correct only if nobody else runs it at the same time.
func sell(ctx context.Context, rdb *redis.Client) error {
	left, err := rdb.Get(ctx, stockKey).Int()
	if err != nil || left == 0 {
		return err
	}
	time.Sleep(time.Millisecond) // the payment
	if err := rdb.Set(ctx, stockKey, left-1, 0).Err(); err != nil {
		return err
	}
	return rdb.Incr(ctx, soldKey).Err()
}

// serve is one process's share of the buyers.
func serve(ctx context.Context, rdb *redis.Client, locked bool) error {
	locker := lock.New(rdb, lock.Config{Prefix: "inventory-example:"})
	return together(tills, func() (err error) {
		for i := 0; i < buyers/shops/tills && err == nil; i++ {
			if locked {
				err = locker.Do(ctx, "product:1", func(ctx context.Context) error { return sell(ctx, rdb) })
			} else {
				err = sell(ctx, rdb)
			}
		}
		return err
	})
}

// holdSale fills the stock, runs the shops and prints what they sold.
func holdSale(ctx context.Context, rdb *redis.Client, mode string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := rdb.MSet(ctx, stockKey, stock, soldKey, 0).Err(); err != nil {
		return fmt.Errorf("cannot fill the stock; check -redis: %w", err)
	}
	defer rdb.Del(ctx, stockKey, soldKey)
	err = together(shops, func() error {
		shop := exec.Command(self, "-redis", rdb.Options().Addr, "-shop", mode)
		shop.Stderr = os.Stderr
		return shop.Run()
	})
	if err != nil {
		return err
	}
	sold, err := rdb.Get(ctx, soldKey).Int()
	if err == nil {
		fmt.Printf("%s: sold %d of %d\n", mode, sold, stock)
	}
	return err
}

func together(n int, f func() error) error {
	errs := make([]error, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { errs[i] = f() })
	}
	all.Wait()
	return errors.Join(errs...)
}

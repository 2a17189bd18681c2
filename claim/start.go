package claim

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/nodes"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/internal/work"
)

func (p *Processor) start(ctx context.Context) (*run, error) {
	search, err := p.open(ctx, true)
	if err != nil {
		return nil, err
	}
	if hashes := slices.Concat(search.Hashes, search.Matched); p.config.Exclusive && len(hashes) > 0 {
		if err := p.checkLock(ctx, search.Open(hashes[0])); err != nil {
			return nil, err
		}
	}
	nodes.WarnOfEviction(ctx, p.rdb, func(message string) { p.config.Logger.Warn(message) })
	return newRun(ctx, p, search), nil
}

// open finds the hashes, and checks that each named one can be read or, with forWork, processed.
func (p *Processor) open(ctx context.Context, forWork bool) (work.Search, error) {
	c := &p.config
	options := store.Options{
		Prefix: c.Prefix, Caller: newCallerID(), Marks: string(c.Marks), Members: p.rules.Names.String(),
		Lease: c.Lease, MaxSize: c.MaxSize, OnChange: string(c.OnChange), Every: c.Every, FreesMemory: c.OnDone == OnDoneDelete,
		Rate: c.Rate, MaxActive: c.MaxActive,
	}
	search := work.Search{
		Hashes: c.Hashes, Match: c.Match, Prefix: c.Prefix, Rules: p.rules, Poll: c.Poll, Exclusive: c.Exclusive,
		Open: func(hash string) *store.Hash { return store.Open(p.rdb, hash, options) },
	}

	for _, hash := range c.Hashes {
		err := p.whenReady(ctx, func() error {
			try, cancel := context.WithTimeout(ctx, nodes.Patience)
			defer cancel()
			description, err := search.Open(hash).Describe(try, forWork)
			if err == nil && description.Length == 0 {
				c.Logger.Warn("the hash does not exist, so it counts as empty; check its name", "hash", hash)
			}
			return err
		})
		if err != nil {
			return search, err
		}
	}
	err := p.whenReady(ctx, func() (err error) {
		search.Matched, err = store.Match(ctx, p.rdb, c.Match)
		return err
	})
	if err == nil && len(c.Match) > 0 && len(search.Matched) == 0 {
		c.Logger.Warn("no hash matches yet; check the glob", "match", strings.Join(c.Match, " "))
	}
	return search, err
}

// whenReady waits for a server that is there but not ready, such as one that is loading its data.
func (p *Processor) whenReady(ctx context.Context, try func() error) error {
	for failures := 1; ; failures++ {
		switch err := try(); {
		case err == nil || store.IsLasting(err):
			return err
		case !call.IsNotReady(err):
			return fmt.Errorf("cannot use Redis%s: %w", call.Address(p.rdb), err)
		case failures == 1:
			p.config.Logger.Warn("waiting for Redis to be ready", "error", err)
		}
		backoff.Sleep(ctx, backoff.Redis.Delay(failures))
	}
}

var unfitForID = regexp.MustCompile(`[^\w-]`)

// newCallerID names one run. Its host and process are for operators; its random part makes it unique.
func newCallerID() string {
	host, _ := os.Hostname() // It is only a hint.
	host, _, _ = strings.Cut(host, ".")
	return fmt.Sprintf("%s:%d:%s", unfitForID.ReplaceAllString(host, "_"), os.Getpid(), strings.ToLower(rand.Text()[:12]))
}

package claim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/engine"
	"github.com/hashclaim/hashclaim/internal/nodes"
	"github.com/hashclaim/hashclaim/internal/slot"
	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
)

// target is the hash that gets the outputs, if any, and the field that names it.
func (c Config) target() (hash, field string) {
	if c.Split != "" {
		return c.Split, "Split"
	}
	return c.Then, "Then"
}

func (c Config) checkThen() error {
	target, field := c.target()
	if target == "" {
		return nil
	}
	if len(c.Hashes) != 1 || len(c.Match) > 0 {
		return &ConfigError{field, "needs exactly one hash to work on, and no glob: fields of one name would overwrite each other; run a replica for each"}
	}
	return cmp.Or(
		check(c.Then == "" || c.Split == "", "Split", "cannot go with --then (Config.Then); pass the joined result on from a task that comes after this one"),
		check(target != c.Hashes[0], field, "must name another hash than the one that is worked on; --output entry (claim.Replace) rewrites an entry in place"),
		check(!store.IsOurs(target), field, "names one of hashclaim's own keys; choose another name"),
	)
}

// checkThenSlot fails unless one script can reach both hashes.
func (p *Processor) checkThenSlot(ctx context.Context) error {
	source := p.config.Hashes[0]
	target, field := p.config.target()
	_, isCluster := call.Unwrap(p.rdb).(*redis.ClusterClient)
	if slot.SameTag(source, target) || isCluster && slot.Same(source, target) || !errors.Is(call.RequireOneServer(ctx, p.rdb), call.ErrHiddenServers) {
		return nil
	}
	return &ConfigError{field, fmt.Sprintf("must name a hash in the same Cluster slot as %q, and %q is not; put the same tag in braces in its name, as in %q",
		source, target, slot.Beside(source, target))}
}

// openThen checks that outputs can be passed on or, without forWork, that their hash can be read.
func (p *Processor) openThen(ctx context.Context, forWork bool) (then engine.Then, err error) {
	if target, _ := p.config.target(); target == "" {
		return then, nil
	}
	if err := p.checkThenSlot(ctx); err != nil {
		return then, err
	}
	then.Reread = func(ctx context.Context, last *store.Target) (*store.Target, error) {
		return p.readTarget(ctx, last, forWork)
	}
	err = p.whenReady(ctx, func() (err error) {
		try, cancel := context.WithTimeout(ctx, nodes.CallTimeout)
		defer cancel()
		if then.Target, err = then.Reread(try, &store.Target{Rules: p.rules}); err == nil && forWork {
			_, err = then.Target.Hash.Describe(try, true)
		}
		return err
	})
	return then, err
}

// readTarget goes by the target's stored marks, or else its live replicas', or else those of last. With forWork
// it has a hash for children know of their parents.
func (p *Processor) readTarget(ctx context.Context, last *store.Target, forWork bool) (*store.Target, error) {
	c := &p.config
	target, _ := c.target()
	client := newClient(store.New(p.rdb, c.Prefix, nil), ClientConfig{})
	client.defaults = state.Terms{MaxSize: last.Rules.MaxSize, Lease: c.Lease}
	h, err := client.open(ctx, target, openOptions{anyTask: true, askReplicas: true, fallback: &marking{last.Rules.Sidecar, last.Rules.Members}})
	switch {
	case err != nil || c.Split == "":
	case h.Task != MainTask:
		err = store.Lasting(fmt.Errorf("hash %q has no task main, whose results are those of children; run a replica there without --task (Config.Task)", target))
	case forWork:
		err = h.addParent(ctx, state.Parent{Hash: state.HashName(c.Hashes[0]), Task: c.Task})
	}
	if err != nil {
		return nil, err
	}
	return &store.Target{Hash: h.Hash, Rules: h.rules, Stored: h.stored.Stored}, nil
}

// addParent lists a task among those that have children in the hash, unless it is already.
func (h *openHash) addParent(ctx context.Context, parent state.Parent) error {
	if task := h.View().Task; task != nil && slices.Contains(task.Parents, parent) {
		return nil
	}
	return h.amend(ctx, func(task *state.Task, _ int64) error {
		task.Parents = append(slices.DeleteFunc(task.Parents, func(p state.Parent) bool { return p == parent }), parent)
		return nil
	})
}

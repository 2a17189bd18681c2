package metrics

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
)

// Redis is a [prometheus.Collector] of the latency and the errors of a client's calls. It is a
// [redis.Hook]: add it to the client before the client is used.
type Redis struct {
	collectors
	commands        map[string]*callSeries
	pipeline, other *callSeries
}

type callSeries struct {
	took   prometheus.Observer
	errors prometheus.Counter
}

// NewRedis returns a collector. Commands that hashclaim seldom or never sends are labelled "other".
func NewRedis() *Redis {
	r := &Redis{}
	took := r.histogram("redis_duration_seconds", "How long calls to Redis took, with the client's own retries.", callBuckets, "command")
	failed := r.counter("redis_errors_total", "Calls to Redis that failed, after the client's own retries.", "command")
	series := func(command string) *callSeries {
		return &callSeries{took.WithLabelValues(command), failed.WithLabelValues(command)}
	}
	script := series("script")
	r.commands = map[string]*callSeries{"eval": script, "evalsha": script, "hscan": series("hscan"), "scan": series("scan"), "ping": series("ping")}
	r.pipeline, r.other = series("pipeline"), series(otherLabel)
	return r
}

// DialHook implements [redis.Hook]. A failed dial counts as the failure of its call.
func (*Redis) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessHook implements [redis.Hook].
func (r *Redis) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if isHandshake(cmd) {
			return next(ctx, cmd)
		}
		began := time.Now()
		err := next(ctx, cmd)
		cmp.Or(r.commands[cmd.Name()], r.other).count(began, err)
		return err
	}
}

// ProcessPipelineHook implements [redis.Hook].
func (r *Redis) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if slices.ContainsFunc(cmds, isHandshake) {
			return next(ctx, cmds)
		}
		began := time.Now()
		err := next(ctx, cmds)
		r.pipeline.count(began, err)
		return err
	}
}

// isHandshake reports whether go-redis tries this on each new connection, and does without it.
func isHandshake(cmd redis.Cmder) bool {
	name := cmd.Name()
	return name == "hello" || name == "client"
}

func (s *callSeries) count(began time.Time, err error) {
	s.took.Observe(time.Since(began).Seconds())
	if err != nil && !errors.Is(err, redis.Nil) && !errors.Is(err, context.Canceled) && !redis.HasErrorPrefix(err, "NOSCRIPT") {
		s.errors.Inc()
	}
}

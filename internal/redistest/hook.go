package redistest

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"
)

// ScriptHook is a go-redis hook around script calls. send makes the call.
type ScriptHook func(cmd redis.Cmder, send func() error) error

// SendTwice makes every script call twice and keeps the second reply, as if the first were lost.
var SendTwice = ScriptHook(func(_ redis.Cmder, send func() error) error {
	if err := send(); err != nil {
		return err
	}
	return send()
})

// DialHook implements redis.Hook.
func (ScriptHook) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessPipelineHook implements redis.Hook.
func (ScriptHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// ProcessHook implements redis.Hook.
func (h ScriptHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !strings.HasPrefix(cmd.Name(), "eval") {
			return next(ctx, cmd)
		}
		return h(cmd, func() error { return next(ctx, cmd) })
	}
}

package call

import (
	"context"
	"regexp"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/lua"
)

var includeLine = regexp.MustCompile(`(?m)^--#include (\w+)\r?$`)

// Script is one of the embedded scripts.
type Script struct {
	script *redis.Script
}

// Load assembles the script of this name. It panics if a file is not embedded.
func Load(name string) Script {
	source := includeLine.ReplaceAllStringFunc(read(name), func(line string) string {
		return read("include/" + includeLine.FindStringSubmatch(line)[1])
	})
	return Script{redis.NewScript(source)}
}

func read(name string) string {
	source, err := lua.Files.ReadFile(name + ".lua")
	if err != nil {
		panic(err)
	}
	return string(source)
}

// Run calls the script as Do would. A reply that is not a list is read as a list of one.
func (s Script) Run(ctx context.Context, rdb redis.Scripter, keys []string, args Args) (*Reply, error) {
	value, err := Do(ctx, func() (any, error) { return s.script.Run(ctx, rdb, keys, args...).Result() })
	if err != nil {
		suspectFailover(ctx, rdb, err)
		return nil, err
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	return &Reply{items: items, err: new(error)}, nil
}

// Args are a script's arguments, in the form that go-redis takes. It sends true as "1".
type Args []any

// Strings appends each item.
func (a Args) Strings(items []string) Args {
	for _, item := range items {
		a = append(a, item)
	}
	return a
}

// List appends the number of items, then each item.
func (a Args) List(items []string) Args {
	return append(a, len(items)).Strings(items)
}

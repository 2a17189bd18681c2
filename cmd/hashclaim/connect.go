package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/call"
)

const connectPatience = 4 * time.Second

// server is a parsed --redis. Making its client does not touch the network.
type server struct {
	redis.UniversalClient
	address string // for messages, with no credentials
	url     *url.URL
}

var errBadURL = errors.New("is neither host:port nor a URL such as redis://user:password@host:6379/0 (percent-encode the password's special characters)")

// parseServer never quotes its input, or what go-redis says of it: a password may be anywhere in a bad URL.
func parseServer(text string) (*server, error) {
	if !strings.Contains(text, "://") {
		text = "redis://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Fragment != "" || u.Scheme != "unix" && strings.Contains(u.Path, "@") ||
		u.User == nil && u.RawQuery != "" && strings.Contains(strings.SplitN(u.RawQuery, "=", 2)[0], "@") {
		return nil, errBadURL
	}
	s := &server{url: u}
	switch query := u.Query(); {
	case query.Has("master_name"):
		options, err := redis.ParseFailoverURL(text)
		if err != nil {
			return nil, errBadURL
		}
		s.UniversalClient, s.address = redis.NewFailoverClient(options), strings.Join(options.SentinelAddrs, ", ")
	case query.Has("addr"):
		return s, s.useCluster()
	default:
		options, err := redis.ParseURL(text)
		if err != nil {
			return nil, errBadURL
		}
		s.UniversalClient, s.address = redis.NewClient(options), options.Addr
	}
	return s, nil
}

func (s *server) useCluster() error {
	options, err := redis.ParseClusterURL(s.url.String())
	if err != nil {
		return errBadURL
	}
	s.UniversalClient, s.address = redis.NewClusterClient(options), strings.Join(options.Addrs, ", ")
	return nil
}

// check fails unless the server answers. It switches to a Cluster client if that is a Cluster's node.
func (s *server) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectPatience)
	defer cancel()
	if err := s.ping(ctx, "--redis"); err != nil {
		return err
	}
	rdb := s.UniversalClient
	if _, isSingle := rdb.(*redis.Client); isSingle && isClusterNode(ctx, rdb) {
		_ = rdb.Close()
		return s.useCluster()
	}
	return nil
}

// ping explains a server that does not answer, in terms of the flag that named it.
func (s *server) ping(ctx context.Context, flag string) error {
	ctx, cancel := context.WithTimeout(ctx, connectPatience)
	defer cancel()
	rdb := s.UniversalClient
	_, err := call.Do(ctx, func() (string, error) { return rdb.Ping(ctx).Result() })
	switch {
	case err == nil || call.IsNotReady(err) || redis.IsPermissionError(err):
		return nil
	case redis.IsAuthError(err) || redis.HasErrorPrefix(err, "AUTH"):
		return fmt.Errorf("cannot log in to Redis at %s: the user or password is wrong or missing; give them as %s redis://user:password@host:port", s.address, flag)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer from Redis at %s within %v; check %s, and whether it needs TLS (rediss://)", s.address, connectPatience, flag)
	}
	return fmt.Errorf("cannot reach Redis at %s: %w; check that it is running, or set %s", s.address, err, flag)
}

// isClusterNode asks HELLO, which no ACL can deny.
func isClusterNode(ctx context.Context, rdb redis.UniversalClient) bool {
	hello := redis.NewMapStringInterfaceCmd(ctx, "HELLO")
	_, err := call.Do(ctx, func() (struct{}, error) { return struct{}{}, rdb.Process(ctx, hello) })
	return err == nil && hello.Val()["mode"] == "cluster"
}

// connect builds something on a client of a server that has answered. It first builds it on one
// that has not touched the network, so that a usage error is reported as one wherever the server is.
func connect[T any](ctx context.Context, a *app, build func(redis.UniversalClient) (T, error)) (T, redis.UniversalClient, error) {
	var built T
	s, err := parseServer(a.redis)
	if err != nil {
		return built, nil, usagef("--redis %w", err)
	}
	if built, err = build(s.UniversalClient); err != nil {
		return built, nil, err
	}
	if err = s.check(ctx); err != nil {
		return built, nil, err
	}
	built, err = build(s.UniversalClient)
	return built, s.UniversalClient, err
}

// clientFlags are the settings of the commands that read entries' states.
type clientFlags struct {
	claim.ClientConfig
}

func (f *clientFlags) register(flags *pflag.FlagSet) {
	flags.StringVar((*string)(&f.Marks), "marks", "", "inline or sidecar, for a hash that no replica has claimed from yet")
	flags.StringSliceVar(&f.Members, "members", nil, "the marks' three `NAMES`, likewise")
	flags.DurationVar(&f.Lease, "lease", 0, "how long another program's mark counts (default: the replicas', or 15s)")
	flags.Var((*byteSize)(&f.MaxSize), "max-size", "entries larger than this are invalid (default: the replicas', or 8MiB)")
}

func (a *app) client(ctx context.Context, flags clientFlags) (*claim.Client, redis.UniversalClient, error) {
	flags.Prefix = a.prefix
	return connect(ctx, a, func(rdb redis.UniversalClient) (*claim.Client, error) {
		return claim.NewClient(rdb, flags.ClientConfig)
	})
}

var credentials = regexp.MustCompile(`(://[^:/@\s]*:)\S*(@)|(password=)[^&\s"]*`)

// hideCredentials is for messages that quote an argument, which may be a misplaced URL.
func hideCredentials(message string) string {
	return credentials.ReplaceAllString(message, "$1$3***$2")
}

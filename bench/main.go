// Bench measures hashclaim beside its peers, on Redis servers that it starts. See README.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9/logging"
)

// scenario is one section of the page.
type scenario struct {
	name, title string
	run         func(*bench, context.Context, *report) error
}

var scenarios = []scenario{
	{"settings", "The peers' settings", (*bench).trySettings},
	{"throughput", "Beside the queues", (*bench).throughput},
	{"large", "Entries of 10 KB", (*bench).largeEntries},
}

// sizes say how much is measured. The targets are stated for the defaults.
type sizes struct {
	entries, million   int
	rounds, sideRounds int
	samples            int
	settle, window     time.Duration
}

var defaultSizes = sizes{entries: 100_000, million: 1_000_000, rounds: 5, sideRounds: 3, samples: 1000, settle: 15 * time.Second, window: 20 * time.Second}

// bench is one run.
type bench struct {
	sizes
	out                  string
	redis, notifyRedis   string // programs
	version, bullVersion string // the latter is empty without BullMQ
	command              string

	best map[*contender]settings
}

func main() {
	serveJob()
	log.SetFlags(log.Ltime)
	logging.Disable()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	exitOn(err)
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	b := &bench{sizes: defaultSizes, redis: findServer(), best: map[*contender]settings{}}
	chosen, withBull, err := b.parse(args)
	if err != nil {
		return err
	}
	if b.redis == "" {
		return errors.New("there is no redis-server on PATH; install one, or set REDIS_SERVER to its path")
	}
	if b.version, err = serverVersion(ctx, b.redis); err != nil {
		return err
	}
	if withBull {
		if b.bullVersion, err = installBull(ctx); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(b.out, 0o755); err != nil {
		return err
	}
	for _, s := range chosen {
		if err := b.play(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", s.name, cmp.Or(context.Cause(ctx), err))
		}
	}
	return nil
}

func findServer() string {
	redisPath, _ := exec.LookPath("redis-server")
	valkeyPath, _ := exec.LookPath("valkey-server")
	return cmp.Or(os.Getenv("REDIS_SERVER"), redisPath, valkeyPath)
}

func (b *bench) parse(args []string) (chosen []scenario, withBull bool, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&b.out, "out", "../docs", "the `folder` for speed.md and speed.svg, from bench/")
	flags.BoolVar(&withBull, "bullmq", true, "measure BullMQ too, if Node is installed")
	flags.IntVar(&b.entries, "entries", b.entries, "entries in a round")
	flags.IntVar(&b.rounds, "rounds", b.rounds, "rounds of throughput and locks")
	flags.IntVar(&b.sideRounds, "side-rounds", b.sideRounds, "rounds of the other scenarios")
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), "Usage: go run -C bench . [FLAGS] [SCENARIO...]\n\nExample: go run -C bench . -out /tmp/speed -entries 20000 throughput\n\nScenarios (default all):\n")
		for _, s := range scenarios {
			fmt.Fprintf(flags.Output(), "  %-12s%s\n", s.name, s.title)
		}
		fmt.Fprint(flags.Output(), "\nFlags:\n")
		flags.PrintDefaults()
	}
	_ = flags.Parse(args) // It exits on an error.
	if min(b.entries, b.million, b.rounds, b.sideRounds, b.samples) < 1 || b.window <= 0 {
		return nil, false, errors.New("sizes, rounds and the window must be positive")
	}

	// The page gets the command without this machine's paths.
	words := []string{"go run -C bench ."}
	flags.Visit(func(f *flag.Flag) {
		if f.Name != "out" && f.Name != "notify-server" {
			words = append(words, "-"+f.Name+"="+f.Value.String())
		}
	})
	names := flags.Args()
	b.command = strings.Join(append(words, names...), " ")

	for _, name := range names {
		if !slices.ContainsFunc(scenarios, func(s scenario) bool { return s.name == name }) {
			return nil, false, fmt.Errorf("there is no scenario %q; -help lists them, and flags go before them", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return len(names) > 0 && !slices.Contains(names, s.name) }), withBull, nil
}

// play runs a scenario and publishes it at once, so that a later failure loses nothing.
func (b *bench) play(ctx context.Context, s scenario) error {
	log.Print(s.name)
	var r report
	if err := s.run(b, ctx, &r); err != nil {
		return err
	}
	r.say("<sub>%s on loopback; %s. `%s`</sub>", b.version, describeMachine(), b.command)
	fmt.Printf("\n## %s\n\n%s", s.title, &r.body)
	for i := range r.targets {
		t := &r.targets[i]
		if b.sizes != defaultSizes {
			t.verdict += ", at other sizes"
		}
		fmt.Printf("%s: %s (%s): %s\n", t.what, t.figure, t.goal, t.verdict)
	}
	return publish(b.out, s, &r)
}

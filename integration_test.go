//go:build unix

// The tests in this folder run the built command, as real processes on real servers.
package hashclaim_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/await"
	"github.com/hashclaim/hashclaim/internal/synthetic"
)

func TestThreeReplicasDrain100000(t *testing.T) {
	s := newShell(t)
	const entries = 100_000
	s.run(0, "seed", "load", "--entries", strconv.Itoa(entries))
	var replicas []*process
	for range 3 {
		replicas = append(replicas, s.start("run", "load", "--drain", "--workers", "256", "--synthetic", "0s", "--lease", "1h", "--log-level", "debug"))
	}

	handled := map[string]int{}
	for _, p := range replicas {
		require.Equal(t, 0, p.wait())
		assert.Regexp(t, `^this replica: [1-9]\d* done, 0 failed, 0 retried, 0 dropped, 0 lost`, p.stdout.String())
		for line := range strings.Lines(p.stderr.String()) {
			_, rest, isDone := strings.Cut(line, "msg=done hash=load field=")
			require.True(t, isDone, line)
			handled[strings.Fields(rest)[0]]++
		}
	}
	stored := s.rdb.HGetAll(t.Context(), "load").Val()
	require.Len(t, stored, entries)
	for n := 1; n <= entries; n++ {
		field := synthetic.Field(n)
		own, marks, _ := strings.Cut(stored[field], `,"Locked":false,"LockedTime":`)
		require.Equal(t, 1, handled[field], field)
		require.Equal(t, synthetic.Entry(n, synthetic.DefaultSize), own+"}")
		require.Equal(t, `,"ProcessedResult":"ok"}`, marks[10:])
	}
}

func TestKilledReplica(t *testing.T) {
	s := newShell(t)
	// Sweeps are put off, so only the lease can lead the heir to these entries among the rest.
	s.run(0, "seed", "orders", "--entries", "5000")
	doomed := s.start(sh(`sleep 600 & echo "$HASHCLAIM_FIELD $$ $!" >> held; wait`, "run", "orders", "--workers", "2", "--lease", "2s")...)
	held := s.lines("held", 2)
	s.run(0, "run", "orders", "--synthetic", "0s", "--workers", "128", "--limit", "4998")
	s.start(sh(`echo "$HASHCLAIM_FIELD $HASHCLAIM_ATTEMPT" >> taken`, "run", "orders", "--poll", "1h", "--lease", "1h")...)

	doomed.signal(syscall.SIGKILL)
	var want []string
	for _, line := range held {
		parts := strings.Fields(line)
		s.waitEnded(parts[1])
		s.waitEnded(parts[2])
		want = append(want, parts[0]+" 2")
	}
	assert.ElementsMatch(t, want, s.lines("taken", 2))
	await.Until(t, "the results", func() bool { return s.status().Done == 5000 })
}

func TestFrozenReplica(t *testing.T) {
	s := newShell(t)
	s.put("a", `{"v":1}`)
	frozen := s.start(sh(`echo $HASHCLAIM_FENCE >> fences; `+untilFile("go")+`echo old`, "run", "orders", "--lease", "1s")...)
	s.lines("fences", 1)
	frozen.signal(syscall.SIGSTOP)
	s.write("go", "")
	s.run(0, sh(`echo $HASHCLAIM_FENCE >> fences; echo new`, "run", "orders", "--drain")...)

	frozen.signal(syscall.SIGCONT)
	frozen.stderr.WaitFor(t, "the result was refused")
	assert.JSONEq(t, `"new"`, string(s.show("a").Result))
	fences := s.lines("fences", 2)
	assert.Less(t, fences[0], fences[1])
}

func TestEntryThatKillsItsReplica(t *testing.T) {
	s := newShell(t)
	s.put("a", `{"v":1}`, "b", `{"v":2}`, "c", `{"v":3}`, "poison", `{"v":4}`)
	// The others are still running whenever the poison strikes, unless they run alone.
	const script = `if [ $HASHCLAIM_FIELD = poison ]; then kill -9 $PPID; fi; [ $HASHCLAIM_ATTEMPT -ge 3 ] || sleep 600`
	deaths := 0
	for ; s.start(sh(script, "run", "orders", "--drain", "--lease", "1s", "--max-attempts", "1")...).wait() == -1; deaths++ {
		require.Less(t, deaths, 3)
	}
	assert.Equal(t, 3, deaths)
	assert.Equal(t, claim.Status{Hash: "orders", Total: 4, Done: 3, Failed: 1}, s.status())
	poison := s.show("poison")
	assert.Contains(t, poison.Error, "lease was lost 3 times")
	assert.Contains(t, string(poison.Value), `"Locked":false`)
}

func TestSigtermUnderLoad(t *testing.T) {
	s := newShell(t)
	s.run(0, "seed", "orders", "--entries", "500")
	p := s.start(sh(`echo >> started; `+untilFile("go"), "run", "orders", "--workers", "4", "--drain")...)
	s.lines("started", 4)
	p.signal(syscall.SIGTERM)
	p.stderr.WaitFor(t, "stopping")
	s.write("go", "")
	assert.Equal(t, 0, p.wait())
	assert.Equal(t, claim.Status{Hash: "orders", Total: 500, Done: 4, Pending: 496}, s.status())
}

func TestSigtermThatAlsoReachesTheCommandSpendsNoAttempt(t *testing.T) {
	s := newShell(t)
	s.put("a", `{"v":1}`)
	s.run(0, sh(`kill -TERM $PPID $$`, "run", "orders", "--max-attempts", "1")...)
	entry := s.show("a")
	assert.Equal(t, "pending", entry.State)
	assert.Zero(t, entry.Attempts)
}

func TestSecondSignalSkipsTheGrace(t *testing.T) {
	s := newShell(t)
	s.put("a", `{"v":1}`, "deaf", `{"v":2}`)
	const script = `if [ $HASHCLAIM_FIELD = deaf ]; then trap '' TERM; else trap 'exit 0' TERM; fi; sleep 600 & echo $! >> children; wait`
	p := s.start(sh(script, "run", "orders", "--grace", "1h")...)
	children := s.lines("children", 2)
	p.signal(syscall.SIGINT)
	p.stderr.WaitFor(t, "stopping")
	p.signal(syscall.SIGINT)
	assert.Equal(t, 0, p.wait())
	s.waitEnded(children[0])
	s.waitEnded(children[1])
	assert.Equal(t, shown{State: "pending", Result: []byte("null"), Value: []byte(`{"v":1}`)}, s.show("a"))
	assert.Equal(t, 2, s.status().Pending)
}

func TestCommandContract(t *testing.T) {
	s := newShell(t)
	const odd = "$(touch pwned); `x` *"
	s.put(odd, `{"v": 1}`, "permanent", `{"v":2}`, "retried", `{"v":3}`, "slow", `{"v":4}`, "nul\x00", `{"v":5}`)
	out := s.run(3, sh(`case $HASHCLAIM_FIELD in
		permanent) echo "no such address" >&2; exit 65;;
		retried) yes noise | head -n 9999 >&2; echo "try $HASHCLAIM_ATTEMPT" >&2; exit 1;;
		slow) sleep 600;;
		*) printf '%s|%s|%s|%s\n\n' "$HASHCLAIM_HASH" "$HASHCLAIM_FIELD" "$(cat)" "${#HASHCLAIM_IDEMPOTENCY_KEY}";;
		esac`, "run", "orders", "--drain", "--max-attempts", "2", "--backoff", "0", "--timeout", "2s")...).stdout.String()

	assert.Contains(t, out, "orders: 5 in all, 1 done, 4 failed, 0 invalid")
	assert.JSONEq(t, strconv.Quote("orders|"+odd+`|{"v": 1}|32`+"\n"), string(s.show(odd).Result))
	assert.NoFileExists(t, s.dir+"/pwned")
	assert.Equal(t, shown{State: "failed", Attempts: 1, Error: "no such address", Result: []byte("null"), Value: []byte(`{"v":2}`)}, s.show("permanent"))
	assert.Regexp(t, "noise\ntry 2$", s.show("retried").Error)
	assert.Contains(t, s.show("slow").Error, "timed out after 2s")
	assert.Contains(t, s.run(0, "ls", "orders").stdout.String(), "NUL byte")
}

func TestCommandsThatMisbehave(t *testing.T) {
	s := newShell(t)
	large := `{"Pad":"` + strings.Repeat("x", 1<<20) + `"}`
	s.put("child", large, "deaf", large, "endless", large)
	s.run(3, sh(`case $HASHCLAIM_FIELD in
		child) sleep 600 & echo $! > child; echo left;;
		deaf) echo unread;;
		endless) exec yes;;
		esac`, "run", "orders", "--drain")...)

	assert.JSONEq(t, `"left"`, string(s.show("child").Result))
	s.waitEnded(s.lines("child", 1)[0])
	assert.JSONEq(t, `"unread"`, string(s.show("deaf").Result))
	assert.Contains(t, s.show("endless").Error, "--max-size")
}

func TestOutputs(t *testing.T) {
	s := newShell(t)
	for _, c := range []struct{ flag, want string }{
		{"--output=json", `{"v":1,"Locked":false,"LockedTime":0,"ProcessedResult":{"n": 1.50}}`},
		{"--output=entry", `{"n": 1.50,"Locked":false,"LockedTime":0,"ProcessedResult":"ok"}`},
		{"--on-done=delete", ``},
	} {
		s.put("a", `{"v":1}`)
		args := sh(`echo '{"n": 1.50}'`, "run", "orders", c.flag)
		assert.Contains(t, s.run(0, append([]string{"run", "--dry-run"}, args[1:]...)...).stdout.String(), "orders a would be done")
		assert.Equal(t, `{"v":1}`, s.rdb.HGet(t.Context(), "orders", "a").Val())

		s.run(0, append([]string{"run", "--drain"}, args[1:]...)...)
		assert.Equal(t, c.want, regexp.MustCompile(`\d{10}`).ReplaceAllString(s.rdb.HGet(t.Context(), "orders", "a").Val(), "0"))
	}
}

func TestSilentCommandErasesNoValue(t *testing.T) {
	s := newShell(t)
	s.put("a", "precious")
	s.run(3, "run", "orders", "--drain", "--marks", "sidecar", "--output", "entry", "--", "true")
	assert.Equal(t, "precious", s.rdb.HGet(t.Context(), "orders", "a").Val())
	assert.Contains(t, s.show("a").Error, "printed nothing")
}

func TestRoundsOnThreeReplicas(t *testing.T) {
	for name, flags := range map[string][]string{"inline": nil, "exclusive sidecar": {"--exclusive", "--marks", "sidecar"}} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.put("a", `{"N":0}`, "b", `{"N":0}`, "c", `{"N":0}`)
			s.write("transform", `#!/bin/sh
n=$(sed 's/{"N":\([0-9]*\).*/\1/')
echo "$n $HASHCLAIM_FENCE" >> "$HASHCLAIM_FIELD.runs"
echo "{\"N\":$((n + 1))}"`)
			for range 3 {
				s.start(slices.Concat([]string{"run", "orders", "--every", "1s", "--output", "entry"}, flags, []string{"--", "./transform"})...)
			}
			for _, field := range []string{"a", "b", "c"} {
				var last int64
				for round, line := range s.lines(field+".runs", 3) {
					var n int
					var fence int64
					_, err := fmt.Sscan(line, &n, &fence)
					require.NoError(t, err)
					assert.Equal(t, round, n)
					assert.GreaterOrEqual(t, fence-last, (999 * time.Millisecond).Microseconds())
					last = fence
				}
			}
		})
	}
}

func TestMatchOnRunAndStatus(t *testing.T) {
	s := newShell(t)
	s.run(0, "seed", "t:1", "--entries", "3")
	s.run(0, "seed", "t:2", "--entries", "200")
	s.rdb.Set(t.Context(), "t:text", "x", 0)
	assert.Contains(t, s.run(0, "run", "--match", "*", "--marks", "sidecar", "--drain", "--synthetic", "0s").stdout.String(), "203 done")
	assert.Regexp(t, `^\{"hash":"t:1".*"done":3.*\n\{"hash":"t:2".*"done":200.*\n$`, s.run(0, "status", "--match", "*", "--json").stdout.String())
	assert.Contains(t, s.run(0, "status", "--match", "x*").stderr.String(), "no hash matches")
}

func TestScriptThatCannotStartSpendsNoAttempt(t *testing.T) {
	s := newShell(t)
	s.put("a", `{"v":1}`)
	s.write("crlf.sh", "#!/bin/sh\r\necho hi\r\n")
	assert.Contains(t, s.run(1, "run", "orders", "--drain", "--", "./crlf.sh").stderr.String(), "check its #! line")
	entry := s.show("a")
	assert.Equal(t, "pending", entry.State)
	assert.Zero(t, entry.Attempts)
}

func TestSeedAndSyntheticKeepOffRealData(t *testing.T) {
	s := newShell(t)
	s.run(0, "seed", "orders", "--entries", "10", "--size", "64")
	s.run(0, "seed", "orders", "--entries", "10", "--size", "1KB")
	assert.Len(t, s.rdb.HGet(t.Context(), "orders", "seed:10").Val(), 1000)

	replica := s.start("run", "orders", "--synthetic", "1ms", "--poll", "20ms")
	await.Until(t, "the seeded entries", func() bool { return s.status().Done == 10 })
	s.put("real", `{"v":1}`)
	assert.Equal(t, 1, replica.wait())
	before := s.rdb.HGetAll(t.Context(), "orders").Val()
	assert.Equal(t, `{"v":1}`, before["real"])

	for _, args := range [][]string{{"seed", "orders", "--entries", "20"}, {"run", "orders", "--drain", "--synthetic", "0s"}} {
		assert.Contains(t, s.run(1, args...).stderr.String(), "--force")
		assert.Equal(t, before, s.rdb.HGetAll(t.Context(), "orders").Val())
	}
	s.run(0, "run", "orders", "--drain", "--synthetic", "0s", "--force")
}

func TestStatusLsAndShow(t *testing.T) {
	s := newShell(t)
	s.put("done", "{\n \"Id\":9007199254740993,\"Locked\":false,\"LockedTime\":1700000000,\"ProcessedResult\":{\"a\":1.10}}",
		"\x1b[2J\xff", "\x1b]0;title\x07\u009b", "c1", "{\"a\":\"\u009b\u202e\"}",
		"theirs", fmt.Sprintf(`{"Locked":true,"LockedTime":%d}`, time.Now().Unix()))

	assert.Equal(t, `{"hash":"orders","total":4,"pending":1,"claimed":1,"waiting":0,"done":1,"failed":0,"invalid":1,"paused":false}`+"\n",
		s.run(0, "status", "orders", "--json", "--lease", "1h").stdout.String())
	const done = `{"field":"done","state":"done","attempts":0,"error":null,"result":{"a":1.10},"holder":null,"since":"2023-11-14T22:13:20Z","next_at":null`
	assert.Equal(t, done+"}\n", s.run(0, "ls", "orders", "--state", "done", "--json").stdout.String())
	assert.Equal(t, done+`,"value":{"Id":9007199254740993,"Locked":false,"LockedTime":1700000000,"ProcessedResult":{"a":1.10}}}`+"\n",
		s.run(0, "show", "orders", "done", "--json").stdout.String())
	assert.Regexp(t, `"field_base64":"G1sySv8=".*"value_base64":"G10wO3RpdGxlB8Kb"`, s.run(0, "ls", "orders", "--state", "invalid", "--json", "--values").stdout.String())
	assert.Contains(t, s.run(0, "show", "orders", "theirs", "--lease", "1h").stdout.String(), "another program")

	for _, args := range [][]string{{"ls", "orders", "--values"}, {"ls", "orders", "--values", "--json"}, {"show", "orders", "\x1b[2J\xff"}, {"status", "\x1b"}} {
		p := s.run(0, args...)
		assert.False(t, strings.ContainsAny(p.stdout.String()+p.stderr.String(), "\x1b\x07\u009b\u202e"), "%q", args)
	}
}

func TestMissingHashIsEmptyAndSaysSo(t *testing.T) {
	s := newShell(t)
	for _, args := range [][]string{{"status", "ordres"}, {"ls", "ordres"}, {"run", "ordres", "--drain", "--", "true"}} {
		assert.Contains(t, s.run(0, args...).stderr.String(), "does not exist")
	}
	assert.Contains(t, s.run(1, "show", "ordres", "a").stderr.String(), "does not exist")
	assert.Empty(t, s.rdb.Keys(t.Context(), "*").Val())
}

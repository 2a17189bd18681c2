//go:build unix

package hashclaim_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

// echoValue answers each entry with its value, which is the line's last member.
const echoValue = `while read -r line; do printf '{"result":%s\n' "${line#*'"value":'}"; done; `

func TestPipeKeepsAProcessAWorkerAndLetsItEnd(t *testing.T) {
	s := newShell(t)
	s.run(0, "seed", "orders", "--entries", "200")
	s.put("a", "{\n  \"Id\": 9007199254740993,\n  \"Price\": 19.90\n}")
	const script = `echo $$ >> started; ` + echoValue + `echo $$ >> ended`
	before := s.changes()
	assert.Contains(t, s.run(0, sh(script, "run", "orders", "--pipe", "--dry-run")...).stdout.String(), "10 pending tried")
	assert.Equal(t, before, s.changes())
	assert.Len(t, s.lines("ended", 1), 1)

	s.run(0, sh(script, "run", "orders", "--pipe", "--drain", "--workers", "3", "--output", "json")...)
	started := s.lines("started", 2)
	assert.LessOrEqual(t, len(started), 1+3)
	assert.ElementsMatch(t, started, s.lines("ended", 2))
	assert.Equal(t, `{"Id":9007199254740993,"Price":19.90}`, string(s.show("a").Result))
}

func TestPipeReplacesBytesWithSidecarMarks(t *testing.T) {
	s := newShell(t)
	s.put("a", "\xff\x00")
	const script = `while read -r line; do printf '{"result_base64":"AAAA%s\n' "${line#*'"value_base64":"'}"; done`
	s.run(0, sh(script, "run", "orders", "--pipe", "--drain", "--marks", "sidecar", "--output", "entry")...)
	assert.Equal(t, "\x00\x00\x00\xff\x00", s.rdb.HGet(t.Context(), "orders", "a").Val())
}

func TestPipeThatCannotStartSpendsNoAttempt(t *testing.T) {
	s := newShell(t)
	s.put("a", `{"v":1}`, "b", `{"v":2}`)
	p := s.run(1, sh(`echo 'SyntaxError: bad' >&2; exit 1`, "run", "orders", "--pipe", "--drain", "--max-attempts", "1")...)
	assert.Regexp(t, "\nhashclaim: .*SyntaxError: bad\n$", p.stderr.String())
	assert.Zero(t, s.show("a").Attempts+s.show("b").Attempts)
	s.run(0, sh(echoValue, "run", "orders", "--pipe", "--drain")...)
}

func TestPipeOutlivesNoReplica(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newShell(t)
			s.put("a", `{"v":1}`)
			p := s.start(sh(`read -r line; sleep 600 & printf '%s\n' $$ $! > held; wait`, "run", "orders", "--pipe", "--grace", "0")...)
			held := s.lines("held", 2)
			p.signal(signal)
			s.waitEnded(held[0])
			s.waitEnded(held[1])
		})
	}
}

func TestHTTPTakesHeadersFromTheEnvironmentAndKeepsThemSecret(t *testing.T) {
	s := newShell(t)
	s.put("a", `{"v":1}`, "bad", `{"v":2}`)
	var limited atomic.Bool
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Hashclaim-Field") == "bad":
			http.Error(w, fmt.Sprint(r.URL, r.Header), http.StatusUnprocessableEntity)
		case !limited.Swap(true):
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			fmt.Fprint(w, r.Header["X-List"], len(r.Header.Get("Authorization")))
		}
	}))
	defer service.Close()
	s.env = append(s.env, "HASHCLAIM_HEADER=Authorization: Bearer s3cret\nX-List: a, \"b\"\n")
	p := s.run(3, "run", "orders", "--drain", "--max-attempts", "1", "--backoff", "1ms", "--log-level", "debug", "--http", service.URL+"?key=s3cret2")
	assert.JSONEq(t, `"[a, \"b\"] 13"`, string(s.show("a").Result))
	assert.Contains(t, s.show("bad").Error, "HTTP 422")
	assert.NotContains(t, p.stderr.String()+s.show("bad").Error, "s3cret")

	s.put("bad", `{"v":3}`)
	s.run(0, sh(`echo "${HASHCLAIM_HEADER-unset}"`, "run", "orders", "--drain")...)
	assert.JSONEq(t, `"unset"`, string(s.show("bad").Result))
}

func TestHandlerUsageErrors(t *testing.T) {
	s := newShell(t)
	url := "--http=http://ann:s3cret@" + s.server.Addr + "/?key=s3cret"
	for line, says := range map[string]string{
		"--pipe":                            "--pipe needs a command",
		url + "|--|true":                    "a handler of its own",
		"--header|A: s3cret|--|true":        "--header needs --http",
		"--http|ann:s3cret@shop.test":       "starts with http://",
		url + "|--header|A:|Bearer|s3cret":  "in quotes",
		url + "|--header|A: b|Key: s3cret":  "looks like a header",
		url + "|--header|A: b|--header|s3c": "--header number 2",
	} {
		message := s.run(2, strings.Split("run|orders|"+line, "|")...).stderr.String()
		assert.Contains(t, message, says)
		assert.NotContains(t, message, "s3c")
	}
}

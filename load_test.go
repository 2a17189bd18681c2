//go:build unix

package hashclaim_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/internal/redistest"
)

// redirected runs a shell line in which "$0" is the command, and returns all that it printed.
func (s *shell) redirected(status int, line string) string {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), "/bin/sh", "-c", line, binary)
	cmd.Dir, cmd.Env = s.dir, append([]string{"PATH=/usr/bin:/bin", "GORACE=atexit_sleep_ms=0"}, s.env...)
	output, _ := cmd.CombinedOutput()
	require.Equal(s, status, cmd.ProcessState.ExitCode(), string(output))
	return string(output)
}

func TestLoadChecksAFileFirstButNotAPipe(t *testing.T) {
	s := newShell(t)
	var rows strings.Builder
	for i := range 600 {
		fmt.Fprintf(&rows, "%03d;x\r\n", i)
	}
	s.write("export.csv", "\ufeffStock\r\nSKU;Name\r\n"+rows.String()+"007;y\r\n")
	const fault = `line 603: the key "007" is repeated from line 10`

	before := s.changes()
	for _, line := range []string{`"$0" load orders export.csv --key sku`, `"$0" load orders - --key sku <export.csv`} {
		assert.Regexp(t, fault+".*nothing was written", s.redirected(1, line))
	}
	assert.Equal(t, before, s.changes())

	assert.Regexp(t, fault+".*written before that: 600", s.redirected(1, `cat export.csv | "$0" load orders - --key sku`))
	assert.Equal(t, `{"SKU":"007","Name":"x"}`, s.rdb.HGet(t.Context(), "orders", "007").Val())

	s.write("next.csv", "passed over by the shell\nSKU,Name\n007,y\n008,x\nnew,x\n")
	assert.Equal(t, "orders: 1 new, 1 changed, 1 unchanged\n", s.redirected(0, `{ read -r _; "$0" load orders - --key sku; } <next.csv`))
}

func TestPutAndLoadOnEachTopology(t *testing.T) {
	onEachTopology(t, redistest.Security{}, func(s *shell, d deployment) {
		url := d.url("redis://app@")
		if d.query != "" {
			url = d.url("redis://", "username=app")
		}
		s = s.withEnv("HASHCLAIM_REDIS="+url, "HASHCLAIM_PASSWORD=s3cret")
		d.grant(s.T, ruleBase)

		assert.Equal(s, "orders: added a\n", s.run(0, "put", "orders", "a", `{"id":"a"}`).stdout.String())
		s.run(0, "run", "orders", "--drain", "--", "true")
		assert.Regexp(s, "added b\n.*warning.*--marks sidecar", s.redirected(0, `echo text | "$0" put orders b`))
		assert.Equal(s, "text\n", d.client.HGet(s.Context(), "orders", "b").Val())

		s.write("export.json", `[{"id":"a"},{"id":"b"},{"id":3,"locked":1}]`)
		p := s.run(0, "load", "orders", "export.json", "--key", "id")
		assert.Equal(s, "orders: 1 new, 1 changed, 1 unchanged\n", p.stdout.String())
		assert.Regexp(s, `warning.*line 1 \(record 3\).*--members`, p.stderr.String())
		d.assertNothingDenied(s.T)
	})
}

func TestPutAndLoadRefuseBadInput(t *testing.T) {
	s := newShell(t)
	s.rdb.Set(t.Context(), "text", "x", 0)
	s.write("a.csv", "id\n1\n")
	before := s.changes()
	for line, says := range map[string]string{
		"put text a {}":                           "holds another type",
		"put orders a":                            "stdin is empty",
		"put orders a {} --max-size 1":            "raise --max-size",
		"load text a.csv --key id":                "not a hash",
		"load orders b.csv --key id":              "no such file",
		"load orders . --key id":                  "is a directory",
		"load orders a.csv --key id --max-size 5": "line 2: the record has 10 bytes",
	} {
		s.refuses(1, says, strings.Fields(line)...)
	}
	for line, says := range map[string]string{
		"put orders":        "needs FIELD",
		"put orders a b c":  "does not take",
		"load orders a.csv": "needs --key",
		"load orders a.csv --key id --format xml":    "--format must be",
		"load orders a.csv --key id --delimiter ab":  "--delimiter must be",
		"load orders a.csv --key id --encoding ansi": "is not known",
	} {
		s.refuses(2, says, strings.Fields(line)...)
	}
	assert.Contains(t, s.redirected(0, `"$0" load orders /dev/null --key id`), "has no records")
	assert.Contains(t, s.run(0, "load", "orders", "a.csv", "--key", "id", "--dry-run").stdout.String(), "1 new")
	assert.Equal(t, before, s.changes())
}

package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	serveJob()
	logging.Disable()
	m.Run()
}

func testServer(t *testing.T) *server {
	t.Helper()
	if findServer() == "" && os.Getenv("CI") == "" {
		t.Skip("this test needs redis-server on PATH, or REDIS_SERVER")
	}
	s, err := startServer(t.Context(), findServer())
	require.NoError(t, err)
	t.Cleanup(s.stop)
	return s
}

func TestEachGoContenderIsMeasuredAndChecked(t *testing.T) {
	for _, tr := range new(bench).lineUp(300) {
		t.Run(tr.name, func(t *testing.T) {
			s := testServer(t)
			require.NoError(t, tr.runOn(t.Context(), s))
			assert.Positive(t, tr.rate.median())
			assert.Greater(t, tr.redisBytes.median(), float64(tr.Size))

			oneMore := tr.job
			oneMore.Entries++
			assert.EqualError(t, tr.check(t.Context(), s.rdb, oneMore), "1 of 301 entries have no result, such as seed:301")
		})
	}
}

func TestARoundFailsIfAResultIsLost(t *testing.T) {
	careless := *inline
	careless.results = func(ctx context.Context, rdb *redis.Client, j job, found func(field, result string)) error {
		require.NoError(t, rdb.HSet(ctx, workKey, "seed:7", "{}").Err())
		return inline.results(ctx, rdb, j, found)
	}
	err := newTrial(&careless, settings{Workers: 8}, 20).runOn(t.Context(), testServer(t))
	assert.EqualError(t, err, "1 of 20 entries have no result, such as seed:7")
}

func TestOnlyWhatRanIsReplaced(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "speed.md")
	require.NoError(t, os.WriteFile(path, []byte("Prose.\n<!-- bench:b -->\n<!-- /bench:b -->\nMore prose.\n"), 0o600))
	measure := func(name string, ratio float64) string {
		var r report
		r.say("%s ran at %v.", name, ratio)
		r.atLeast(name, ratio, 2, times)
		require.NoError(t, publish(folder, scenario{name: name, title: name}, &r))
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}
	measure("a", 3)
	before := measure("b", 1)
	assert.Contains(t, before, "Prose.\n<!-- bench:b -->\nb ran at 1.\n<!-- /bench:b -->\nMore prose.\n")
	assert.Contains(t, before, "| a | at least 2 times | 3 times | met |\n| b | at least 2 times | 1 times | **missed** |\n")
	assert.Equal(t, strings.NewReplacer("at 1.", "at 4.", "1 times | **missed**", "4 times | met").Replace(before), measure("b", 4))
}

func TestFigures(t *testing.T) {
	var s samples
	for n := range 200 {
		s.add(float64(200 - n))
	}
	assert.Equal(t, []float64{100.5, 198}, []float64{s.median(), s.p99()})
	assert.Equal(t, []string{"123,000", "2.5", "0.0457", "1,000"}, []string{count(123456), count(2.499), count(0.04567), count(1000)})
}

package causes

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/internal/display"
)

func TestGroups(t *testing.T) {
	trace := strings.Repeat("  File \"ship.py\", in main\n", 40)
	for name, c := range map[string]struct {
		n    int
		err  func(i int, field string) string
		want map[string]int
	}{
		"a code tells causes apart, and an id does not": {300,
			func(i int, _ string) string { return fmt.Sprintf("order %d: HTTP %d", i, []int{503, 503, 404}[i%3]) },
			map[string]int{"order *: HTTP 503": 200, "order *: HTTP 404": 100}},
		"a few ids": {3, func(i int, _ string) string { return fmt.Sprintf("no order %d.", i) }, map[string]int{"no order *.": 3}},
		"two codes": {2, func(i int, _ string) string { return fmt.Sprint("HTTP ", 500+i) }, map[string]int{"HTTP 500": 1, "HTTP 501": 1}},
		"ids of several kinds": {100,
			func(i int, field string) string {
				return fmt.Sprintf("%s <u%d@example.com> req=%08x-4a1b: read 10.0.0.%d:%d->10.0.1.1:443", field, i, i*7919, i, 40000+i)
			},
			map[string]int{"* <*> req=*: read *:*->10.0.1.1:443": 100}},
		"control characters and stars": {50,
			func(i int, _ string) string { return fmt.Sprintf("\x1b[m a*b (%d)\n\u202e\\n", i) },
			map[string]int{"\x1b[m a*b (*)\n\u202e\\n": 50}},
		"a long error keeps its ends": {50,
			func(i int, _ string) string {
				return fmt.Sprintf("job %d\n%s%s: %d", i*i, trace, []string{"KeyError", "OSError"}[i%2], i)
			},
			nil},
	} {
		t.Run(name, func(t *testing.T) {
			var tally Tally
			var errs []string
			for i := range c.n {
				field := fmt.Sprintf("x%c%c", 'a'+i%26, 'a'+i/26)
				errs = append(errs, c.err(i, field))
				tally.Add(field, errs[i])
			}
			got := map[string]int{}
			for _, group := range tally.Commonest(10) {
				got[group.Error] = group.Count
				assert.Less(t, len(group.Error), 250)
				for _, text := range []string{group.Error, display.Text(group.Error)} {
					matches, picked := Matcher(text), 0
					for _, err := range errs {
						if matches(err) {
							picked++
						}
					}
					assert.Equal(t, group.Count, picked, text)
				}
			}
			if c.want == nil {
				assert.Len(t, got, 2)
			} else {
				assert.Equal(t, c.want, got)
			}
		})
	}
}

func TestACommonErrorStandsOutAmongEndlessOthers(t *testing.T) {
	var tally Tally
	for i := range 5 * mostShapes {
		tally.Add("", strings.Map(func(r rune) rune { return 'a' + r%26 }, rand.Text()))
		if i > 3*mostShapes && i%100 == 0 {
			tally.Add("", "timeout")
		}
		require.LessOrEqual(t, len(tally.shapes), mostShapes)
	}
	groups := tally.Commonest(10)
	require.Len(t, groups, 10)
	assert.Equal(t, Group{Error: "timeout", Count: 39}, groups[0])
}

func TestMatcher(t *testing.T) {
	const err = "order 7: HTTP 503 (a.b)"
	for text, want := range map[string]bool{
		"": true, "HTTP 5": true, "order *: HTTP": true, "order ** (a.b)": true,
		"order * 503": false, "http": false, "a.b.": false, "[": false, "\xff": false,
	} {
		assert.Equal(t, want, Matcher(text)(err), text)
	}
	assert.False(t, Matcher("*")(""), "an entry with no error")
}

//go:build unix

package oncall_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hashclaim/hashclaim/internal/exampletest"
)

// anyField hides which entry of a group is named, since a hash is read in no order.
var anyField = regexp.MustCompile(`(?m)^(\d+ +)\d+`)

func TestREADME(t *testing.T) {
	s := exampletest.New(t)
	printed := strings.Join(s.RunREADME(), "")
	for _, shown := range exampletest.Blocks(t, "README.md", "text") {
		assert.Contains(t, anyField.ReplaceAllString(printed, "$1"), anyField.ReplaceAllString(shown, "$1"))
	}

	results := map[string]int{}
	for _, order := range s.Server.Client().HVals(t.Context(), "orders").Val() {
		_, result, _ := strings.Cut(order, `"ProcessedResult":`)
		results[result]++
	}
	assert.Equal(t, map[string]int{`"shipped"}`: 4980, `"skipped"}`: 20}, results)
}

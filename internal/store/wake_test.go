package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWrittenFields(t *testing.T) {
	for message, want := range map[string][]string{
		"hset|2:f1":            {"f1"},
		"hset|2:f1,5:a,2:b,0:": {"f1", "a,2:b", ""},
		"hset|3:a|b":           {"a|b"},
		"hincrby|1:n":          {"n"},
		"hdel|2:f1":            nil,
		"hset|9:cut":           nil,
		"hset|-1:x":            nil,
		"":                     nil,
	} {
		assert.Equal(t, want, writtenFields(message), message)
	}
}

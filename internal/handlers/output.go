// Package handlers has the handlers that the command line offers.
package handlers

import (
	"encoding/json"
	"errors"

	"github.com/hashclaim/hashclaim/claim"
)

// Output turns what a handler printed into its result.
type Output func(printed []byte) (claim.Result, error)

// Outputs are the values of --output.
var Outputs = map[string]Output{
	"result": func(printed []byte) (claim.Result, error) { return claim.Text(string(printed)), nil },
	"json":   func(printed []byte) (claim.Result, error) { return claim.Value(json.RawMessage(printed)), nil },
	"entry":  replacement,
}

// replacement refuses silence, which is far more often a broken pipeline than a wish to erase the value.
func replacement(printed []byte) (claim.Result, error) {
	if len(printed) == 0 {
		return claim.Result{}, claim.Permanent(errors.New("the handler printed nothing, which with --output entry would erase the entry; print the new value"))
	}
	return claim.Replace(printed), nil
}

// Halt stops the replica, for a fault that is not the entry's and that every entry would meet.
type Halt func(reason error)

// spare stops the replica, and returns the error that lets the entry keep its attempts.
func (halt Halt) spare(reason error) error {
	halt(reason)
	return claim.RetryAfter(0, reason)
}

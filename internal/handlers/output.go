// Package handlers has the handlers that the command line offers.
package handlers

import (
	"encoding/json"

	"github.com/hashclaim/hashclaim/claim"
)

// Output turns what a handler printed into its result.
type Output func(printed []byte) claim.Result

// Outputs are the values of --output.
var Outputs = map[string]Output{
	"result": func(printed []byte) claim.Result { return claim.Text(string(printed)) },
	"json":   func(printed []byte) claim.Result { return claim.Value(json.RawMessage(printed)) },
	"entry":  claim.Replace,
}

// Halt stops the replica, for a fault that is not the entry's and that every entry would meet.
type Halt func(reason error)

// spare stops the replica, and returns the error that lets the entry keep its attempts.
func (halt Halt) spare(reason error) error {
	halt(reason)
	return claim.RetryAfter(0, reason)
}

package main

import (
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/display"
	"github.com/hashclaim/hashclaim/model"
)

// entryJSON is a line of ls and show. Bytes that JSON cannot carry go in a member ending in _base64.
type entryJSON struct {
	Field        string          `json:"field"`
	FieldBase64  []byte          `json:"field_base64,omitzero"`
	State        model.State     `json:"state"`
	Attempts     int             `json:"attempts"`
	Error        *string         `json:"error"`
	Result       json.RawMessage `json:"result"`
	ResultBase64 []byte          `json:"result_base64,omitzero"`
	Holder       *string         `json:"holder"`
	Since        *time.Time      `json:"since"`
	NextAt       *time.Time      `json:"next_at"`
	Value        json.RawMessage `json:"value,omitzero"`
	ValueBase64  []byte          `json:"value_base64,omitzero"`
}

func newEntryJSON(info claim.Info, withValue bool) entryJSON {
	e := entryJSON{
		Field: info.Field, State: info.State, Attempts: info.Attempts,
		Error: orNull(info.Error), Holder: orNull(info.Holder), Since: timeOrNull(info.Since), NextAt: timeOrNull(info.NextAt),
	}
	if !utf8.ValidString(info.Field) {
		e.FieldBase64 = []byte(info.Field)
	}
	e.Result, e.ResultBase64 = jsonOrBytes(info.Result)
	if withValue {
		e.Value, e.ValueBase64 = jsonOrBytes(info.Value)
	}
	return e
}

func jsonOrBytes(value []byte) (json.RawMessage, []byte) {
	if display.IsJSON(value) {
		return value, nil
	}
	return nil, value
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// timeOrNull also drops a mark's time that is too far off for RFC 3339.
func timeOrNull(t time.Time) *time.Time {
	if t.IsZero() || t.Year() > 9999 {
		return nil
	}
	return &t
}
